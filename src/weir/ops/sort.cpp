#include "weir/ops/sort.h"

#include <bit>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// The entries are positions in one line, and the one whose element comes last is on top.
struct Heap {
  std::function<Expr(const Expr& slot)> entry;
  std::function<Expr(const Expr& position)> element;
  Direction direction;

  // Whether the element at one position comes before that at another.
  Expr precedes(const Expr& first, const Expr& second) const {
    const Expr low = element(direction == Direction::ascending ? first : second);
    const Expr high = element(direction == Direction::ascending ? second : first);
    Expr tie = less(first, second);
    if (is_float(low.type().scalar)) tie = select(equal(is_nan(low), is_nan(high)), tie, is_nan(high));
    return less(low, high) | (apply(Op::logical_not, {less(high, low)}) & tie);
  }

  // Lets the entry in the slot `at` sink one level, and moves `at` with it. Where it stays, `at` becomes the size.
  void sink(FunctionBuilder& f, const Expr& at, const Expr& size) const {
    const Expr parent = f.let("parent", at);
    f.when(less(2 * parent + 1, size), [&] {
      const Expr left = f.let("left", entry(2 * parent + 1));
      const Expr right = f.let("right", entry(min(2 * parent + 2, size - 1)));
      const Expr child = f.let("child", 2 * parent + select(precedes(left, right), 2, 1));
      const Expr upper = f.let("upper", entry(parent));
      const Expr lower = f.let("lower", entry(child));
      f.set(at, size);
      f.when(precedes(upper, lower), [&] {
        f.set(entry(parent), lower);
        f.set(entry(child), upper);
        f.set(at, child);
      });
    });
  }
};

// `order` is a heap of the first k so far. Each step may change one entry, and then lets it sink. The steps build the
// heap, offer it the other elements, and move its top behind it until it is empty.
Function heap_sort(Scalar type, const Lines& lines, const Extent& wanted, Direction direction) {
  const Extent k = min(wanted, lines.length);  // A run that is to be refused must still keep inside its lines.
  const Extent parents = k / 2;
  const Expr steps =
      k.least() > 0 ? Expr(parents + lines.length - 1) : select(less(0, k), parents + lines.length - 1, 0);
  const auto levels = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(k.bound())));
  FunctionBuilder f("top_k");
  const Elements x = f.input("x", type, {lines.outer, lines.length, lines.inner});
  const Elements order = f.output("order", Scalar::i32, {lines.outer, wanted, lines.inner});
  for_each_line(f, lines, [&](const Expr& a, const Expr& c) {
    const Heap heap{[&](const Expr& slot) { return order(a, slot, c); },
                    [&](const Expr& position) { return x(a, position, c); }, direction};
    f.loop("j", 0, k, [&](const Expr& j) { f.set(heap.entry(j), j); });
    const Expr at = f.local("at", Scalar::i32, {1})(0);
    f.loop("step", 0, steps, [&](const Expr& step) {
      const Expr offered = f.let("offered", step - parents + k);
      const Expr size = f.let("size", min(k, k + lines.length - 1 - offered));
      const Expr top = f.let("top", heap.entry(0));
      const auto remove_top = [&] {
        f.set(heap.entry(0), heap.entry(size));
        f.set(heap.entry(size), top);
      };
      const auto offer = [&] {
        f.when(
            heap.precedes(offered, top), [&] { f.set(heap.entry(0), offered); }, [&] { f.set(at, size); });
      };
      f.set(at, max(0, parents - 1 - step));
      f.when(less_equal(lines.length, offered), remove_top, [&] { f.when(less_equal(k, offered), offer); });
      f.loop("level", 0, select(less(at, size), levels, 0), [&](const Expr& /*level*/) { heap.sink(f, at, size); });
    });
  });
  return std::move(f).finish();
}

std::string demand_on_k(const Extent& length) {
  return fmt::format("k must be from 0 to the axis's length, {}", length);
}

}  // namespace

Sorted top_k(Builder& b, const Tensor& x, size_t axis, const Extent& k, Direction direction) {
  const Lines lines = lines_along(x.extents, axis);
  if (k.bound() < 0 || always_less(lines.length, k)) fail("an axis of {} has no first {} elements", lines.length, k);
  if (k.least() < 0 || maybe_less(lines.length, k))
    b.require(less_equal(0, k) & less_equal(k, lines.length), demand_on_k(lines.length));
  if (x.type == Scalar::boolean) fail("bool operands are not supported");
  const Extents shape = with_extent(x.extents, axis, k);
  if (element_count(shape.bounds()) == 0) return {filled(b, shape, integer(x.type, 0)), filled(b, shape, Expr(0))};

  const Tensor keys = widened(b, x);
  const Tensor indices = reshape(b, b.call(heap_sort(keys.type, lines, k, direction), {keys})[0], shape);
  return {gather_elements(b, x, axis, indices), indices};
}

Sorted top_k(Builder& b, const Tensor& x, size_t axis, const Tensor& k, Direction direction) {
  require_integer(k, "k");
  const Expr value = cast(Scalar::i64, only_element(k));
  const Extent& length = x.extents[axis];
  if (!b.follows_from_sizes(k)) {
    // Measuring k clamps it, so whether it was in range is measured too.
    const Tensor in_range = filled(b, {}, cast(Scalar::i32, within(value, 0, length.bound() + 1)));
    b.require(equal(b.as_extents(in_range, Interval{0, 1})[0], 1), demand_on_k(length));
  }
  return top_k(b, x, axis, b.as_extents(k, Interval{0, length.bound()})[0], direction);
}

}  // namespace weir::ops
