// What the planner knows of a machine besides its instructions, and how hard it searches.
//
// Each number says where it comes from. An estimate was reasoned from the generated code and has not been measured on
// its own; docs/benchmarks.md compares the sum of them with real counts and times. A choice is a trade that was settled
// by trying it on the benchmark's models.
#pragma once

#include "weir/support/sizes.h"

namespace weir {

// What the loops around the kernels cost.
struct Overheads {
  // Estimates, in simple operations: to see whether it is a stage's turn, and to find one row for a call. A table is
  // dearer than a ring, in flash if not in time, so that it is chosen only to save memory.
  double turn = 3;
  double ring_row = 6;
  double table_row = 16;

  // Estimates: the operations that pick one code of a compressed weight out of its bytes, and the bytes that a copy of
  // weights moves at once.
  double decode = 2;
  double copied_at_once = 4;

  // Estimates, in cycles. Between two threads that spin, a fork and its join are a few cache misses. A caller's pool
  // has a queue as well.
  double team_fork = 1500;
  double pool_fork = 5000;

  // Estimates for Linux, in cycles: to create a thread and wait for it to start, and later to end; what each further
  // one adds; and the first wait alone.
  double first_thread = 200'000;
  double next_thread = 40'000;
  double late_start = 130'000;

  // Estimates, in cycles: to fetch a byte that only another core's cache or the shared one holds, and for a cache line
  // that goes back and forth where two tasks' channels meet.
  double shared_byte = 0.06;
  double contended_line = 60;
};

// How a Pareto front is kept and read. All three are choices.
struct FrontPolicy {
  double default_slowdown = 1.02;  // The default plan is the smallest within this of the fastest.
  double least_gain = 0.0005;      // A larger plan must be this much faster to be kept.
  size_t most_points = SIZE_MAX;   // for the first n parts
};

// A GPU's estimates are rougher, so its default may stray further.
constexpr FrontPolicy kGpuFronts{.default_slowdown = 1.05, .least_gain = 0, .most_points = 16};

// Each row of a window is a pointer on the stack, so these follow from keeping the stack small. A sliding call takes
// several steps at once, which short rows and long strides would make too many.
constexpr int64_t kLargestWindow = 96;
constexpr int64_t kMostSlidingRows = 512;
constexpr Bytes kLeastSlidingRow = 64;
constexpr int64_t kLargestSlide = 4;

// A choice: a stage that reads a few rows of a slow one would leave the loop idle for most of its ticks. So the loop
// may have only this many for each row of its longest stage, unless it is short anyway.
constexpr int64_t kMostTicksForARow = 1024;
constexpr int64_t kFewTicks = 1 << 24;

// The shortest period may be this long, so that the others are whole too, as 160 and 441 are from 44.1 to 16 kHz.
constexpr int64_t kLongestUnit = 512;

// Choices that bound the compile time. A cascade with more stripes than kMostRounds is followed in so many rounds of
// several ticks each. Each scattered row is an entry in a table and a block to place, and needs a round of its own.
constexpr int64_t kMostRounds = 4096;
constexpr int64_t kMostScatteredRows = kMostRounds;

// An estimate: a stage's calls would cost more than its work if it had this many stripes, each smaller than this.
constexpr int64_t kManyStripes = 1024;
constexpr Bytes kTinyStripe = 256;

// A choice: the search tries this many heights, each twice the one before.
constexpr int kHeights = 4;

// Choices that bound the compile time. Pricing a run simulates each row that it can scatter, and a row is in about
// n * n / 2 runs of up to n stages. The search keeps the model's rows times n * n near kEffort, and a stage counts as
// at least kLeastRows for the rest of its pricing. Plans with scattered rows are slow to place, so they are kept apart.
constexpr double kEffort = 3e6;
constexpr int64_t kLeastRows = 96;
constexpr size_t kLongestCascade = 512;
constexpr double kScatteredSpacing = 1.04;

// Choices: a run of up to kLongestBulge parts is always priced if this many times more is live just inside its ends.
constexpr Bytes kBulge = 4;
constexpr size_t kLongestBulge = 16;

// Choices for loops over columns and channels: the numbers of stripes that are tried, and the longest run of parts.
// Each kernel that a loop adds is flash, and must save as much as kKernelCost of the model's work would.
constexpr int64_t kStripeCounts[] = {2, 3, 4, 5, 6, 8, 12, 16};
constexpr size_t kLongestLoop = 24;
constexpr double kKernelCost = 0.004;

// Choices: loops must take the estimated peak below kLeastSaving of what rows alone need. They are searched in full
// for kAims peaks. The last few bytes are dear, so the lowest aim is kSlack above the lowest estimate.
constexpr double kLeastSaving = 0.9;
constexpr int kAims = 12;
constexpr double kSlack = 1.04;

// A choice: halos grow with a run of stages that tasks share. Longer runs are priced only if they start or end a
// cascade of the plan for one thread.
constexpr size_t kLongestSharedRun = 9;

// A map has no tiles, so tasks share its innermost axis in blocks of this many elements, which are whole vectors on
// every target.
constexpr int64_t kMapBlock = 256;

// Between two tasks' areas: four cache lines of x86 and Arm, so that a prefetcher takes none of a neighbour's along.
constexpr Bytes kTaskGap = 256;

// Choices: a whole tensor is born and dies in about kPieces pieces, and finer ones would slow placement for next to
// nothing. Planes cannot slide over one another, so an output's row must take the very bytes of an input's.
constexpr int64_t kPieces = 96;
constexpr int64_t kPlanarPieces = 4096;

// A choice: when a placement overflows its bank, the next try leaves free at least one part in this many more.
constexpr int64_t kRetreat = 32;

// A choice: weights are fetched in stripes of about this size, unless two register tiles of channels need more.
constexpr Bytes kWeightStripeBytes = 2048;

// Choices: a constant is compressed if it shrinks by this many bytes, and by one part in this many.
constexpr Bytes kLeastBytesSaved = 256;
constexpr int64_t kLeastShareSaved = 5;

// Choices that bound a GPU's search: the parts in a launch, and how many times the cycles of its parts on their own it
// may take before no longer one is tried.
constexpr size_t kLongestLaunch = 32;
constexpr double kDearestLaunch = 8;

// NVIDIA's GPUs have cache lines of 128 bytes. A tensor of many lines starts at one.
constexpr Bytes kGpuLine = 128;

// Each tensor is a pointer among a kernel's parameters, for which CUDA has at most 32,764 bytes.
constexpr size_t kMostTensorsRead = 4000;

}  // namespace weir
