#include "weir/tile/tile.h"

#include <algorithm>

#include "weir/ir/linear.h"
#include "weir/ir/widen.h"
#include "weir/tile/cycles.h"

namespace weir {
namespace {

// Larger grids gain nothing but code.
constexpr int kMostAccumulators = 12;

// To start a tile and to leave its loops, in simple operations.
constexpr double kTileOverhead = 16;

Expr widened(const Expr& e, const std::string& variable, int lanes) {
  Widening how{variable, lanes};
  for (const Expr& sum : find_all(e, Op::total))
    how.known.emplace_back(sum, weir::variable("sum", {sum.type().scalar, lanes}));
  return widen(e, how);
}

// To compute and store so many neighbouring outputs, once their totals are there.
double finish_cycles(const Nest& nest, int lanes, const Target& target) {
  return cycles_of(widened(nest.value, nest.lane.name, lanes), target) +
         cycles_to_store({nest.output.type.scalar, lanes}, target);
}

// The sum of `cycles(width)` over the tiles that cover an extent.
template <typename Cycles>
double over_tiles(int64_t extent, int64_t width, Cycles cycles) {
  const int64_t full = extent / width;
  const double ragged = extent % width == 0 ? 0 : cycles(static_cast<int>(extent % width));
  return (full == 0 ? 0 : static_cast<double>(full) * cycles(static_cast<int>(width))) + ragged;
}

double count_of(const std::vector<Axis>& axes) { return static_cast<double>(element_count(shape_of(axes))); }

Tile map_tile(const Nest& nest, int lanes, const Target& target) {
  const double run = over_tiles(nest.lane.extent, lanes, [&](int width) { return finish_cycles(nest, width, target); });
  return {.lanes = lanes, .cycles = count_of(nest.outer) * static_cast<double>(nest.pixel.extent) * (run + 1)};
}

bool fits_operand(const Expr& e, const Dot& dot) {
  return Interval{lowest(dot.operand), highest(dot.operand)}.contains(bounds(e, {}));
}

std::optional<Dot> dot_for(const Reduction& reduction, const Factors& factors, const Target& target) {
  if (reduction.combine != Op::add || reduction.term.op() != Op::mul) return std::nullopt;
  for (const Dot& dot : target.dots) {
    if (dot.sum != reduction.term.type().scalar) continue;
    if (dot.op == Op::fma) return dot;
    if (factors.weight && fits_operand(factors.data, dot) && fits_operand(*factors.weight, dot)) return dot;
  }
  return std::nullopt;
}

bool weights_leave_cache(const Nest& nest, const Reduction& reduction, const Target& target) {
  const double weights =
      count_of(reduction.axes) * static_cast<double>(nest.lane.extent * size_of(reduction.term.type()));
  return weights > static_cast<double>(target.memories.front().size);
}

// Prices the grids of one schedule.
class Pricer {
 public:
  Pricer(const Nest& nest, const Reduction& reduction, const Target& target, Tile tile)
      : nest_(nest), target_(target), tile_(std::move(tile)), steps_(count_of(reduction.axes)) {
    const Factors factors = factors_of(nest, reduction.term);
    const bool along = tile_.schedule == Schedule::along_lanes;
    if (tile_.lanes > 1) tile_.dot = dot_for(reduction, factors, target);
    if (tile_.dot && tile_.dot->depth > 1 && tile_.schedule == Schedule::outer_product) {
      tile_.staging = staging_for(nest, reduction, factors.data, tile_.dot->depth);
    }
    if (tile_.dot && tile_.dot->depth > 1 && along) tile_.dot.reset();

    // Guards are gone from all but the edges.
    const std::optional<PaddedRead> read = as_padded_read(factors.data);
    const bool guarded_by_lane = read && uses(read->guard, nest.lane.name);
    const Expr data = read && !guarded_by_lane ? read->load : factors.data;
    data_cycles_ = cycles_of(widened(data, along ? reduction.axes.back().name : nest.lane.name, tile_.lanes), target);
    weight_cycles_ = !factors.weight ? 0 : target.load_cycles * (weights_leave_cache(nest, reduction, target) ? 2 : 1);
    const double plain = (tile_.lanes > 1 ? 0.75 : target.scalar_cycles) * (factors.weight ? 2 : 1);
    combine_cycles_ = tile_.dot ? tile_.dot->cycles : plain;
    latency_ = is_float(reduction.term.type().scalar) ? 4.5 : 1;
    if (along) steps_ /= tile_.lanes;
    if (tile_.staging) {
      steps_ = count_of({tile_.staging->rows}) * count_of(tile_.staging->taps) *
               static_cast<double>(ceil_div(tile_.staging->run_length(), tile_.staging->depth));
      data_cycles_ = target.load_cycles;
    }
    const double across = along ? 4 + count_of({reduction.axes.back()}) -
                                      tile_.lanes * static_cast<double>(reduction.axes.back().extent / tile_.lanes)
                                : 0;
    finish_cycles_ = over_tiles(nest.lane.extent, tile_.channels_per_vector(),
                                [&](int width) { return finish_cycles(nest, width, target) + across; });
  }

  Tile best() const {
    Tile best = tile_;
    best.cycles = -1;
    for (int pixels = 1; pixels <= std::min<int64_t>(nest_.pixel.extent, kMostAccumulators); ++pixels) {
      for (int vectors = 1; vectors <= vector_count() && fits_registers(pixels, vectors); ++vectors) {
        const double cycles = cycles_with(pixels, vectors);
        if (best.cycles >= 0 && cycles >= best.cycles) continue;
        best.cycles = cycles;
        best.pixels = pixels;
        best.vectors = vectors;
      }
    }
    return best;
  }

 private:
  int64_t vector_count() const { return ceil_div(nest_.lane.extent, tile_.channels_per_vector()); }

  bool fits_registers(int pixels, int vectors) const {
    const int temporaries = tile_.dot ? tile_.dot->temporaries : 1;
    // An outer product holds a row of weights if it will use them again; depthwise holds a few taps' weights.
    const int weights = tile_.schedule == Schedule::depthwise ? 3 : pixels > 1 ? vectors : 1;
    return pixels * vectors <= kMostAccumulators && pixels * vectors + weights + 1 + temporaries <= target_.registers;
  }

  double step_cycles(int pixels, int vectors) const {
    const double arithmetic = pixels * vectors * combine_cycles_;
    const int data_loads = tile_.schedule == Schedule::depthwise ? pixels * vectors : pixels;
    const double loads = data_loads * data_cycles_ + vectors * weight_cycles_;
    return std::max({arithmetic, loads, latency_}) + 0.2 * std::min(arithmetic, loads) + 0.2;
  }

  double staging_cycles(int pixels) const {
    if (!tile_.staging) return 0;
    const int64_t copies = ceil_div(tile_.staging->span(pixels), int64_t{tile_.lanes} * tile_.staging->depth);
    return static_cast<double>(tile_.staging->rows.extent * (copies + 2));
  }

  double cycles_with(int pixels, int vectors) const {
    const double loops = over_tiles(nest_.pixel.extent, pixels, [&](int p) {
      return staging_cycles(p) + over_tiles(vector_count(), vectors, [&](int v) {
               return steps_ * step_cycles(p, v) + kTileOverhead * target_.scalar_cycles;
             });
    });
    return count_of(nest_.outer) * (loops + static_cast<double>(nest_.pixel.extent) * finish_cycles_);
  }

  const Nest& nest_;
  const Target& target_;
  Tile tile_;
  double steps_;
  double data_cycles_ = 0;
  double weight_cycles_ = 0;
  double combine_cycles_ = 0;
  double latency_ = 0;
  double finish_cycles_ = 0;
};

bool runs_along_lanes(const Reduction& reduction, int lanes) {
  if (reduction.axes.empty() || !find_all(reduction.term, Op::select).empty()) return false;
  const int64_t extent = reduction.axes.back().extent;
  return extent >= lanes && (reduction.axes.size() == 1 || extent % lanes == 0);
}

std::vector<Tile> reduction_tiles(const Nest& nest, const Reduction& reduction, const Target& target) {
  const Factors factors = factors_of(nest, reduction.term);
  const Schedule schedule = uses(factors.data, nest.lane.name) ? Schedule::depthwise : Schedule::outer_product;
  std::vector<Tile> tiles{{.schedule = schedule}};
  if (fits_vectors(target, reduction.term)) {
    if (fits_vectors(target, nest.value)) tiles.push_back({.schedule = schedule, .lanes = target.lanes});
    if (runs_along_lanes(reduction, target.lanes))
      tiles.push_back({.schedule = Schedule::along_lanes, .lanes = target.lanes});
  }
  for (Tile& tile : tiles) {
    tile = Pricer(nest, reduction, target, tile).best();
    if (tile.staging && tile.dot) {
      tile.scratch = tile.staging->rows.extent * tile.staging->padded_span(tile.pixels) * size_of(tile.dot->operand);
    } else {
      tile.channels_outside = schedule == Schedule::outer_product && nest.lane.extent > nest.pixel.extent &&
                              weights_leave_cache(nest, reduction, target);
    }
  }
  return tiles;
}

}  // namespace

Tile choose_tile(const Nest& nest, const Target& target) {
  std::vector<Tile> tiles;
  if (nest.reduction) {
    tiles = reduction_tiles(nest, *nest.reduction, target);
  } else {
    tiles.push_back(map_tile(nest, 1, target));
    if (fits_vectors(target, nest.value)) tiles.push_back(map_tile(nest, target.lanes, target));
  }
  Tile best = *std::ranges::min_element(tiles, {}, &Tile::cycles);
  best.cycles += target.call_cycles;
  return best;
}

}  // namespace weir
