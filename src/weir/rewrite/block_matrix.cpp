#include "weir/rewrite/block_matrix.h"

#include <algorithm>
#include <numeric>

#include "weir/graph/evaluate.h"
#include "weir/ir/bounds.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/dequantized.h"
#include "weir/rewrite/formula.h"

namespace weir {
namespace {

constexpr int64_t kWordBits = 32;

// In terms of true constants alone.
Expr of_constants(const ConstantMaps& maps, const Expr& e) {
  return transform(e, [&](const Expr& node) {
    const auto map = node.op() == Op::load ? maps.find(tensor_of(node)) : maps.end();
    return map == maps.end() ? node : substitute(of_constants(maps, map->second), at_index(node.args()));
  });
}

// A dequantizer's formula, as a function of its two axes.
struct BlockForm {
  Dequantized dequantized;
  size_t summed_axis = 1;
  int64_t block = 0;
  Expr code;  // from 0
  int64_t lowest = 0;
  int64_t bits = 8;
};

std::optional<BlockForm> block_form(const Graph& graph, const ConstantMaps& maps, TensorId map) {
  const Shape& shape = graph.tensors[map].shape;
  const std::optional<Dequantized> dequantized = as_dequantized(maps.at(map));
  if (!dequantized || shape.size() != 2 || maps.at(map).type() != Scalar::f32) return std::nullopt;
  const std::vector<Axis> axes = axes_for("i", shape);
  const Expr& stored = dequantized->stored;
  if (size_of(stored.type()) != 1 || stored.args() != index_of(axes)) return std::nullopt;

  BlockForm form{*dequantized};
  const Expr code = simplify(cast(Scalar::i32, of_constants(maps, stored)), ranges_of(axes));
  const Interval range = bounds(code, ranges_of(axes));
  form.lowest = range.min;
  form.code = code - range.min;
  form.bits = range.size() <= 4 ? 2 : range.size() <= 16 ? 4 : 8;

  // Without a division there is one block, which is worth keeping only if its codes come from bit fields.
  const Expr parameters = cast(Scalar::f32, dequantized->zero_point) * dequantized->scale;
  const std::vector<Expr> divisions = find_all(parameters, Op::div);
  if (divisions.size() > 1 || (divisions.empty() && !maps.contains(tensor_of(stored)))) return std::nullopt;
  form.summed_axis = divisions.empty() ? !uses(parameters, "i1") : divisions[0].arg(0) == variable("i1");
  const Axis& summed = axes[form.summed_axis];
  const int64_t in_word = kWordBits / form.bits;
  form.block = divisions.empty() ? round_up(summed.extent, in_word) : as_integer(divisions[0].arg(1)).value_or(1);
  const Expr within_block = replace(parameters, variable(summed.name) / form.block, 0);
  if (form.block % in_word != 0 || uses(within_block, summed.name)) return std::nullopt;
  return form;
}

class MatrixPacker {
 public:
  MatrixPacker(Graph& graph, const ConstantMaps& maps, const BlockForm& form, const Shape& shape,
               const BlockLayout& layout)
      : graph_(graph),
        maps_(maps),
        form_(form),
        steps_(shape[form.summed_axis]),
        columns_(shape[1 - form.summed_axis]),
        padded_(round_up(columns_, layout.lanes)),
        width_(layout.widest),
        depth_(layout.depth ? layout.depth(form.bits) : 1),
        in_planes_(layout.in_planes) {
    while (padded_ % width_ != 0) width_ -= layout.lanes;
  }

  BlockMatrix matrix() {
    const int64_t in_word = kWordBits / form_.bits;
    const int64_t planes = in_planes_ ? std::gcd(form_.block, kLongestRun) / in_word : 1;
    const Expr word = in_panels(in_word, planes, [&](const Expr& column, const Expr& first) {
      Expr all = 0;
      for (int64_t k = 0; k < in_word; ++k)
        all = all | apply(Op::shift_left, at(form_.code, column, first + k), shift_of(k));
      return all;
    });
    const Expr zero_point = by_block(form_.dequantized.zero_point) - form_.lowest;
    return {.summed_axis = form_.summed_axis,
            .columns = padded_,
            .block = form_.block,
            .codes_in_word = in_word,
            .depth = depth_,
            .parts = {.word = word,
                      .shift = shift_of(variable("step") % in_word),
                      .mask = (1 << form_.bits) - 1,
                      .zero_point = cast(Scalar::f32, zero_point),
                      .scale = by_block(form_.dequantized.scale)},
            .zero_point = zero_point};
  }

 private:
  Expr shift_of(const Expr& k) const { return k % depth_ * (kWordBits / depth_) + k / depth_ * form_.bits; }

  // What lies beyond the matrix repeats its edge, which keeps it finite where the rest is.
  Expr at(const Expr& e, const Expr& column, const Expr& step) const {
    Index index(2, min(column, columns_ - 1));
    index[form_.summed_axis] = min(step, steps_ - 1);
    return substitute(e, at_index(index));
  }

  // Stores one element for each column and each group of steps, and returns its load. The planes take the groups in
  // turn.
  Expr in_panels(int64_t group, int64_t planes,
                 const std::function<Expr(const Expr& column, const Expr& first)>& element) {
    const std::vector<Axis> axes =
        axes_for("p", {planes, padded_ / width_, round_up(steps_, form_.block) / group / planes, width_});
    const Index p = index_of(axes);
    const Expr value = element(p[1] * width_ + p[3], (p[2] * planes + p[0]) * group);
    const Array data = evaluate(graph_, axes, simplify(value, ranges_of(axes)));
    const auto same =
        std::ranges::find_if(graph_.tensors, [&](const Tensor& it) { return it.pinned && it.data == data; });
    const Tensor tensor =
        same != graph_.tensors.end()
            ? *same
            : add_tensor(graph_, {.type = data.type(), .shape = data.shape(), .data = data, .pinned = true});
    const Expr number = variable("step") / group;
    return tensor({number % planes, variable("column") / width_, number / planes, variable("column") % width_});
  }

  Expr by_block(const Expr& parameter) {
    if (parameter.op() == Op::cast) return cast(parameter.type().scalar, by_block(parameter.arg(0)));
    if (!parameter.reads_data()) return parameter;
    return in_panels(form_.block, 1, [&](const Expr& column, const Expr& first) {
      return at(of_constants(maps_, parameter), column, first);
    });
  }

  Graph& graph_;
  const ConstantMaps& maps_;
  const BlockForm& form_;
  int64_t steps_;
  int64_t columns_;
  int64_t padded_;
  int64_t width_;
  int64_t depth_;
  bool in_planes_;
};

}  // namespace

bool is_block_matrix(const Graph& graph, const ConstantMaps& maps, TensorId map) {
  return block_form(graph, maps, map).has_value();
}

BlockMatrix packed_matrix(Graph& graph, const ConstantMaps& maps, TensorId map, const BlockLayout& layout) {
  const std::optional<BlockForm> form = block_form(graph, maps, map);
  if (!form) throw std::logic_error("internal error: only a matrix in blocks is packed");
  return MatrixPacker(graph, maps, *form, Shape(graph.tensors[map].shape), layout).matrix();
}

}  // namespace weir
