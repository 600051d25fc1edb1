#include "weir/rewrite/pack_blocks.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "weir/graph/routine.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/block_matrix.h"
#include "weir/rewrite/dequantized.h"
#include "weir/rewrite/formula.h"

namespace weir {
namespace {

class BlockPacker {
 public:
  BlockPacker(Graph graph, const BlockLayout& layout) : graph_(std::move(graph)), layout_(layout) {}

  Graph run() && {
    for (Part& part : std::exchange(graph_.parts, {})) {
      if (part.reduction) {
        part = as_product(part, *part.reduction);
      } else if (!part.routine && !learn_constant(part)) {
        part = as_gather(std::move(part));
        maps_[part.output] = part.value;
      }
      graph_.parts.push_back(std::move(part));
    }
    return without_dead_parts(std::move(graph_));
  }

 private:
  bool learn_constant(const Part& map) {
    const auto is_known = [&](TensorId input) { return constants_.contains(input); };
    if (!std::ranges::all_of(inputs_of(graph_, map), is_known) || !sizes_of(graph_, map).empty()) return false;
    constants_[map.output] = map.value;
    if (is_block_matrix(graph_, constants_, map.output)) {
      matrices_[map.output];
    } else if (const Expr view = through_views(map.value); only_matrix_in(view) && view.size() < kLargestView) {
      views_[map.output] = view;
    }
    return true;
  }

  Expr through_views(const Expr& e) const {
    return transform(e, [&](const Expr& node) {
      const auto view = node.op() == Op::load ? views_.find(tensor_of(node)) : views_.end();
      return view == views_.end() ? node : substitute(view->second, at_index(node.args()));
    });
  }

  // The load, if the formula has exactly one from a matrix.
  std::optional<Expr> only_matrix_in(const Expr& e) const {
    std::vector<Expr> loads = find_all(e, Op::load);
    std::erase_if(loads, [&](const Expr& load) { return !matrices_.contains(tensor_of(load)); });
    return loads.size() == 1 ? std::optional(loads[0]) : std::nullopt;
  }

  const BlockMatrix& matrix_of(const Expr& load) {
    std::optional<BlockMatrix>& matrix = matrices_.at(tensor_of(load));
    return matrix ? *matrix : matrix.emplace(packed_matrix(graph_, constants_, tensor_of(load), layout_));
  }

  Part as_gather(Part map) {
    const Expr value = through_views(map.value);
    const std::optional<Expr> load = only_matrix_in(value);
    if (!load || std::ranges::none_of(load->args(), &Expr::reads_data)) return map;
    const BlockMatrix& matrix = matrix_of(*load);
    const Bindings place = BlockMatrix::at(load->arg(1 - matrix.summed_axis), load->arg(matrix.summed_axis));
    map.value = simplify(replace(value, *load, substitute(matrix.weight(), place)), ranges_of(graph_, map));
    return map;
  }

  Part as_product(Part part, Reduction reduction) {
    const std::vector<Axis> outputs = output_axes(graph_, part);
    if (!is_contraction(part) || reduction.axes.size() != 1 || outputs.empty()) return part;
    const Expr column = variable(outputs.back().name);
    const Axis summed = reduction.axes[0];
    const Expr data = reduction.term.arg(0);
    const Expr weight = simplify(through_views(reduction.term.arg(1)), ranges_of(graph_, part));
    const std::optional<Expr> load = only_matrix_in(weight);
    if (!load || uses(data, column.name()) || find_all(weight, Op::load).size() != 1) return part;
    const BlockMatrix& matrix = matrix_of(*load);
    const Shape shape = graph_.tensors[tensor_of(*load)].shape;
    const size_t along = matrix.summed_axis;
    if (load->arg(along) != variable(summed.name) || shape[along] != summed.extent || load->arg(1 - along) != column ||
        shape[1 - along] != outputs.back().extent)
      return part;

    const std::optional<Dequantized> bytes = weight == *load ? in_same_blocks(data, summed, matrix) : std::nullopt;
    const int64_t run = bytes ? std::gcd(matrix.block, kLongestRun) : matrix.block;
    const Shape window{ceil_div(summed.extent, matrix.block), matrix.block / run, run / matrix.codes_in_word,
                       matrix.codes_in_word / matrix.depth, matrix.depth};
    reduction.axes = axes_for("r", window);
    const Expr step = flatten(index_of(reduction.axes), window);
    const Bindings place = BlockMatrix::at(column, step);
    if (bytes) {
      BlockTerm term = matrix.parts;
      term.scale = substitute(bytes->scale, {{summed.name, step}}) * term.scale;
      add_operands(part, substitute(bytes->stored, {{summed.name, step}}), reduction.axes, term);
      reduction.term = substitute(term.term(), place);
    } else {
      reduction.term = select(less(step, summed.extent), substitute(data, {{summed.name, step}}), 0) *
                       replace(weight, *load, substitute(matrix.weight(), place));
    }
    part.reduction = std::move(reduction);
    return over_whole_panels(std::move(part), matrix.columns);
  }

  // The data as int8 without a zero point, if its scale stays the same in each of the matrix's blocks.
  std::optional<Dequantized> in_same_blocks(const Expr& data, const Axis& summed, const BlockMatrix& matrix) const {
    const auto map = data.op() == Op::load ? maps_.find(tensor_of(data)) : maps_.end();
    if (!layout_.depth || map == maps_.end() || summed.extent % matrix.block != 0) return std::nullopt;
    std::optional<Dequantized> bytes = as_dequantized(substitute(map->second, at_index(data.args())));
    if (!bytes || bytes->stored.type() != Scalar::i8 || as_integer(bytes->zero_point) != 0) return std::nullopt;
    const Expr within_block = replace(bytes->scale, variable(summed.name) / matrix.block, 0);
    return uses(within_block, summed.name) ? std::nullopt : bytes;
  }

  // Adds the parts that give the term its mean and, for a dot that takes pairs, its data as int16.
  void add_operands(const Part& product, const Expr& bytes, const std::vector<Axis>& window, BlockTerm& term) {
    const auto add_part = [&](const std::vector<Axis>& inner, const Part& formulas) {
      const std::vector<Axis> outputs = output_axes(graph_, product);
      std::vector<Axis> axes = used_by(bytes, outputs);
      Extents extents;
      for (const Axis& axis : axes)
        extents.push_back(
            extents_of(graph_.tensors[product.output])[std::ranges::find(outputs, axis) - outputs.begin()]);
      for (const Axis& axis : inner) {
        axes.push_back(axis);
        extents.emplace_back(axis.extent);
      }
      const Tensor tensor = add_tensor(graph_, new_tensor(formulas.value.type().scalar, extents));
      graph_.parts.push_back(part_over(graph_, tensor, axes, formulas));
      return tensor(index_of(axes));
    };
    const bool in_pairs = window.back().extent == 2;
    term.data = in_pairs ? add_part(window, {.layers = product.layers, .value = cast(Scalar::i16, bytes)}) : bytes;

    const std::vector<Axis> run(window.begin() + 2, window.end());
    const Axis whole{"r5", element_count(shape_of(run))};
    const Expr summand = substitute(term.data, bound(run, unflatten(variable(whole.name), shape_of(run))));
    term.mean = add_part({window[0], window[1]},
                         {.layers = product.layers,
                          .reduction = Reduction{Op::add, {whole}, cast(Scalar::i32, summand)},
                          .value = cast(Scalar::f32, total(Scalar::i32)) * (1.0 / static_cast<double>(whole.extent))});
  }

  // If the last panel is not full, the sums get a tensor of their own, and a map takes those that exist.
  Part over_whole_panels(Part part, int64_t columns) {
    Extents extents = extents_of(graph_.tensors[part.output]);
    if (extents.back() == columns || !part.reduction) return transform(graph_, std::move(part), std::identity());
    extents.back() = columns;
    const Expr sum = total(part.reduction->term.type());
    const Tensor sums = add_tensor(graph_, new_tensor(sum.type().scalar, extents));
    const Part padded{
        .layers = part.layers, .output = sums.id, .reduction = std::exchange(part.reduction, {}), .value = sum};
    graph_.parts.push_back(transform(graph_, padded, std::identity()));
    const Expr kept = sums(index_of(output_axes(graph_, part)));
    return transform(graph_, std::move(part), [&](const Expr& e) { return replace(e, sum, kept); });
  }

  static constexpr int64_t kLargestView = 64;

  Graph graph_;
  const BlockLayout& layout_;
  ConstantMaps constants_;
  std::map<TensorId, std::optional<BlockMatrix>> matrices_;  // Each is packed when a part first reads it.
  std::map<TensorId, Expr> views_;                           // Constant maps of one matrix, such as its transpose.
  std::map<TensorId, Expr> maps_;                            // the formulas of the other maps
};

}  // namespace

Graph pack_blocks(Graph graph, const BlockLayout& layout) {
  graph = transform_subgraphs(std::move(graph), [&](Graph inner) { return pack_blocks(std::move(inner), layout); });
  return BlockPacker(std::move(graph), layout).run();
}

}  // namespace weir
