// ONNX's operators that read images at positions that come from data.
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/sample.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

// A grid lists its coordinates from the last axis to the first. -1 and 1 are the centres of the outermost pixels if
// corners are aligned, and otherwise their outer edges.
Tensors grid_sample(Node& node) {
  using Kind = ops::Filter::Kind;
  const Tensor& image = node.input(0);
  const Tensor& grid = node.input(1);
  ops::require_float(grid);
  ops::require_rank_at_least(image, 3, "the input");
  ops::require_rank(grid, image.rank(), "the grid");
  const Extents extents(image.extents.begin() + 2, image.extents.end());
  if (grid.extents.back() != std::ssize(extents)) fail("the grid must have {} coordinates", extents.size());
  const bool aligned = node.flag("align_corners");
  const Tensor sizes = node.builder.as_tensor(extents, grid.type);
  const Tensor positions = ops::binary(
      node.builder, ops::reverse(node.builder, grid, {-1}), sizes,
      [&](const Expr& g, const Expr& size) { return aligned ? (g + 1) / 2 * (size - 1) : ((g + 1) * size - 1) / 2; });
  const Kind kind = node.choice<Kind>("mode", {{"linear", Kind::linear},
                                               {"bilinear", Kind::linear},
                                               {"nearest", Kind::nearest},
                                               {"cubic", Kind::cubic},
                                               {"bicubic", Kind::cubic}});
  const auto border = node.choice<ops::Border>(
      "padding_mode", {{"zeros", ops::Border::constant},
                       {"border", ops::Border::edge},
                       {"reflection", aligned ? ops::Border::reflect : ops::Border::symmetric}});
  return {ops::sample_image(node.builder, image, positions, {kind}, border)};
}

Tensors affine_grid(Node& node) {
  const Extents size = node.extents_input(1);
  ops::require_float(node.input(0));
  if (size.size() < 3) fail("the size must have a batch, channels and spatial axes");
  const Extents extents(size.begin() + 2, size.end());
  const int64_t rank = std::ssize(extents);
  const Tensor theta = ops::conformed(node.builder, node.input(0), {size[0], rank, rank + 1}, "theta");
  const bool aligned = node.flag("align_corners");
  const Extents shape = ops::in_order<Extent>({size[0], extents, rank}, ops::Layout::channels_last);
  return {node.builder.map(shape, [&](const Index& i) {
    Expr sum = theta({i[0], i.back(), rank});
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Expr twice = cast(theta.type, i[axis + 1] * 2 + (aligned ? 0 : 1));
      const Expr position = twice / max(extents[axis] - (aligned ? 1 : 0), 1) - 1;
      sum = sum + theta({i[0], i.back(), rank - 1 - axis}) * position;
    }
    return sum;
  })};
}

// Before version 16, boxes were not moved by half a pixel, and were at least one pixel large.
Tensors roi_align(Node& node) {
  Builder& b = node.builder;
  const bool centred = node.opset >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                                             {{"half_pixel", true}, {"output_half_pixel", false}});
  const Tensor& given = node.input(1);
  ops::require_float(given);
  ops::require_rank(given, 2, "the boxes");
  ops::require_shape(given, {given.extents[0], 4}, "the boxes");
  const double scale = node.real("spatial_scale", 1);
  const int64_t samples = node.integer("sampling_ratio", 0);
  const bool is_adaptive = samples <= 0;
  const Tensor boxes = b.map(given.extents, [&](const Index& i) {
    const Expr corner = given(i) * scale;
    if (centred || is_adaptive) return centred ? corner - 0.5 : corner;
    return select(less(i[1], 2), corner, max(corner, given({i[0], i[1] % 2}) * scale + 1));
  });
  const ops::Regions regions{boxes, node.input(2), {node.integer("output_height", 1), node.integer("output_width", 1)}};
  const Op combine = node.choice<Op>("mode", {{"avg", Op::add}, {"max", Op::max}});
  return {is_adaptive ? ops::align_regions_densely(b, node.input(0), regions, centred ? 0 : 1, combine)
                      : ops::align_regions(b, node.input(0), regions, samples, combine)};
}

Tensors max_roi_pool(Node& node) {
  Builder& b = node.builder;
  ops::require_float(node.input(1));
  ops::require_rank(node.input(1), 2, "the regions");
  const Tensors columns = ops::split(b, node.input(1), 1, {1, 4});
  const Tensor boxes = ops::unary(b, columns[1], [&](const Expr& corner) {
    const Expr x = corner * node.real("spatial_scale", 1);
    return select(less(x, 0), apply(Op::ceil, {x - 0.5}), apply(Op::floor, {x + 0.5}));
  });
  const Tensor images = ops::cast_to(b, ops::squeeze(b, columns[0], {1}), Scalar::i32);
  return {ops::pool_regions(b, node.input(0), {boxes, images, node.required<Shape>("pooled_shape")})};
}

constexpr Operator kSamplingOperators[] = {
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample},
    {"MaxRoiPool", max_roi_pool},
    {"RoiAlign", roi_align},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kSamplingOperators; }

}  // namespace weir::onnx
