#include "weir/backend/gpu/resources.h"

#include <algorithm>

namespace weir::gpu {
namespace {

// A piece's nests in one phase. One that accumulates has a turn for its term, and a later one for its value.
struct Turn {
  size_t piece = 0;
  Phase phase = Phase::after;
  bool sums = true;
  bool stores = true;
  size_t epoch = 0;  // the barriers before it: there is one where it reads what was shared since the last
};

std::vector<Turn> turns_of(const Launch& launch) {
  std::vector<Turn> turns;
  for (size_t i = 0; i < launch.pieces.size(); ++i) {
    const Piece& piece = launch.pieces[i];
    const bool split = piece.accumulates && piece.phase != Phase::during;
    if (split) turns.push_back({i, Phase::during, true, false});
    turns.push_back({i, piece.phase, !split});
  }
  std::ranges::stable_sort(turns, {}, &Turn::phase);
  return turns;
}

Bytes piece_bytes(const Piece& piece, Scalar type, const Gpu& gpu) {
  Shape shape = without_ones(shape_of(piece.frame));
  if (shape.size() > 1) shape.back() = aligned_row(shape.back(), type, gpu);
  return round_up(checked_multiply(element_count(shape), size_of(type)), gpu.vector_bytes);
}

void add_over(std::vector<Bytes>& totals, size_t first, size_t last, Bytes bytes) {
  for (size_t i = first; i <= last; ++i) totals[i] = checked_add(totals[i], bytes);
}

// In turns, for each piece.
struct Lives {
  std::vector<size_t> stored;
  std::vector<size_t> last_read;
};

// Sets the turns' epochs too.
Lives lives_in(std::vector<Turn>& turns, const Launch& launch) {
  Lives lives{std::vector<size_t>(launch.pieces.size()), std::vector<size_t>(launch.pieces.size())};
  size_t epoch = 0;
  for (size_t now = 0; now < turns.size(); ++now) {
    Turn& turn = turns[now];
    const PartAnalysis* analysis = launch.pieces[turn.piece].analysis;
    turn.epoch = epoch;
    for (size_t i = 0; analysis != nullptr && i < analysis->reads.size(); ++i) {
      const Read& read = analysis->reads[i];
      const Piece* source = (read.in_term ? turn.sums : turn.stores) ? source_of(launch, read) : nullptr;
      if (source == nullptr) continue;
      const size_t position = source - launch.pieces.data();
      lives.last_read[position] = now;
      if (source->memory == Memory::workgroup && turns[lives.stored[position]].epoch == epoch) turn.epoch = epoch + 1;
    }
    epoch = turn.epoch;
    if (turn.stores) lives.stored[turn.piece] = lives.last_read[turn.piece] = now;
  }
  return lives;
}

}  // namespace

bool is_pipelined(const Piece& piece, const Launch& launch) {
  return piece.analysis == nullptr && piece.phase == Phase::during && launch.tiling.stages > 1;
}

Resources resources_of(const Graph& graph, const Launch& launch, const std::vector<Bytes>& sums, int64_t threads,
                       const Gpu& gpu) {
  std::vector<Turn> turns = turns_of(launch);
  const Lives lives = lives_in(turns, launch);
  const size_t begin = std::ranges::lower_bound(turns, Phase::during, {}, &Turn::phase) - turns.begin();
  const size_t end = std::ranges::lower_bound(turns, Phase::after, {}, &Turn::phase) - turns.begin();

  Resources resources{.barriers = static_cast<int64_t>(turns.back().epoch)};
  if (begin < end)
    resources.barriers += (launch.steps - 1) * static_cast<int64_t>(turns[end - 1].epoch - turns[begin].epoch);
  std::vector<Bytes> shared(turns.back().epoch + 1);
  std::vector<Bytes> registers(turns.size());
  std::vector<Bytes> packed(turns.size());
  for (size_t i = 0; i < launch.pieces.size(); ++i) {
    const Piece& piece = launch.pieces[i];
    const Scalar type = graph.tensors[piece.tensor].type;
    const size_t stored = lives.stored[i];
    const bool repeats = piece.phase == Phase::during;
    const bool outlasts = piece.phase == Phase::before && lives.last_read[i] >= begin;
    const bool runs = piece.accumulates && repeats;  // It keeps its last value and its decay too.
    for (std::vector<Bytes>* totals : {&registers, &packed})
      add_over(*totals, piece.accumulates ? begin : stored, runs ? end - 1 : stored, (runs ? 2 : 1) * sums[i]);
    if (piece.memory == Memory::registers) {
      const Bytes each =
          piece.follows_product && is_half(type) ? size_of(type) : std::max(size_of(type), size_of(Scalar::f32));
      const Bytes bytes = ceil_div(element_count(shape_of(piece.box)), threads) * each;
      const size_t last = std::max(lives.last_read[i], outlasts ? end - 1 : 0);
      add_over(registers, stored, last, bytes);
      add_over(packed, stored + (sums[i] > 0 ? 1 : 0), last, bytes);
    } else if (piece.memory == Memory::workgroup) {
      const Bytes bytes = piece_bytes(piece, type, gpu) * (is_pipelined(piece, launch) ? launch.tiling.stages : 1);
      const size_t first = repeats ? std::max<size_t>(begin, 1) - 1 : stored;
      const size_t last = std::max(lives.last_read[i], repeats || outlasts ? end - 1 : 0);
      add_over(shared, turns[first].epoch, turns[last].epoch, bytes);
      resources.staged += is_pipelined(piece, launch) ? bytes : 0;
    }
  }
  resources.workgroup = std::ranges::max(shared);
  resources.registers = std::ranges::max(registers);
  resources.packed = std::ranges::max(packed);
  return resources;
}

}  // namespace weir::gpu
