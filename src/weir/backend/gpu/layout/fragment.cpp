#include "weir/backend/gpu/layout/fragment.h"

#include <algorithm>

#include "weir/ir/linear.h"

namespace weir {
namespace {

// Without digits that are always 0, and with neighbours joined where one continues the other.
std::vector<Digit> joined_digits(const std::vector<Digit>& digits) {
  std::vector<Digit> result;
  for (Digit digit : digits) {
    if (digit.extent == 1) continue;
    if (!digit.axis) digit.step = 1;
    if (!result.empty() && result.back().axis == digit.axis &&
        (!digit.axis || result.back().step == digit.step * digit.extent)) {
      digit.extent *= result.back().extent;
      result.pop_back();
    }
    result.push_back(digit);
  }
  return result;
}

Fragment in_normal_form(Fragment fragment) {
  std::ranges::stable_sort(fragment.slot, {}, [](const Digit& digit) { return std::pair(digit.axis, -digit.step); });
  return {std::move(fragment.shape), joined_digits(fragment.thread), joined_digits(fragment.slot)};
}

std::vector<Digit> whole_axes(const Shape& shape) {
  std::vector<Digit> digits;
  for (size_t axis = 0; axis < shape.size(); ++axis) digits.push_back({axis, shape[axis]});
  return digits;
}

Shape replica_extents(const Fragment& fragment) {
  Shape extents;
  for (const Digit& digit : fragment.thread) extents.push_back(digit.axis ? 1 : digit.extent);
  return extents;
}

}  // namespace

Fragment one_per_thread(const Shape& shape) { return in_normal_form({shape, whole_axes(shape), {}}); }
Fragment in_one_thread(const Shape& shape) { return in_normal_form({shape, {}, whole_axes(shape)}); }
Fragment replicated(size_t rank, int64_t copies) { return in_normal_form({Shape(rank, 1), {{{}, copies}}, {}}); }

Fragment compose(const Fragment& outer, const Fragment& inner) {
  const auto stacked = [&](std::vector<Digit> high, const std::vector<Digit>& low) {
    for (Digit& digit : high) digit.step *= digit.axis ? inner.shape[*digit.axis] : 1;
    high.insert(high.end(), low.begin(), low.end());
    return high;
  };
  Shape shape = outer.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= inner.shape[axis];
  return in_normal_form({shape, stacked(outer.thread, inner.thread), stacked(outer.slot, inner.slot)});
}

Fragment cropped(Fragment fragment, Shape shape) {
  fragment.shape = std::move(shape);
  return fragment;
}

Fragment projected(const Fragment& fragment, const AxisMap& axes) {
  const auto renumbered = [&](std::vector<Digit> digits) {
    for (Digit& digit : digits) {
      const auto kept = digit.axis ? std::ranges::find(axes, digit.axis) : axes.end();
      digit.axis = kept == axes.end() ? std::nullopt : std::optional<size_t>(kept - axes.begin());
    }
    return digits;
  };
  Fragment result{{}, renumbered(fragment.thread), renumbered(fragment.slot)};
  std::erase_if(result.slot, [](const Digit& digit) { return !digit.axis; });
  for (const std::optional<size_t>& axis : axes) result.shape.push_back(axis ? fragment.shape[*axis] : 1);
  return in_normal_form(std::move(result));
}

Fragment extended(const Fragment& fragment, const AxisMap& axes, const Shape& shape, std::optional<size_t> along,
                  int64_t vector) {
  Fragment result{shape, fragment.thread, fragment.slot};
  for (Digit& digit : result.slot) digit.axis = axes[digit.axis.value()];
  int64_t covered = vector;
  if (along) result.slot.push_back({along, vector});
  for (auto digit = result.thread.rbegin(); digit != result.thread.rend(); ++digit) {
    if (digit->axis) {
      digit->axis = axes[*digit->axis];
    } else if (along) {
      *digit = {along, digit->extent, covered};
      covered *= digit->extent;
    }
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t step = axis == along ? covered : 1;
    if (std::ranges::count(axes, std::optional(axis)) == 0)
      result.slot.push_back({axis, ceil_div(shape[axis], step), step});
  }
  return in_normal_form(std::move(result));
}

Shape extents_of(const std::vector<Digit>& digits) {
  Shape extents;
  for (const Digit& digit : digits) extents.push_back(digit.extent);
  return extents;
}

int64_t threads_in(const Fragment& fragment) { return element_count(extents_of(fragment.thread)); }
int64_t slots_in(const Fragment& fragment) { return element_count(extents_of(fragment.slot)); }

bool is_replicated(const Fragment& fragment) { return element_count(replica_extents(fragment)) > 1; }

Holder holder_of(const Fragment& fragment, const Index& element, const Expr& replica) {
  const auto value = [&](const Digit& digit) { return element[digit.axis.value()] / digit.step % digit.extent; };
  Holder holder{unflatten(replica, replica_extents(fragment))};
  for (size_t i = 0; i < fragment.thread.size(); ++i) {
    if (fragment.thread[i].axis) holder.thread[i] = value(fragment.thread[i]);
  }
  for (const Digit& digit : fragment.slot) holder.slot.push_back(value(digit));
  return holder;
}

Index element_of(const Fragment& fragment, const Holder& holder) {
  std::vector<Linear> sums(fragment.shape.size());
  const auto add = [&](const std::vector<Digit>& digits, const Index& values) {
    for (size_t i = 0; i < digits.size(); ++i) {
      if (digits[i].axis) sums[*digits[i].axis].add(values[i], digits[i].step);
    }
  };
  add(fragment.thread, holder.thread);
  add(fragment.slot, holder.slot);
  Index element(sums.size());
  std::ranges::transform(sums, element.begin(), to_expr);
  return element;
}

Expr replica_of(const Fragment& fragment, const Holder& holder) {
  Index digits = holder.thread;
  for (size_t i = 0; i < digits.size(); ++i) {
    if (fragment.thread[i].axis) digits[i] = 0;
  }
  return flatten(digits, replica_extents(fragment));
}

}  // namespace weir
