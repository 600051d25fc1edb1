#include "weir/backend/gpu/layout/choice.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "weir/ir/kernel.h"
#include "weir/ir/linear.h"

namespace weir {
namespace {

int64_t power_of_two_from(int64_t n) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n))); }

Touch::Dimension dimension_of(const Expr& index, const std::vector<Axis>& axes, const Ranges& unrolled) {
  const Linear sum = linear(index);
  Touch::Dimension dimension{Shape(axes.size()), {sum.constant, sum.constant}};
  for (const auto& [atom, coefficient] : sum.terms) {
    for (const Expr& used : find_all(atom, Op::variable)) {
      const auto axis = std::ranges::find(axes, used.name(), &Axis::name);
      const auto inner = unrolled.find(used.name());
      if (axis != axes.end()) dimension.strides[axis - axes.begin()] += std::abs(coefficient);
      if (inner != unrolled.end()) dimension.window.max += std::abs(coefficient) * (inner->second.size() - 1);
    }
  }
  return dimension;
}

void add_touch(Work& work, const Expr& access, const std::vector<Axis>& axes, const Ranges& unrolled, bool global) {
  Touch touch{.load = access, .element = size_of(access.type()), .per_step = 1, .global = global};
  for (const Expr& index : access.args()) touch.dimensions.push_back(dimension_of(index, axes, unrolled));
  for (const auto& [name, range] : unrolled) touch.per_step *= uses(access, name) ? range.size() : 1;
  for (Touch& known : work.touches) {
    constexpr auto strides = &Touch::Dimension::strides;
    if (known.load.name() != access.name() ||
        !std::ranges::equal(known.dimensions, touch.dimensions, {}, strides, strides)) {
      continue;
    }
    known.per_step += touch.per_step;
    for (size_t i = 0; i < known.dimensions.size(); ++i) {
      known.dimensions[i].window = hull(known.dimensions[i].window, touch.dimensions[i].window);
    }
    return;
  }
  work.touches.push_back(std::move(touch));
}

bool moves_along(const Touch& touch, size_t axis) {
  return std::ranges::any_of(touch.dimensions, [&](const Touch::Dimension& it) { return it.strides[axis] > 0; });
}

size_t axes_moving(const Touch& touch) {
  size_t count = 0;
  for (size_t axis = 0; axis < touch.dimensions.back().strides.size(); ++axis)
    count += moves_along(touch, axis) ? 1 : 0;
  return count;
}

// For one thread.
struct TileCost {
  double instructions = 0;
  double memory_cycles = 0;
};

// Neighbouring threads differ along `fastest`.
void add_touch_cost(TileCost& cost, const Touch& touch, const Shape& tile, size_t fastest, const Gpu& gpu) {
  double elements = 1;
  int64_t run = 1;
  bool uncoalesced = false;
  for (const Touch::Dimension& dimension : touch.dimensions) {
    int64_t span = dimension.window.size();
    int64_t distinct = span;
    for (size_t axis = 0; axis < tile.size(); ++axis) {
      span += dimension.strides[axis] * (tile[axis] - 1);
      distinct *= dimension.strides[axis] > 0 ? tile[axis] : 1;
    }
    elements *= static_cast<double>(std::min(span, distinct));
    run = span <= distinct ? span : dimension.window.size();
    uncoalesced = uncoalesced || (&dimension != &touch.dimensions.back() && dimension.strides[fastest] > 0);
  }
  elements = std::min(elements, static_cast<double>(touch.per_step * element_count(tile)));
  // A vector must be aligned wherever the tile stands.
  int64_t vector = std::max<int64_t>(1, gpu.vector_bytes / touch.element);
  for (size_t axis = 0; axis < tile.size() && !touch.dimensions.empty(); ++axis) {
    vector = std::gcd(vector, touch.dimensions.back().strides[axis] * tile[axis]);
  }
  const double accesses = elements / static_cast<double>(run) * static_cast<double>(ceil_div(run, vector));
  cost.instructions += accesses;
  cost.memory_cycles += accesses * (uncoalesced && touch.global ? gpu.nest_costs.scatter_factor : 1) +
                        elements * static_cast<double>(touch.element) * gpu.nest_costs.cycles_per_access_byte;
}

Effort effort_of(const Shape& tile, int64_t threads, int64_t repeats, size_t fastest, const Work& work,
                 const Gpu& gpu) {
  TileCost cost{gpu.nest_costs.round_instructions + work.operations * static_cast<double>(element_count(tile))};
  for (const Touch& touch : work.touches) add_touch_cost(cost, touch, tile, fastest, gpu);
  const double issuing = cost.instructions * kWarp / gpu.lanes_per_cycle;
  const double per_warp =
      std::max(issuing, cost.memory_cycles) + gpu.nest_costs.unhidden_share * std::min(issuing, cost.memory_cycles);
  return {per_warp * static_cast<double>(ceil_div(threads, kWarp) * repeats),
          cost.instructions * gpu.nest_costs.cycles_per_instruction *
              static_cast<double>(ceil_div(threads, gpu.threads) * repeats)};
}

Choice choose_for_map(const Shape& shape, const Work& work, const Gpu& gpu) {
  std::vector<size_t> cut;  // innermost first
  for (size_t axis = shape.size(); axis-- > 0 && cut.size() < gpu.nests.tiled_axes;) {
    if (shape[axis] > 1) cut.push_back(axis);
  }
  const size_t last = cut.empty() ? shape.size() - 1 : cut.front();
  const int64_t points = element_count(shape);
  Shape tile(shape.size(), 1);
  Shape best = tile;
  Effort least = effort_of(tile, points, 1, last, work, gpu);
  const std::function<void(size_t, int64_t)> search = [&](size_t depth, int64_t size) {
    if (depth == cut.size()) {
      const Effort effort = effort_of(tile, points / size, 1, last, work, gpu);
      const double weight = gpu.nest_costs.busy_weight;
      if (weight * effort.busy + effort.serial >= weight * least.busy + least.serial) return;
      least = effort;
      best = tile;
      return;
    }
    const size_t axis = cut[depth];
    const int64_t whole = depth == 0 ? vector_along(axis, shape[axis], work, gpu) : shape[axis];
    for (tile[axis] = std::min(whole, gpu.nests.register_tile / size); tile[axis] >= 1; --tile[axis]) {
      if (whole % tile[axis] == 0) search(depth + 1, size * tile[axis]);
    }
  };
  search(0, 1);
  Shape blocks = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) blocks[axis] /= best[axis];
  return {compose(one_per_thread(blocks), in_one_thread(best)), least};
}

// The axis along which most of the touched bytes are neighbours.
size_t contiguous_axis(const Shape& shape, const Work& work) {
  std::vector<double> votes(shape.size());
  for (const Touch& touch : work.touches) {
    if (touch.dimensions.empty()) continue;
    double size = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      size *= moves_along(touch, axis) ? static_cast<double>(shape[axis]) : 1;
    }
    for (size_t axis = 0; axis < shape.size(); ++axis)
      votes[axis] += touch.dimensions.back().strides[axis] == 1 ? size : 0;
  }
  return votes.rend() - std::max_element(votes.rbegin(), votes.rend()) - 1;
}

// Threads go first along the contiguous axis, then to different results, and last along the rest of the reduction.
Choice choose_for_reduction(const Shape& shape, size_t parallel, const Work& work, const Gpu& gpu) {
  const size_t fastest = contiguous_axis(shape, work);
  std::vector<size_t> order{fastest};
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = (parallel + shape.size() - 1 - i) % shape.size();
    if (axis != fastest) order.push_back(axis);
  }
  Shape tile(shape.size(), 1);
  tile[fastest] = vector_along(fastest, shape[fastest], work, gpu);
  const int64_t results = element_count({shape.begin(), shape.begin() + static_cast<ptrdiff_t>(parallel)});

  Fragment fragment = in_one_thread(tile);
  for (const size_t axis : order) {
    int64_t room = gpu.threads / threads_in(fragment);
    if (axis == fastest && axis >= parallel) room = std::max(kWarp, room / power_of_two_from(results));
    Shape threads(shape.size(), 1);
    threads[axis] = std::min(room, power_of_two_from(shape[axis] / tile[axis]));
    fragment = compose(one_per_thread(threads), fragment);
  }
  Shape repeats = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) repeats[axis] = ceil_div(shape[axis], fragment.shape[axis]);
  Effort effort = effort_of(tile, threads_in(fragment), element_count(repeats), fastest, work, gpu);
  const GpuNestCosts& costs = gpu.nest_costs;
  effort.serial += costs.combine_cycles;
  effort.busy += costs.combine_cycles * static_cast<double>(threads_in(fragment)) / gpu.lanes_per_cycle /
                 costs.cycles_per_instruction / costs.combines_at_once;
  return {cropped(compose(in_one_thread(repeats), fragment), shape), effort};
}

}  // namespace

void add_work(Work& work, const Expr& e, const std::vector<Axis>& axes, const Ranges& unrolled, const Gpu& gpu,
              const std::function<Memory(const std::string&)>& memory_of) {
  double copies = 1;
  for (const auto& [name, range] : unrolled) copies *= static_cast<double>(range.size());
  for (const Expr& access : find_all(e, Op::load)) {
    const Memory memory = memory_of ? memory_of(access.name()) : Memory::global;
    if (memory != Memory::registers) add_touch(work, access, axes, unrolled, memory == Memory::global);
  }
  weir::visit(e, [&](const Expr& node) {
    if (!node.reads_data() || node.op() == Op::load || node.op() == Op::total) return;
    if (node.op() == Op::select && !node.arg(0).reads_data()) return;  // A guard predicates its load.
    const bool slow = node.op() == Op::div || (node.op() >= Op::sqrt && node.op() < Op::fma);
    work.operations += copies * (slow ? gpu.nest_costs.slow_operation : 1);
  });
}

int64_t rounds_of(const Fragment& fragment, const Gpu& gpu) { return ceil_div(threads_in(fragment), gpu.threads); }

Bytes register_bytes(const Fragment& fragment, Scalar type, const Gpu& gpu) {
  return rounds_of(fragment, gpu) * slots_in(fragment) * std::max(size_of(type), size_of(Scalar::f32));
}

int64_t aligned_row(int64_t elements, Scalar type, const Gpu& gpu) {
  return round_up(elements,
                  std::min(power_of_two_from(elements), std::max<int64_t>(1, gpu.vector_bytes / size_of(type))));
}

Fragment results_of(const Fragment& fragment, size_t parallel) {
  AxisMap kept(parallel);
  std::iota(kept.begin(), kept.end(), size_t{0});
  return projected(fragment, kept);
}

Exchange exchange_for(const Fragment& fragment, size_t parallel, const Gpu& gpu) {
  uint32_t bits = 0;
  for (const Digit& digit : fragment.thread) {
    bits = bits * digit.extent + (digit.axis && *digit.axis >= parallel ? digit.extent - 1 : 0);
  }
  Exchange exchange{gpu.shuffles ? bits % static_cast<uint32_t>(kWarp) : 0};
  int64_t writers = threads_in(fragment) >> std::popcount(exchange.shuffled);
  for (bits -= exchange.shuffled; bits != 0;) {
    uint32_t later = bits;
    for (int taken = 0; taken < gpu.nests.bits_per_trip; ++taken) later &= later - 1;
    exchange.stored.push_back(std::exchange(bits, later) - later);
    exchange.elements += writers * slots_in(results_of(fragment, parallel));
    writers >>= gpu.nests.bits_per_trip;
  }
  return exchange;
}

int64_t vector_along(size_t axis, int64_t extent, const Work& work, const Gpu& gpu) {
  std::pair<size_t, Bytes> widest{0, work.usual_element};
  for (const Touch& touch : work.touches) {
    const bool along = !touch.dimensions.empty() && touch.dimensions.back().strides[axis] > 0;
    if (along) widest = std::max(widest, {axes_moving(touch), touch.element});
  }
  return std::gcd(extent, std::max<int64_t>(1, gpu.vector_bytes / widest.second));
}

Choice choose_fragment(const Shape& shape, size_t parallel, const Work& work, const Gpu& gpu) {
  if (shape.empty())
    return {{}, {1, (gpu.nest_costs.round_instructions + work.operations) * gpu.nest_costs.cycles_per_instruction}};
  return parallel == shape.size() ? choose_for_map(shape, work, gpu) : choose_for_reduction(shape, parallel, work, gpu);
}

}  // namespace weir
