// A fragment says which thread holds each element of a box, and in which of its slots. Each index is split into digits,
// and each digit goes to the thread's number or to a slot. For a box of 2 by 12:
//
//            j = 0    1    2    3    4    5    6    7    8    9   10   11
//   i = 0      0.0  0.1  1.0  1.1  2.0  2.1  0.2  0.3  1.2  1.3  2.2  2.3       thread = (i, j / 2 % 3)
//   i = 1      3.0  3.1  4.0  4.1  5.0  5.1  3.2  3.3  4.2  4.3  5.2  5.3       slot   = (j / 6, j % 2)
//
// The inverse is the same digits, read the other way. A digit of the thread that belongs to no axis is a replica: the
// threads that differ only there hold the same elements. The digits may cover more than the box, which is then ragged.
#pragma once

#include <optional>
#include <vector>

#include "weir/ir/expr.h"

namespace weir {

// index[axis] / step % extent
struct Digit {
  std::optional<size_t> axis;  // none for a replica
  int64_t extent = 1;
  int64_t step = 1;

  bool operator==(const Digit&) const = default;
};

// The functions below keep a normal form, so fragments that mean the same are equal.
struct Fragment {
  Shape shape;
  std::vector<Digit> thread;  // the most significant first
  std::vector<Digit> slot;    // by axis, and the most significant first

  bool operator==(const Fragment&) const = default;
};

Fragment one_per_thread(const Shape& shape);
Fragment in_one_thread(const Shape& shape);
Fragment replicated(size_t rank, int64_t copies);  // of a single element

// Each element of `outer` becomes a block that is laid out as `inner`. It is associative.
Fragment compose(const Fragment& outer, const Fragment& inner);

// For a box that is no larger.
Fragment cropped(Fragment fragment, Shape shape);

// For each axis of one box, the axis of a larger box that it stands for. An axis of extent 1 needs none.
using AxisMap = std::vector<std::optional<size_t>>;

// Who holds m[i] if the holders of [i, j] need it: threads along the other axes become replicas.
Fragment projected(const Fragment& fragment, const AxisMap& axes);

// A fragment of the larger box that projects to this one. Its replicas go along `along`, if that is given, with
// `vector` neighbours in each thread. What is left of the new axes goes to slots.
Fragment extended(const Fragment& fragment, const AxisMap& axes, const Shape& shape, std::optional<size_t> along,
                  int64_t vector = 1);

Shape extents_of(const std::vector<Digit>& digits);
int64_t threads_in(const Fragment& fragment);
int64_t slots_in(const Fragment& fragment);
bool is_replicated(const Fragment& fragment);

// The digits of a thread's number, and of a slot.
struct Holder {
  Index thread;
  Index slot;
};

// `replica` counts an element's holders from 0.
Holder holder_of(const Fragment& fragment, const Index& element, const Expr& replica = 0);

// The inverse. In a ragged fragment, the element may lie past the end of the box.
Index element_of(const Fragment& fragment, const Holder& holder);
Expr replica_of(const Fragment& fragment, const Holder& holder);

}  // namespace weir
