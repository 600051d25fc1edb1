// A cascade is one loop. On each tick, each stage whose turn it is computes its next stripe of `height` rows. A stage's
// turn comes every `period` ticks from tick `lag`, as late as its readers allow. For a 3x3 convolution `a`, then a 3x3
// convolution `b` of stride 2, at height 1:
//
//   tick    0   1   2   3   4   5
//   a       0   1   2   3   4   5       period 1, lag 0
//   b           0       1       2       period 2, lag 1: row y reads rows 2y - 1 to 2y + 1 of a
//
// Lags come from the propagators, row by row, so the order is right for any access pattern. Periods only make it tight.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "weir/schedule/stage.h"
#include "weir/target/planning.h"

namespace weir {

struct RoutinePlan;

namespace gpu {
struct Fusion;
}

// The loop that tasks divide among them: one of a kernel's, or as `outer` that over a scan's steps.
enum class Split { none, outer, pixels, channels };

// What tasks divide, as schedules and reports spell it. Without a split, each has a band of rows.
constexpr std::array<std::string_view, 4> kSplitNames{"rows", "slices", "pixels", "channels"};

// The stripe config of one stage.
struct Slot {
  std::shared_ptr<const Stage> stage;
  int64_t period = 1;
  int64_t lag = 0;

  // Its rows do not roll. It has no turns of its own, and computes its reader's whole window anew before each of the
  // reader's steps, so that only its narrower input is kept in between.
  bool recomputed = false;

  size_t weight_bank = 0;       // where its constants are stored, among the target's banks for weights
  bool copies_weights = false;  // into scratch, a weight stripe at a time

  std::shared_ptr<const RoutinePlan> routine;  // if its part is one
  std::shared_ptr<const gpu::Fusion> launch;   // on a GPU, if its part is a formula

  Split split = Split::none;

  // In a cascade with bands: the size of the ring that each task has for it, or 0 if it is whole.
  int64_t own_rows = 0;
};

// The steps of each slot that one task runs.
using Band = std::vector<Interval>;

struct Cascade {
  std::vector<Slot> slots;
  int64_t height = 1;

  // Each row has an offset of its own, from a table, where otherwise each tensor has a ring. The height is 1.
  bool scattered = false;

  // With a band for each, the tasks run the whole loop side by side, and meet only at its end. Without bands, they
  // start and meet for each turn of a slot that is split. Either way, each has scratch of its own.
  int64_t tasks = 1;
  std::vector<Band> bands;
};

inline int64_t stripes_of(const Cascade& cascade, const Slot& slot) {
  return ceil_div(slot.stage->steps, cascade.height);
}

inline size_t parts_in(const Cascade& cascade) { return cascade.slots.size() - 1 + cascade.slots.front().stage->parts; }

// Null if it runs only once.
inline const StripeLoop* outer_loop(const Cascade& cascade) { return outer_loop(cascade.slots.front().stage->part); }

int64_t ticks_of(const Cascade& cascade);

// The slot that computes the tensor.
std::optional<size_t> producer_of(const Cascade& cascade, TensorId tensor);

// The slot that computes the source's windows anew for each step, or null.
const Slot* recomputed_producer(const Cascade& cascade, const Source& source);

// Whether all that the stage reads from the cascade comes, and is read, row by row, in the same outer loop.
bool can_join(const Cascade& cascade, const Stage& stage);

// Sets periods. Returns false if the stages are not all connected through rows.
bool set_periods(Cascade& cascade);

// Sets lags, for the periods and the height. Returns false if there are then more ticks than an index can count.
bool set_lags(Cascade& cascade);

// Whether the slot can compute a window anew for each step of its only reader. Its tensor must not leave the cascade.
bool can_recompute(const Graph& graph, const Cascade& cascade, size_t slot);

// Whether each inner loop lies wholly in the cascade, and keeps nothing from one row to the next. Its stages then have
// their turns together.
bool has_sound_inner_loops(const Graph& graph, const Cascade& cascade);

// One slot's turn, or all its turns in a round.
struct Step {
  size_t slot = 0;
  Interval rows;
  Interval during;  // Its own position, or those of its round's or its inner loop's steps, which take turns with it.
  int64_t reader_row = 0;  // For a recomputed slot: the step of its reader that it serves.
};

// In order.
std::vector<Step> steps_of(const Cascade& cascade);

// A recomputed tensor has a row for each place in each of its reader's windows. This is that row's number.
template <typename Number>
Number recomputed_row(const Number& reader_row, const Number& row, int64_t window) {
  return reader_row * window + row % window;
}

}  // namespace weir
