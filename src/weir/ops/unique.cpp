#include "weir/ops/unique.h"

#include <bit>

#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"

namespace weir::ops {
namespace {

// -1, 0 or 1, as u comes before v, equals it or comes after it.
Expr three_way(const Expr& u, const Expr& v) {
  const Expr tie = is_float(u.type().scalar) ? cast(Scalar::i32, is_nan(u)) - cast(Scalar::i32, is_nan(v)) : Expr(0);
  return select(less(u, v), -1, select(less(v, u), 1, tie));
}

// Writes the statements that leave in `verdict` how two slices compare.
struct SliceComparison {
  Elements x;
  Lines lines;
  Expr verdict;

  void operator()(FunctionBuilder& f, const Expr& first, const Expr& second) const {
    f.set(verdict, 0);
    f.loop("a", 0, lines.outer, [&](const Expr& a) {
      f.loop("c", 0, lines.inner, [&](const Expr& c) {
        f.when(equal(verdict, 0), [&] { f.set(verdict, three_way(x(a, first, c), x(a, second, c))); });
      });
    });
  }
};

// Merges each two neighbouring runs of `run` positions in order[side] into the other side. Of equal slices, the left
// one goes first.
void merge_runs(FunctionBuilder& f, const SliceComparison& compare, const Elements& order, const Expr& side,
                const Expr& run) {
  const Extent& n = compare.lines.length;
  const Elements heads = f.local("heads", Scalar::i32, {2});
  f.loop("pair", 0, (n + 2 * run - 1) / (2 * run), [&](const Expr& pair) {
    const Expr begin = f.let("begin", pair * 2 * run);
    const Expr middle = f.let("middle", min(begin + run, n));
    const Expr end = f.let("end", min(middle + run, n));
    f.set(heads(0), begin);
    f.set(heads(1), middle);
    f.loop("slot", begin, end, [&](const Expr& slot) {
      f.set(compare.verdict, select(less(heads(0), middle), -1, 1));
      f.when(less(heads(0), middle) & less(heads(1), end),
             [&] { compare(f, order(side, heads(0)), order(side, heads(1))); });
      const Expr taken = f.let("taken", cast(Scalar::i32, less(0, compare.verdict)));
      f.set(order(1 - side, slot), order(side, select(equal(taken, 0), heads(0), heads(1))));
      f.set(heads(0), heads(0) + 1 - taken);
      f.set(heads(1), heads(1) + taken);
    });
  });
}

// A stable merge sort, which leaves its result in order[side].
void sort_slices(FunctionBuilder& f, const SliceComparison& compare, const Elements& order, const Expr& side) {
  const Extent& n = compare.lines.length;
  f.set(side, 0);
  f.loop("j", 0, n, [&](const Expr& j) { f.set(order(0, j), j); });
  const auto passes = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(n.bound() - 1)));
  f.loop("pass", 0, passes, [&](const Expr& pass) {
    const Expr run = f.let("run", apply(Op::shift_left, 1, pass));
    f.when(less(run, n), [&] {
      merge_runs(f, compare, order, f.let("from", side), run);
      f.set(side, 1 - side);
    });
  });
}

// Sorted, equal slices are neighbours, and the first of them is the one that occurs first: their leader.
Function distinct_slices(Scalar type, const Lines& lines, bool sorted) {
  const Extent& n = lines.length;
  FunctionBuilder f("unique");
  const Elements x = f.input("x", type, {lines.outer, n, lines.inner});
  const Elements firsts = f.output("firsts", Scalar::i32, {n});
  const Elements inverse = f.output("inverse", Scalar::i32, {n});
  const Elements counts = f.output("counts", Scalar::i32, {n});
  const Elements found = f.output("found", Scalar::i32, {1});
  const Elements order = f.output("order", Scalar::i32, {2, n});
  f.parallel("whole", 1, [&](const Expr& whole) {
    const SliceComparison compare{x, lines, f.local("verdict", Scalar::i32, {1})(0)};
    const Expr side = f.local("side", Scalar::i32, {1})(0);
    const auto leader = [&](const Expr& j) { return order(1 - side, j); };
    sort_slices(f, compare, order, side);
    f.loop("k", 0, n, [&](const Expr& k) {
      const Expr j = f.let("j", order(side, k));
      const Expr previous = f.let("previous", order(side, max(k - 1, 0)));
      f.set(leader(j), j);
      compare(f, previous, j);
      f.when(equal(compare.verdict, 0), [&] { f.set(leader(j), leader(previous)); });
    });
    f.set(found(whole), 0);
    f.loop("k", 0, n, [&](const Expr& k) {
      const Expr j = f.let("j", sorted ? order(side, k) : k);
      f.when(equal(leader(j), j), [&] {
        f.set(inverse(j), found(whole));
        f.set(firsts(found(whole)), j);
        f.set(counts(found(whole)), 0);
        f.set(found(whole), found(whole) + 1);
      });
      const Expr value = f.let("value", inverse(leader(j)));
      f.set(inverse(j), value);
      f.set(counts(value), counts(value) + 1);
    });
  });
  return std::move(f).finish();
}

}  // namespace

Distinct unique(Builder& b, const Tensor& x, size_t axis, bool sorted) {
  const Lines lines = lines_along(x.extents, axis);
  if (lines.length == 0) {
    const Tensor none = filled(b, {0}, Expr(0));
    return {x, none, none, none};
  }
  const Tensor keys = x.type == Scalar::boolean ? cast_to(b, x, Scalar::u8) : widened(b, x);
  const Tensors results = b.call(distinct_slices(keys.type, lines, sorted), {keys});
  const Extents count = b.as_extents(results[3], Interval{lines.length.least() > 0 ? 1 : 0, lines.length.bound()});
  const Tensor firsts = leading(b, results[0], count);
  return {gather(b, x, axis, firsts), firsts, results[1], leading(b, results[2], count)};
}

}  // namespace weir::ops
