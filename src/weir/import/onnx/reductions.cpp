// ONNX's reductions and global pools.
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/normalize.h"
#include "weir/ops/reduce.h"

namespace weir::onnx {
namespace {

using ops::unary_op;

// Since version `since`, the axes are an input.
ops::Over reduced_axes(Node& node, int64_t since = 18) {
  const size_t rank = node.input(0).rank();
  const std::vector<int64_t> axes = node.integers_or_input("axes", since, 1);
  const bool none_means_all = !node.flag("noop_with_empty_axes");
  return {axes.empty() && none_means_all ? ops::axes_from(0, rank) : ops::axes_in(axes, rank),
          node.flag("keepdims", true)};
}

template <Op combine, Expr (*before)(const Expr&) = nullptr, Expr (*after)(const Expr&) = nullptr>
Tensors reduce(Node& node) {
  return {ops::reduce(node.builder, node.input(0), reduced_axes(node), combine, before, after)};
}

Tensors sum(Node& node) { return {ops::reduce(node.builder, node.input(0), reduced_axes(node, 13), Op::add)}; }
Tensors reduce_mean(Node& node) { return {ops::mean(node.builder, node.input(0), reduced_axes(node))}; }
Tensors product(Node& node) { return {ops::product(node.builder, node.input(0), reduced_axes(node))}; }
Tensors log_sum_exp(Node& node) { return {ops::log_sum_exp(node.builder, node.input(0), reduced_axes(node))}; }

Tensors running_log_sum_exp(Node& node) {
  const Tensor& x = node.input(0);
  return {ops::running_log_sum_exp(node.builder, x, ops::axis_in(node.integer("axis", 0), x.rank()))};
}

template <Op combine>
Tensors index_of_extreme(Node& node) {
  const size_t axis = ops::axis_in(node.integer("axis", 0), node.input(0).rank());
  return {ops::index_of_extreme(node.builder, node.input(0),
                                {combine, axis, node.flag("keepdims", true), node.flag("select_last_index")})};
}

ops::Over spatial_axes(Node& node) { return {ops::axes_from(2, node.input(0).rank())}; }
Tensors global_average(Node& node) { return {ops::mean(node.builder, node.input(0), spatial_axes(node))}; }
Tensors global_max(Node& node) { return {ops::reduce(node.builder, node.input(0), spatial_axes(node), Op::max)}; }

template <int64_t p>
Tensors norm(Node& node) {
  return {ops::norm(node.builder, node.input(0), reduced_axes(node), p)};
}

Tensors global_norm(Node& node) {
  return {ops::norm(node.builder, node.input(0), spatial_axes(node), node.integer("p", 2))};
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", index_of_extreme<Op::max>},
    {"ArgMin", index_of_extreme<Op::min>},
    {"GlobalAveragePool", global_average},
    {"GlobalLpPool", global_norm},
    {"GlobalMaxPool", global_max},
    {"LogCumSumExp", running_log_sum_exp},
    {"ReduceL1", norm<1>},
    {"ReduceL2", norm<2>},
    {"ReduceLogSum", reduce<Op::add, nullptr, unary_op<Op::log>>},
    {"ReduceLogSumExp", log_sum_exp},
    {"ReduceMax", reduce<Op::max>},
    {"ReduceMean", reduce_mean},
    {"ReduceMin", reduce<Op::min>},
    {"ReduceProd", product},
    {"ReduceSum", sum},
    {"ReduceSumSquare", reduce<Op::add, ops::square>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace weir::onnx
