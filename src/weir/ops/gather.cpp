#include "weir/ops/gather.h"

#include <algorithm>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// Values [first, end) of a shape or an index.
template <typename T>
std::vector<T> axes_between(const std::vector<T>& axes, size_t first, size_t end) {
  return {axes.begin() + static_cast<ptrdiff_t>(first), axes.begin() + static_cast<ptrdiff_t>(end)};
}

template <typename T>
std::vector<T> joined_axes(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// The first `batch_rank` axes of both.
std::vector<Extent> shared_batch(Builder& b, const Tensor& x, const Tensor& indices, size_t batch_rank, size_t most) {
  if (batch_rank == 0) return {};
  const bool fixed = batch_rank > most || (x.extents.is_fixed() && indices.extents.is_fixed());
  const std::string what = fmt::format("the shapes {} and {} {} share {} batch axes", x.extents.text(),
                                       indices.extents.text(), fixed ? "cannot" : "must", batch_rank);
  if (batch_rank > most) fail("{}", what);
  return b.agree(axes_between(x.extents, 0, batch_rank), axes_between(indices.extents, 0, batch_rank), what);
}

// Constant indices that count from the start are known to be inside, so their positions need no size.
Extent extent_to_index(const Tensor& indices, const Extent& extent) {
  if (extent.is_fixed() || !indices.data) return extent;
  const bool from_start = std::ranges::all_of(indices.data->integers(), [](int64_t index) { return index >= 0; });
  return from_start ? Extent(extent.bound()) : extent;
}

}  // namespace

void require_indices(Builder& b, const Tensor& indices, const Extents& extents) {
  require_integer(indices, "the indices");
  if (element_count(indices.extents.bounds()) == 0) return;
  if (element_count(extents.bounds()) == 0) fail("an empty axis has nothing to index");
  Shape needed(extents.size(), 1);
  for (int64_t k = 0; indices.data && k < indices.data->size(); ++k) {
    const int64_t index = indices.data->at(k).integer;
    const size_t axis = k % extents.size();
    if (index < -extents[axis].bound() || index >= extents[axis].bound())
      fail("the index {} is outside an axis of {}", index, extents[axis]);
    needed[axis] = std::max(needed[axis], index < 0 ? -index : index + 1);
  }
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis].least() >= needed[axis]) continue;
    b.require(less_equal(needed[axis], extents[axis].expr()) | equal(indices.extents.product().expr(), 0),
              fmt::format("to be indexed, an axis of {} must have {} or more elements", extents[axis], needed[axis]));
  }
}

Expr position_in(const Expr& index, const Extent& extent) {
  const Expr narrow = saturate(Scalar::i32, index);
  return clamp(narrow + select(less(narrow, 0), extent.expr(), 0), 0, extent - 1);
}

Tensor gather(Builder& b, const Tensor& x, size_t axis, const Tensor& indices, size_t batch_rank) {
  Extents front = shared_batch(b, x, indices, batch_rank, std::min(axis, indices.rank()));
  require_indices(b, indices, {x.extents[axis]});
  const size_t end = axis + indices.rank() - batch_rank;
  front = joined_axes(front, axes_between(x.extents, batch_rank, axis));
  front = joined_axes(front, axes_between(indices.extents, batch_rank, indices.rank()));
  return rearrange(b, x, joined_axes(front, axes_between(x.extents, axis + 1, x.rank())), [&](const Index& i) {
    const Expr index = read_broadcast(indices, joined_axes(axes_between(i, 0, batch_rank), axes_between(i, axis, end)));
    Index source = axes_between(i, 0, axis);
    source.push_back(position_in(index, extent_to_index(indices, x.extents[axis])));
    return joined_axes(source, axes_between(i, end, i.size()));
  });
}

Tensor gather_elements(Builder& b, const Tensor& x, size_t axis, const Tensor& indices) {
  require_rank(indices, x.rank(), "the indices");
  require_indices(b, indices, {x.extents[axis]});
  for (size_t other = 0; other < x.rank(); ++other) {
    if (other == axis || !maybe_less(x.extents[other], indices.extents[other])) continue;
    if (always_less(x.extents[other], indices.extents[other])) {
      fail("indices of shape {} reach outside the shape {}", indices.extents.text(), x.extents.text());
    }
    b.require(
        less_equal(indices.extents[other].expr(), x.extents[other]),
        fmt::format("indices of shape {} must lie inside the shape {}", indices.extents.text(), x.extents.text()));
  }
  return rearrange(b, x, indices.extents, [&](const Index& i) {
    Index source = indices.extents.is_fixed() ? i : within_bounds(x, i);
    source[axis] = position_in(indices(i), extent_to_index(indices, x.extents[axis]));
    return source;
  });
}

Tensor gather_nd(Builder& b, const Tensor& x, const Tensor& indices, size_t batch_rank) {
  require_rank_at_least(indices, 1, "the indices");
  const size_t listed = indices.rank() - 1;
  const Extents batch = shared_batch(b, x, indices, batch_rank, std::min(x.rank(), listed));
  const int64_t coordinates = indices.extents.back();
  const size_t end = batch_rank + static_cast<size_t>(coordinates);
  require_rank_at_least(x, end, "the input");
  require_indices(b, indices, axes_between(x.extents, batch_rank, end));
  const Extents shape = joined_axes(joined_axes(batch, axes_between(indices.extents, batch_rank, listed)),
                                    axes_between(x.extents, end, x.rank()));
  return rearrange(b, x, shape, [&](const Index& i) {
    Index source = axes_between(i, 0, batch_rank);
    for (int64_t k = 0; k < coordinates; ++k) {
      source.push_back(position_in(indices(joined_axes(axes_between(i, 0, listed), {k})), x.extents[source.size()]));
    }
    return joined_axes(source, axes_between(i, listed, i.size()));
  });
}

Tensor one_hot(Builder& b, const Tensor& indices, const OneHot& form) {
  require_integer(indices, "the indices");
  require_same_type(form.on, form.off);
  require_index(b, form.depth, 0, "the depth");
  Extents shape = indices.extents;
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(form.axis), form.depth);
  return b.map(shape, [&](Index i) {
    const Expr position = i[form.axis];
    i.erase(i.begin() + static_cast<ptrdiff_t>(form.axis));
    return select(equal(saturate(Scalar::i32, indices(i)), position), only_element(form.on), only_element(form.off));
  });
}

Tensor reverse_sequences(Builder& b, const Tensor& x, size_t axis, size_t batch_axis, const Tensor& lengths) {
  if (axis == batch_axis) fail("axis {} cannot be both the batch and the sequence", axis);
  require_integer(lengths, "the lengths");
  const Tensor counts = conformed(b, lengths, {x.extents[batch_axis]}, "the lengths");
  return rearrange(b, x, x.extents, [&](Index i) {
    const Expr length = clamp(saturate(Scalar::i32, counts({i[batch_axis]})), 0, x.extents[axis]);
    i[axis] = clamp(select(less(i[axis], length), length - 1 - i[axis], i[axis]), 0, x.extents[axis] - 1);
    return i;
  });
}

}  // namespace weir::ops
