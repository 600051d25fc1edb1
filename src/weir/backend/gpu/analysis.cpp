#include "weir/backend/gpu/analysis.h"

#include <algorithm>
#include <unordered_map>

#include "weir/graph/propagator.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/formula.h"

namespace weir::gpu {
namespace {

Expr inside_of(const Expr& load, const Shape& shape, const Ranges& ranges) {
  return simplify(in_bounds(load.args(), shape), ranges);
}

void add_reads(const Graph& graph, const Expr& e, bool in_term, PartAnalysis& analysis) {
  std::unordered_map<Expr, std::vector<Expr>, ExprHash> choices;  // by the load that they pad
  for (const Expr& choice : find_all(e, Op::select)) {
    if (const std::optional<PaddedRead> padded = as_padded_read(choice)) choices[padded->load].push_back(choice);
  }
  for (const Expr& load : find_all(e, Op::load)) {
    const Tensor& tensor = graph.tensors[tensor_of(load)];
    if (tensor.data) {
      analysis.constant_bytes += bytes_of(tensor);
      continue;
    }
    Read read{load, tensor.id, in_term};
    for (const Expr& choice : choices[load]) {
      const std::vector<Expr> edges = conjuncts(inside_of(load, tensor.shape, analysis.ranges));
      if (std::ranges::is_permutation(conjuncts(choice.arg(0)), edges)) read.padding = choice;
    }
    for (size_t axis = 0; axis < tensor.rank(); ++axis) {
      const Interval reach = bounds(load.arg(axis), analysis.ranges);
      read.reach.push_back(read.padding ? reach : intersect(reach, {0, tensor.shape[axis] - 1}));
    }
    analysis.reads.push_back(std::move(read));
  }
}

void add_weight_reads(const Graph& graph, const ImplicitProduct& product, PartAnalysis& analysis) {
  for (const Factor& factor : product.factors) {
    if (!factor.packed) continue;
    const Tensor& weights = graph.tensors[tensor_of(factor.element)];
    Read& read = analysis.reads.emplace_back(Read{factor.element, weights.id, true, true});
    for (const int64_t extent : weights.shape) read.reach.push_back({0, extent - 1});
  }
}

void pack_constants(const Graph& graph, Reduction& reduction, PartAnalysis& analysis, const GpuNestLimits& limits) {
  std::vector<Axis> all = reduction.axes;
  for (const Axis& axis : axes_for("i", analysis.shape)) all.push_back(axis);
  for (const Expr& read : find_all(reduction.term, Op::load)) {
    const Tensor& tensor = graph.tensors[tensor_of(read)];
    if (tensor.pinned || !is_constant(graph, read) || std::ranges::any_of(read.args(), &Expr::reads_data) ||
        as_integer(inside_of(read, tensor.shape, analysis.ranges)) != 1) {
      continue;
    }
    PackedConstant packed{"packed" + std::to_string(analysis.packed.size()), used_by(read, all), read};
    if (element_count(shape_of(packed.axes)) > limits.packed_growth * element_count(tensor.shape)) continue;
    reduction.term = replace(reduction.term, read, load(read.type(), packed.name, index_of(packed.axes)));
    analysis.packed.push_back(std::move(packed));
  }
}

// Written out, a reduction keeps all of its weights in registers at once. So they must be few, or the same for
// neighbouring outputs.
bool is_small_window(const PartAnalysis& analysis, const Reduction& reduction, const GpuNestLimits& limits) {
  if (analysis.window * reduction.term.size() > limits.written_out_nodes) return false;
  if (analysis.window <= limits.usual_chunk) return true;
  const std::string innermost = "i" + std::to_string(analysis.shape.size() - 1);
  return analysis.window <= limits.stencil_steps &&
         std::ranges::all_of(reduction.axes, [&](const Axis& axis) { return axis.extent <= limits.stencil_side; }) &&
         std::ranges::none_of(analysis.packed, [&](const PackedConstant& it) { return uses(it.element, innermost); });
}

int64_t chunk_of(int64_t extent, const GpuNestLimits& limits) {
  if (extent <= limits.whole_chunk) return extent;
  int64_t chunk = limits.usual_chunk;
  while (extent % chunk != 0) --chunk;
  return chunk;
}

void describe_reduction(const Graph& graph, Reduction& reduction, PartAnalysis& analysis, const Gpu& gpu) {
  analysis.window = element_count(shape_of(reduction.axes));
  add_reads(graph, reduction.term, true, analysis);
  pack_constants(graph, reduction, analysis, gpu.nests);
  analysis.is_small = is_small_window(analysis, reduction, gpu.nests);

  // A product and its sum are one instruction.
  const double combining = reduction.combine == Op::add && reduction.term.op() == Op::mul ? 0 : 1;
  const std::vector<Axis> outputs = axes_for("i", analysis.shape);
  add_work(analysis.written_out_work, reduction.term, outputs, ranges_of(reduction.axes), gpu);
  analysis.written_out_work.operations += combining * static_cast<double>(analysis.window);
  if (analysis.is_small || reduction.axes.empty()) return;

  const Axis& last = reduction.axes.back();
  analysis.chunk = chunk_of(last.extent, gpu.nests);
  add_work(analysis.chunk_work, reduction.term, outputs, ranges_of({{last.name, analysis.chunk}}), gpu);
  analysis.chunk_work.operations += combining * static_cast<double>(analysis.chunk);
  std::vector<Axis> all = outputs;
  all.insert(all.end(), reduction.axes.begin(), reduction.axes.end());
  add_work(analysis.across_work, reduction.term, all, {}, gpu);
  analysis.across_work.operations += combining;
  const auto follows_outputs = [&](const Read& read) { return used_by(read.load, outputs) == outputs; };
  const auto reads_neighbours = [&](const Read& read) {
    return !read.load.args().empty() && read.load.args().back() == variable(last.name);
  };
  analysis.runs_along = last.extent >= gpu.nests.shortest_across &&
                        std::ranges::all_of(analysis.reads, follows_outputs) &&
                        std::ranges::any_of(analysis.reads, reads_neighbours);
}

}  // namespace

Expr in_bounds(const Index& index, const Shape& shape) {
  std::vector<Expr> conditions;
  for (size_t axis = 0; axis < shape.size(); ++axis) conditions.push_back(within(index[axis], 0, shape[axis]));
  return conjunction(conditions);
}

PartAnalysis analyze(const Graph& graph, const Part& part, const std::map<TensorId, Rescaling>& rescalings,
                     const Gpu& gpu) {
  PartAnalysis analysis{part, graph.tensors[part.output].shape, ranges_of(graph, part)};
  if (analysis.part.reduction) describe_reduction(graph, *analysis.part.reduction, analysis, gpu);
  add_reads(graph, part.value, false, analysis);
  analysis.product = product_of(graph, part, gpu);
  if (analysis.product) add_weight_reads(graph, *analysis.product, analysis);
  if (const auto found = rescalings.find(part.output); found != rescalings.end()) analysis.rescaling = found->second;
  const std::vector<Axis> outputs = axes_for("i", analysis.shape);
  for (Work* work : {&analysis.value_work, &analysis.written_out_work}) {
    add_work(*work, part.value, outputs, {}, gpu);
    add_work(*work, graph.tensors[part.output](index_of(outputs)), outputs, {}, gpu);
  }
  return analysis;
}

Form form_for(const PartAnalysis& analysis, const Shape& box, const Gpu& gpu) {
  const int64_t outputs = element_count(box);
  if (analysis.product && suits(*analysis.product, box, gpu)) return Form::product;
  if (analysis.window == 1 || analysis.is_small) return Form::written_out;
  return analysis.runs_along || (analysis.window >= gpu.nests.shortest_across && 2 * outputs < gpu.threads)
             ? Form::across
             : Form::looped;
}

std::optional<TensorId> maximum_of(const PartAnalysis& analysis) {
  return analysis.rescaling ? std::optional(tensor_of(analysis.rescaling->maximum)) : std::nullopt;
}

}  // namespace weir::gpu
