// The fragment for a nest of loops that nothing else constrains, and its price. The planner prices with the same
// function that `partition` later chooses with.
//
// Each thread takes a small block, its register tile, and neighbouring threads take neighbouring blocks. A larger tile
// uses each loaded element more often and moves it in wider vectors; a smaller one keeps more threads busy. Along the
// last axis a tile is at most one vector, so that a warp's accesses have no gaps.
#pragma once

#include <functional>

#include "weir/backend/gpu/layout/fragment.h"
#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// The accesses of a nest to one buffer that move alike.
struct Touch {
  struct Dimension {
    Shape strides;    // for each axis of the nest
    Interval window;  // what one step of the nest covers
  };
  Expr load;  // the first of them
  std::vector<Dimension> dimensions;
  Bytes element = 4;
  int64_t per_step = 0;  // elements, counting repeats
  bool global = false;
};

// What one step of a nest does.
struct Work {
  std::vector<Touch> touches;
  double operations = 0;
  Bytes usual_element = 4;  // for its vectors if it touches nothing along them, as when all is in registers
};

// Adds an expression that each step evaluates at every point of `unrolled`. `memory_of` is given a buffer's name.
// Without it, every buffer is in global memory.
void add_work(Work& work, const Expr& e, const std::vector<Axis>& axes, const Ranges& unrolled, const Gpu& gpu,
              const std::function<Memory(const std::string&)>& memory_of = {});

// Of one workgroup.
struct Effort {
  double busy = 0;    // cycles of the multiprocessor's units
  double serial = 0;  // cycles that one thread takes from start to end, if it never waits for memory
};

struct Choice {
  Fragment fragment;
  Effort effort;
};

// The first `parallel` axes are independent, and the nest reduces over the others. If it does, every digit of the
// thread is a power of two. Otherwise the fragment may have more threads than the workgroup, which then takes several
// rounds.
Choice choose_fragment(const Shape& shape, size_t parallel, const Work& work, const Gpu& gpu);

// How often each of the workgroup's threads takes the place of one of the fragment's.
int64_t rounds_of(const Fragment& fragment, const Gpu& gpu);

// What a buffer that is laid out so takes of one thread's registers.
Bytes register_bytes(const Fragment& fragment, Scalar type, const Gpu& gpu);

// The length of a row in workgroup memory, so that every row can start with a vector.
int64_t aligned_row(int64_t elements, Scalar type, const Gpu& gpu);

// The fragment of a reduction's results.
Fragment results_of(const Fragment& fragment, size_t parallel);

// How the threads of a reduction combine their partial results. Each member is a mask of bits of a thread's number:
// threads that differ only in those bits are partners.
struct Exchange {
  uint32_t shuffled = 0;
  std::vector<uint32_t> stored;  // a trip through workgroup memory for each
  int64_t elements = 0;          // of workgroup memory, for all of the trips
};

Exchange exchange_for(const Fragment& fragment, size_t parallel, const Gpu& gpu);

// The most neighbours along the axis that one thread can move at once, of what the work touches most of: a bias does
// not count beside its rows.
int64_t vector_along(size_t axis, int64_t extent, const Work& work, const Gpu& gpu);

}  // namespace weir
