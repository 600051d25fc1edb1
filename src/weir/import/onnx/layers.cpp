// ONNX's convolutions, matrix products and pools.
#include <cmath>

#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/convolution.h"
#include "weir/ops/einsum.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/gather.h"
#include "weir/ops/matrix.h"
#include "weir/ops/patches.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/sample.h"
#include "weir/ops/scatter.h"
#include "weir/ops/transposed_convolution.h"

namespace weir::onnx {
namespace {

ops::Window window_of(Node& node) {
  Shape pads = node.integers("pads");
  if (node.find<std::string>("auto_pad") == "VALID") pads.clear();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return {.layout = ops::Layout::channels_first,
          .strides = node.integers("strides"),
          .dilations = node.integers("dilations"),
          .padding = node.choice<ops::Padding>("auto_pad", {{"NOTSET", ops::Padding::given},
                                                            {"", ops::Padding::given},
                                                            {"VALID", ops::Padding::given},
                                                            {"SAME_UPPER", ops::Padding::same_more_after},
                                                            {"SAME_LOWER", ops::Padding::same_more_before}}),
          .before = {pads.begin(), middle},
          .after = {middle, pads.end()}};
}

void check_kernel_shape(Node& node, const Tensor& weights) {
  const Shape kernel = node.integers("kernel_shape");
  if (!kernel.empty() && kernel != Shape(weights.extents.begin() + 2, weights.extents.end())) {
    fail("kernel_shape is {}, but the weights are {}", shape_text(kernel), weights.extents.text());
  }
}

void check_groups(Node& node, const Tensor& x, const Tensor& weights) {
  if (const int64_t groups = node.integer("group", 1); groups * weights.extents[1] != x.extents[1]) {
    fail("group is {}, but the input has {} channels and the weights {}", groups, x.extents[1], weights.extents[1]);
  }
}

Tensors convolution(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& weights = node.input(1);
  if (x.type != Scalar::i32) ops::require_float(x);
  const Tensor result = ops::convolution(node.builder, x, weights, {window_of(node), ops::Layout::channels_first},
                                         {node.optional_input(2)});
  check_kernel_shape(node, weights);
  check_groups(node, x, weights);
  return {result};
}

Tensors transposed_convolution(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& weights = node.input(1);
  ops::require_float(x);
  ops::require_rank_at_least(weights, 3, "the weights");
  check_kernel_shape(node, weights);
  Extents output = node.integers("output_shape");
  if (output.size() == weights.rank()) output.erase(output.begin(), output.begin() + 2);
  const ops::TransposedConvolution form{window_of(node), ops::Layout::channels_first, node.integer("group", 1),
                                        node.integers("output_padding"), output};
  return {ops::transposed_convolution(node.builder, x, ops::swap_axes(node.builder, weights, 0, 1), form,
                                      {node.optional_input(2)})};
}

Tensors deformable_convolution(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  const Tensor& weights = node.input(1);
  ops::require_rank_at_least(weights, 3, "the weights");
  const Tensor taps = ops::deformed_taps(b, x, {weights.extents.begin() + 2, weights.extents.end()}, window_of(node),
                                         {node.input(2), node.optional_input(4), node.integer("offset_group", 1)});
  check_kernel_shape(node, weights);
  check_groups(node, x, weights);
  Shape pointwise(weights.rank(), 1);
  pointwise[0] = weights.extents[0];
  pointwise[1] = -1;
  return {ops::convolution(b, taps, ops::reshape(b, weights, pointwise),
                           {{ops::Layout::channels_first}, ops::Layout::channels_first}, {node.optional_input(3)})};
}

Tensors einsum(Node& node) {
  return {ops::einsum(node.builder, node.required<std::string>("equation"), node.all_inputs())};
}

// Each row is multiplied by the matrices that its indices pick, as in a mixture of experts.
Tensors grouped_matmul(Node& node) {
  Builder& b = node.builder;
  const Tensor& indices = node.input(2);
  ops::require_rank(node.input(1), 3, "the weights");
  const Tensor picked = ops::gather(b, node.input(1), 0, indices);
  const Tensor product = ops::einsum(b, node.flag("transB") ? "mk,msnk->msn" : "mk,mskn->msn", {node.input(0), picked});
  if (!node.has_input(3)) return {product};
  ops::require_shape(node.input(3), {node.input(1).extents[0], product.extents[2]}, "the bias");
  return {ops::binary(b, product, ops::gather(b, node.input(3), 0, indices), ops::binary_op<Op::add>)};
}

Tensors matmul(Node& node) { return {ops::matrix_product(node.builder, node.input(0), node.input(1))}; }

Tensors gemm(Node& node) {
  if (node.opset < 29) ops::require_rank(node.input(0), 2, "each factor");
  ops::require_rank(node.input(1), 2, "each factor");
  ops::MatrixProduct form{node.flag("transA"), node.flag("transB"), node.real("alpha", 1), node.optional_input(2),
                          node.real("beta", 1)};
  if (form.scale != std::floor(form.scale) || form.addend_scale != std::floor(form.addend_scale)) {
    ops::require_float(node.input(0));
  }
  if (form.addend_scale == 0) form.addend.reset();
  return {ops::matrix_product(node.builder, node.input(0), node.input(1), form)};
}

ops::Pool pool_of(Node& node) {
  ops::Pool pool{node.required<Shape>("kernel_shape"), window_of(node)};
  pool.window.round_up = node.flag("ceil_mode");
  return pool;
}

Tensors max_pool(Node& node) {
  const ops::Pool pool = pool_of(node);
  const bool column_major = node.flag("storage_order");
  const Tensor maxima = ops::max_pool(node.builder, node.input(0), pool);
  if (node.output_count < 2) return {maxima};
  return {maxima, ops::positions_of_maxima(node.builder, node.input(0), pool, maxima, column_major)};
}

// The indices are positions in the flattened result, as MaxPool gives them.
Tensors max_unpool(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  ops::require_rank_at_least(x, 3, "the input");
  const Tensor indices = ops::conformed(b, node.input(1), x.extents, "the indices");
  const ops::Pool pool = pool_of(node);
  Extents shape = x.extents;
  for (size_t axis = 2; axis < x.rank(); ++axis) {
    const ops::Slide slide =
        ops::settings_along(axis - 2, {x.extents.begin() + 2, x.extents.end()}, pool.kernel, pool.window);
    shape[axis] = (slide.input - 1) * slide.stride + reach(slide) - slide.before - slide.after;
  }
  if (node.has_input(2)) shape = node.extents_input(2);
  const Tensor zeros = ops::filled(b, {shape.product()}, integer(x.type, 0));
  const Tensor flat = ops::scatter_elements(b, zeros, 0, ops::reshape(b, indices, {-1}), ops::reshape(b, x, {-1}));
  return {ops::reshape(b, flat, shape)};
}

Tensors average_pool(Node& node) {
  ops::require_float(node.input(0));
  ops::Pool pool = pool_of(node);
  pool.count_padding = node.flag("count_include_pad");
  return {ops::average_pool(node.builder, node.input(0), pool)};
}

Tensors lp_pool(Node& node) {
  Builder& b = node.builder;
  ops::require_float(node.input(0));
  const int64_t p = node.integer("p", 2);
  const Tensor powers = ops::unary(b, node.input(0), std::bind_front(ops::magnitude_to_the, p));
  return {ops::unary(b, ops::sum_pool(b, powers, pool_of(node)), std::bind_front(ops::root, p))};
}

Tensors columns_to_image(Node& node) {
  return {
      ops::overlap_add(node.builder, node.input(0), node.extents_input(1), {node.integers_input(2), window_of(node)})};
}

constexpr Operator kLayerOperators[] = {
    {"AveragePool", average_pool},
    {"Col2Im", columns_to_image},
    {"Conv", convolution},
    {"ConvTranspose", transposed_convolution},
    {"DeformConv", deformable_convolution},
    {"Einsum", einsum},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"LpPool", lp_pool},
    {"MatMul", matmul},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace weir::onnx
