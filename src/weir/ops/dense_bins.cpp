#include "weir/ops/dense_bins.h"

#include <cmath>

#include "weir/ir/function_builder.h"

namespace weir::ops {
namespace {

// Beyond this, float32 no longer counts the samples.
constexpr int kMostSamples = 1 << 24;

// A bin on one axis.
struct BinAxis {
  std::string name;
  Extent pixels;
  Expr start;
  Expr size;
  Expr samples;
};

BinAxis bin_axis(FunctionBuilder& f, const std::string& name, const Extent& pixels, const Expr& start,
                 const Expr& size) {
  const Expr samples = clamp(cast(Scalar::i32, apply(Op::ceil, {size})), 0, kMostSamples);
  return {name, pixels, f.let(name + "_start", start), size, f.let(name + "_samples", samples)};
}

// The two pixels around a sample, and their weights.
struct Neighbours {
  Index pixels;
  std::vector<Expr> weights;
};

// A sample within one pixel of the image takes the edge's value, and the others are skipped. Several samples are more
// than half a pixel apart, which limits how many can be that near.
void for_each_sample(FunctionBuilder& f, const BinAxis& bin, const std::function<void(const Neighbours&)>& visit) {
  const Scalar type = bin.size.type().scalar;
  const Expr count = cast(type, bin.samples);
  const Expr before_image = clamp(cast(Scalar::i32, (-1 - bin.start) / bin.size * count), 0, bin.samples);
  const Expr first = f.let(bin.name + "_first", max(before_image - 2, 0));
  f.loop(bin.name + "_sample", first, min(bin.samples, first + 2 * bin.pixels + 8), [&](const Expr& sample) {
    const Expr position = f.let(bin.name + "_position", bin.start + (cast(type, sample) + 0.5) * bin.size / count);
    f.when(less_equal(-1, position) & less_equal(position, bin.pixels), [&] {
      const Expr inside = f.let(bin.name + "_inside", clamp(position, 0, bin.pixels - 1));
      const Expr low = f.let(bin.name + "_low", clamp(cast(Scalar::i32, inside), 0, max(bin.pixels - 1, 0)));
      const Expr high = f.let(bin.name + "_high", min(low + 1, max(bin.pixels - 1, 0)));
      const Expr weight = f.let(bin.name + "_weight", inside - cast(type, low));
      visit({{low, high}, {1 - weight, weight}});
    });
  });
}

}  // namespace

Function dense_bins(const Tensor& pixels, const Extents& shape, double least_size, Op combine) {
  const Scalar type = pixels.type;
  FunctionBuilder f("align_regions");
  const Elements x = f.input("x", type, pixels.extents);
  const Elements boxes = f.input("boxes", type, {shape[0], 4});
  const Elements images = f.input("images", Scalar::i32, {shape[0]});
  const Elements y = f.output("y", type, shape);

  const auto fill_bin = [&](const Expr& n, const Expr& row, const Expr& column) {
    const auto along = [&](const std::string& name, size_t axis, const Expr& bin) {
      const Expr start = boxes(n, axis == 1 ? 1 : 0);
      const Expr size = f.let(name + "_size", max(boxes(n, axis == 1 ? 3 : 2) - start, least_size) / shape[axis]);
      return bin_axis(f, name, pixels.extents[axis], start + cast(type, bin) * size, size);
    };
    const auto update = [&](const std::function<Expr(const Expr& so_far, const Expr& c)>& next) {
      f.loop("c", 0, shape[3], [&](const Expr& c) { f.set(y(n, row, column, c), next(y(n, row, column, c), c)); });
    };
    const BinAxis down = along("down", 1, row);
    const BinAxis across = along("across", 2, column);
    const Expr image = f.let("image", max(images(n), 0));
    const Expr visited = f.local("visited", Scalar::i32, {1})(0);
    f.set(visited, 0);
    update([&](const Expr&, const Expr&) { return real(type, combine == Op::add ? 0 : -HUGE_VAL); });
    for_each_sample(f, down, [&](const Neighbours& rows) {
      for_each_sample(f, across, [&](const Neighbours& columns) {
        f.set(visited, visited + 1);
        update([&](const Expr& so_far, const Expr& c) {
          const auto tap = [&](size_t j, size_t k) {
            return rows.weights[j] * columns.weights[k] * x(image, rows.pixels[j], columns.pixels[k], c);
          };
          return apply(combine, so_far,
                       apply(combine, apply(combine, tap(0, 0), tap(0, 1)), apply(combine, tap(1, 0), tap(1, 1))));
        });
      });
    });

    // The samples that were skipped are 0, and so is a bin that has none.
    const Expr count = f.let("count", max(cast(type, down.samples) * cast(type, across.samples), 1));
    update([&](const Expr& total, const Expr&) {
      return combine == Op::add ? total / count : select(less(cast(type, visited), count), max(total, 0), total);
    });
  };
  f.parallel("n", shape[0], [&](const Expr& n) {
    f.parallel("row", shape[1], [&](const Expr& row) {
      f.parallel("column", shape[2], [&](const Expr& column) { fill_bin(n, row, column); });
    });
  });
  return std::move(f).finish();
}

}  // namespace weir::ops
