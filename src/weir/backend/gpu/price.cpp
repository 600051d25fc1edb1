#include "weir/backend/gpu/price.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "weir/backend/gpu/resources.h"
#include "weir/ir/kernel.h"
#include "weir/ir/linear.h"

namespace weir::gpu {
namespace {

constexpr Bytes kSector = 32;             // Global memory moves in these.
constexpr double kSectorsPerRequest = 4;  // A warp that strays needs a request for each.
constexpr double kCacheSpeedup = 2;       // over global memory, for what several workgroups read
constexpr double kCachedLatency = 0.4;    // of global memory's, for weights, which other workgroups have read
constexpr double kLoadsInFlight = 8;      // steps of a loop whose loads overlap
constexpr double kBarrierCycles = 40;
constexpr double kOverlapLoss = 0.15;  // of the two shorter times, which do not hide entirely
constexpr double kTailLoss = 0.25;     // of a wave, while the first fills the machine and the last drains it
constexpr double kLonelyLoss = 0.1;    // where no other workgroup feeds the tensor cores while one does something else
constexpr double kAsynchronousShare = 0.4;  // of a copy's work, if it passes through no register
constexpr double kPlacementSlack = 1.1;
constexpr double kMultiprocessorShare = 2;  // What one can draw from the cache, over an even share of its rate.
constexpr int64_t kMostResident = 32;

// A thread's registers, in bytes.
constexpr Bytes kMostRegisters = 1020;
constexpr Bytes kUsualRegisters = 256;      // if all of `resident_threads` are resident
constexpr Bytes kOwnRegisters = 96;         // for addresses and what is on its way
constexpr Bytes kProductRegisters = 192;    // likewise, with a product's operands
constexpr Bytes kBusySweepRegisters = 600;  // likewise, where other nests' addresses are lifted out of a sweep too
constexpr Bytes kRowRegisters = 32;         // for what it keeps of a product's rows

// Around the tensor cores.
constexpr int64_t kFewestWithProducts = 4 * kWarp;
constexpr double kBytesPerCycle = 128;   // of workgroup memory, and of the cache beside it
constexpr double kRowInstructions = 80;  // for the four lanes of a row to combine what they hold
constexpr double kGatherCycles = 3;      // for a warp to find and load one element in each lane
constexpr double kSerialGather = 2;      // times that, in one warp's own time

// For each sum. A warp stores 64 at once to eight lines, a cycle each, and half of that time is hidden.
constexpr double kScatteredStoreCycles = 1.0 / 16;

Memory memory_for(const Read& read, const Launch& launch) {
  const Piece* source = source_of(launch, read);
  return source == nullptr ? Memory::global : source->memory;
}

Work as_placed(Work work, const Piece& piece, const Launch& launch) {
  std::unordered_map<std::string_view, const Read*> reads;
  for (const Read& read : piece.analysis->reads) reads.emplace(read.load.name(), &read);
  const auto memory_of = [&](const Touch& touch) {
    if (const auto read = reads.find(touch.buffer); read != reads.end()) return memory_for(*read->second, launch);
    return touch.buffer.starts_with('t') && tensor_named(touch.buffer) == piece.tensor ? piece.memory : Memory::global;
  };
  std::erase_if(work.touches, [&](const Touch& touch) { return memory_of(touch) == Memory::registers; });
  for (Touch& touch : work.touches) touch.global = memory_of(touch) == Memory::global;
  return work;
}

Work work_of_copy(const Tensor& tensor, Memory memory) {
  const std::vector<Axis> axes = axes_for("i", tensor.shape);
  Work work;
  add_work(work, tensor(index_of(axes)), axes, {}, [](const std::string& /*buffer*/) { return Memory::global; });
  add_work(work, load(tensor.type, "copy", index_of(axes)), axes, {},
           [&](const std::string& /*buffer*/) { return memory; });
  return work;
}

// Whether a warp can load a factor from its tile as whole matrices, whose rows are each one vector.
bool loads_as_matrices(const ImplicitProduct& product, const Factor& factor, const Piece& reader, const Piece& source) {
  const Expr read = find_all(factor.element, Op::load).front();
  if (!product.steps.empty() || read.args().empty()) return false;
  if (factor.element != read && (factor.element.op() != Op::select || source.fill != factor.element.arg(2)))
    return false;
  if (stride_in(read.args().back(), product.axes.back().name) == 1) return true;
  const size_t last = factor.axes.back();
  return is_half(read.type().scalar) && stride_in(read.args().back(), "i" + std::to_string(last)) == 1 &&
         reader.box[last].extent == matrix_of(product, shape_of(reader.box))[&factor - product.factors.data()];
}

// Whether the right factor is all of a tile in workgroup memory, as warpgroups want it.
bool has_whole_tile(const ImplicitProduct& product, const Piece& reader, const Launch& launch) {
  const Factor& right = product.factors[1];
  const Piece* source = right.element.op() == Op::load ? source_of(launch, reader, right.element, true) : nullptr;
  return source != nullptr && source->memory == Memory::workgroup && right.axes.size() == 1 &&
         product.axes.size() == 1 && loads_as_matrices(product, right, reader, *source);
}

// The warps that each load all of one side.
double warps_across(const Fragment& sums, size_t side) {
  constexpr std::array<double, 2> kLanesAcross{4, 8};
  double threads = 1;
  for (const Digit& digit : sums.thread) threads *= digit.axis == side ? 1 : static_cast<double>(digit.extent);
  return threads / kLanesAcross[side];
}

int64_t times_computed(const Piece& piece, const Launch& launch) {
  return piece.phase == Phase::during ? launch.steps : 1;
}

// The steps of its reduction that it takes at a time.
Shape window_of(const Piece& piece, const std::vector<Axis>& axes, const Launch& launch) {
  Shape window = shape_of(axes);
  if (piece.accumulates) window.back() = launch.tiling.chunk;
  return window;
}

// Of global memory.
bool reads_only_weights(const Piece& piece, const Launch& launch) {
  if (piece.analysis == nullptr) return piece.serves[0]->of_weights;
  return std::ranges::all_of(piece.analysis->reads,
                             [&](const Read& it) { return it.of_weights || source_of(launch, it) != nullptr; });
}

// Beside its buffers. These are read off what ptxas reports for some kernels of each kind.
Bytes own_registers(const Launch& launch, bool multiplies) {
  if (!multiplies) return kOwnRegisters;
  const bool busy = std::ranges::any_of(launch.pieces, [](const Piece& it) {
    return it.analysis != nullptr && it.phase == Phase::during && it.memory == Memory::workgroup && !it.accumulates;
  });
  return busy ? kBusySweepRegisters : kProductRegisters;
}

}  // namespace

void Pricer::add_product(PiecePrice& price, const Piece& piece, const Launch& launch, double times) const {
  const ImplicitProduct& product = piece.analysis->product.value();
  const Shape window = window_of(piece, product.axes, launch);
  Shape shape = matrix_of(product, shape_of(piece.box));
  shape.push_back(window.back());
  const bool whole_rows =
      piece.memory == Memory::registers || std::ranges::any_of(piece.analysis->reads, [&](const Read& it) {
        return it.in_term && memory_for(it, launch) == Memory::registers;
      });
  auto [sums, effort] =
      (has_whole_tile(product, piece, launch) ? choose_for_warpgroups(shape, product.dot, !whole_rows, gpu_)
                                              : std::nullopt)
          .value_or(choose_for_product(shape, product.dot, whole_rows, gpu_));
  price.threads = std::max(price.threads, threads_in(sums));
  price.sums = register_bytes(sums, product.dot.sum, gpu_);

  const double taps = static_cast<double>(element_count(window)) / static_cast<double>(window.back());
  const double warps = static_cast<double>(threads_in(sums)) / kWarp;
  const auto depth = static_cast<double>(round_up(window.back(), product.dot.depth));
  for (size_t side = 0; side < product.factors.size(); ++side) {
    const Factor& factor = product.factors[side];
    const std::vector<Expr> loads = find_all(factor.element, Op::load);
    const Piece* source = loads.size() == 1 ? source_of(launch, piece, loads[0], true) : nullptr;
    if (source != nullptr &&
        (source->memory == Memory::registers || loads_as_matrices(product, factor, piece, *source)))
      continue;
    const double elements = static_cast<double>(shape[side]) * depth * warps_across(sums, side);
    const double cycles = source == nullptr && factor.packed
                              ? elements * static_cast<double>(size_of(factor.element.type())) / kBytesPerCycle
                              : elements / kWarp * kGatherCycles * (source == nullptr ? kSectorsPerRequest : 1);
    effort.busy +=
        source == nullptr && factor.packed ? cycles / 2 : cycles;  // A tile's loads are in the price already.
    effort.serial += cycles / warps * kSerialGather;
    if (source != nullptr) continue;
    // Many sums leave no registers for loads in flight, and too few warps to fill the gaps.
    const double steps = depth / static_cast<double>(product.dot.depth);
    const bool crowded = price.sums > kUsualRegisters;
    price.waits += times * taps * (crowded ? steps : std::ceil(steps / kLoadsInFlight));
    if (crowded) effort.busy += steps * gpu_.latency_cycles * kCachedLatency / 2;
  }
  price.effort.busy += effort.busy * taps * times;
  price.effort.serial += effort.serial * taps * times;
}

Pricer::PiecePrice Pricer::price_of(const Piece& piece, const Launch& launch) const {
  PiecePrice price;
  Shape shape = shape_of(piece.box);
  const size_t parallel = shape.size();
  const auto add = [&](const Work& work, int64_t times, int64_t steps = 1) {
    Choice choice = choose_fragment(shape, parallel, work, gpu_);
    price.effort.busy += choice.effort.busy * static_cast<double>(times * steps);
    price.effort.serial += choice.effort.serial * static_cast<double>(times * steps);
    if (piece.form != Form::product) price.threads = std::max(price.threads, threads_in(choice.fragment));
    const bool loads =
        std::ranges::count(work.touches, true, &Touch::global) > (piece.memory == Memory::global ? 1 : 0) ||
        (steps > 1 && std::ranges::any_of(work.touches, &Touch::global));
    if (loads)
      price.waits += static_cast<double>(times) *
                     std::ceil(static_cast<double>(steps * rounds_of(choice.fragment, gpu_)) / kLoadsInFlight);
    return choice.fragment;
  };
  const int64_t times = times_computed(piece, launch);
  if (piece.analysis == nullptr) {
    add(work_of_copy(graph_.tensors[piece.tensor], piece.memory), times);
    return price;
  }
  const PartAnalysis& analysis = *piece.analysis;
  const int64_t updates = piece.accumulates ? launch.steps : times;
  const auto points = static_cast<double>(element_count(shape));
  if (piece.accumulates && analysis.rescaling) price.spread += points * static_cast<double>(updates);
  if (piece.follows_product && piece.form == Form::across) {
    const auto window =
        static_cast<double>(element_count(window_of(piece, analysis.part.reduction.value().axes, launch)));
    price.sums = kRowRegisters;
    price.spread +=
        points * static_cast<double>(updates) * (window * analysis.across_work.operations + kRowInstructions);
    return price;
  }
  add(as_placed(piece.form == Form::written_out ? analysis.written_out_work : analysis.value_work, piece, launch),
      times);
  if (piece.follows_product && piece.memory == Memory::global) price.effort.busy += points * kScatteredStoreCycles;
  if (piece.form == Form::written_out) return price;
  if (piece.form == Form::product) {
    add_product(price, piece, launch, static_cast<double>(updates));
    return price;
  }
  const Reduction& reduction = analysis.part.reduction.value();
  const Scalar type = reduction.term.type().scalar;
  const Shape window = window_of(piece, reduction.axes, launch);
  if (piece.form == Form::looped) {
    const Fragment fragment =
        add(as_placed(analysis.chunk_work, piece, launch), updates, ceil_div(element_count(window), analysis.chunk));
    price.sums = register_bytes(fragment, type, gpu_);
    return price;
  }
  shape.insert(shape.end(), window.begin(), window.end());
  const Work work = as_placed(analysis.across_work, piece, launch);
  const Fragment fragment = add(work, updates);
  price.sums = 2 * register_bytes(results_of(fragment, parallel), type, gpu_);  // and the partial ones
  price.exchange = exchange_for(fragment, parallel, gpu_).elements * size_of(type);
  if (std::ranges::any_of(work.touches, &Touch::global)) {
    price.waits +=
        static_cast<double>(updates) * std::ceil(static_cast<double>(slots_in(fragment)) / kLoadsInFlight / 4);
  }
  return price;
}

const Pricer::PiecePrice& Pricer::known_price(const Piece& piece, const Launch& launch) {
  std::vector<int64_t> key = shape_of(piece.box);
  key.insert(key.begin(), {static_cast<int64_t>(piece.tensor), piece.analysis != nullptr ? 1 : 0,
                           static_cast<int64_t>(piece.memory), times_computed(piece, launch),
                           piece.accumulates ? launch.tiling.chunk : 0, piece.follows_product ? 1 : 0});
  for (size_t i = 0; piece.analysis != nullptr && i < piece.analysis->reads.size(); ++i) {
    key.push_back(static_cast<int64_t>(memory_for(piece.analysis->reads[i], launch)));
  }
  const auto [entry, fresh] = prices_.try_emplace(std::move(key));
  if (fresh) entry->second = price_of(piece, launch);
  return entry->second;
}

double Pricer::memory_cycles(const Launch& launch) const {
  const int64_t groups = element_count(shape_of(launch.grid));
  std::map<TensorId, double> touched;
  double cached = 0;  // by one workgroup
  const auto add = [&](const Piece& piece, double requests) {
    const Tensor& tensor = graph_.tensors[piece.tensor];
    auto rows = static_cast<double>(times_computed(piece, launch));
    Bytes run = size_of(tensor.type);
    bool whole = true;
    for (size_t axis = tensor.rank(); axis-- > 0;) {
      const int64_t extent = std::min(piece.box[axis].extent, tensor.shape[axis]);
      run *= whole ? extent : 1;
      rows *= whole ? 1 : static_cast<double>(extent);
      whole = whole && extent == tensor.shape[axis];
    }
    const bool aligned = piece.phase == Phase::during && run % kSector == 0;
    const double moved = rows * static_cast<double>(round_up(run, kSector) + (aligned ? 0 : kSector));
    if (!tensor.data) touched[tensor.id] += static_cast<double>(groups) * moved;
    cached += moved * requests;
  };
  for (const Piece& piece : launch.direct)
    add(piece, piece.uncoalesced && !piece.serves[0]->of_weights ? kSectorsPerRequest : 1);
  double once = 0;
  for (const Piece& piece : launch.pieces) {
    // Four lanes store two neighbouring sums each, which is less than a sector unless they stay wide.
    const Bytes together = piece.follows_product ? 8 * size_of(graph_.tensors[piece.tensor].type) : kSector;
    if (piece.analysis == nullptr || piece.memory == Memory::global)
      add(piece, static_cast<double>(ceil_div(kSector, together)));
    if (piece.analysis == nullptr) continue;
    once += static_cast<double>(piece.analysis->constant_bytes);
    if (piece.form == Form::product) continue;
    for (const PackedConstant& packed : piece.analysis->packed) {
      auto bytes = static_cast<double>(size_of(packed.element.type()) * times_computed(piece, launch));
      for (const Axis& axis : packed.axes) {
        bytes *=
            static_cast<double>(axis.name[0] == 'i' ? piece.box[std::stoul(axis.name.substr(1))].extent : axis.extent);
      }
      cached += bytes;
    }
  }
  for (const auto& [tensor, bytes] : touched)
    once += std::min(bytes, static_cast<double>(bytes_of(graph_.tensors[tensor])));
  // A few workgroups cannot draw on all of the cache's rate.
  cached *= std::max(static_cast<double>(groups), static_cast<double>(gpu_.multiprocessors) / kMultiprocessorShare);
  return (std::max(once, cached / kCacheSpeedup) + kOverlapLoss * cached / kCacheSpeedup) / gpu_.bytes_per_cycle;
}

LaunchPrice Pricer::price(const Launch& launch) {
  const bool multiplies = std::ranges::count(launch.pieces, Form::product, &Piece::form) > 0;
  const Gpu& limits = multiplies ? with_products_ : gpu_;
  std::vector<Bytes> sums(launch.pieces.size());
  Resources held = resources_of(graph_, launch, sums, gpu_.threads, gpu_);
  const Bytes own_bytes = own_registers(launch, multiplies);
  const auto excess = [&] {
    const double bytes =
        kPlacementSlack * static_cast<double>(held.workgroup - held.staged) + static_cast<double>(held.staged);
    return std::max({1.0, bytes / static_cast<double>(limits.workgroup_bytes),
                     static_cast<double>(held.registers) / static_cast<double>(limits.private_bytes),
                     static_cast<double>(held.packed + own_bytes) / kMostRegisters}) -
           1;
  };
  if (excess() > 0) return {.workgroup_bytes = held.workgroup, .excess = excess()};

  Effort effort{0, kBarrierCycles * static_cast<double>(held.barriers)};
  int64_t threads = multiplies ? kFewestWithProducts : kWarp;  // Products alone decide how many there are.
  Bytes exchange = 0;
  double spread = 0;
  double arrivals = 0;  // the cycles until the last chunk is there
  for (size_t i = 0; i < launch.pieces.size(); ++i) {
    const PiecePrice& own = known_price(launch.pieces[i], launch);
    const double waiting =
        own.waits * gpu_.latency_cycles * (reads_only_weights(launch.pieces[i], launch) ? kCachedLatency : 1);
    const bool ahead = is_pipelined(launch.pieces[i], launch);
    if (ahead) arrivals = std::max(arrivals, waiting / static_cast<double>(launch.tiling.stages - 1));
    effort.busy += own.effort.busy * (ahead ? kAsynchronousShare : 1);
    effort.serial += own.effort.serial + (ahead ? 0 : waiting);
    if (!multiplies || launch.pieces[i].form == Form::product) threads = std::clamp(own.threads, threads, gpu_.threads);
    exchange = std::max(exchange, own.exchange);
    sums[i] = own.sums;
    spread += own.spread;
  }
  effort.busy += spread / gpu_.lanes_per_cycle;
  effort.serial += spread / static_cast<double>(threads);
  if (arrivals > 0)
    effort.serial =
        gpu_.latency_cycles + std::max(effort.serial, arrivals) + kOverlapLoss * std::min(effort.serial, arrivals);
  held = resources_of(graph_, launch, sums, threads, gpu_);
  held.workgroup += 2 * exchange;
  LaunchPrice price{.workgroup_bytes = held.workgroup, .excess = excess()};

  const Bytes per_thread = std::max(kUsualRegisters, held.packed + own_bytes);
  const int64_t room = gpu_.resident_threads * kUsualRegisters / per_thread;
  const int64_t resident = std::clamp<int64_t>(
      std::min(room / threads, gpu_.resident_bytes / std::max<Bytes>(held.workgroup, 1)), 1, kMostResident);
  const int64_t each = ceil_div(element_count(shape_of(launch.grid)), gpu_.multiprocessors);
  const double memory = memory_cycles(launch);
  const bool lonely = multiplies && resident == 1 && each > 1;
  const double arithmetic = static_cast<double>(each) * effort.busy * (lonely ? 1 + kLonelyLoss : 1);
  const double latency = static_cast<double>(ceil_div(each, resident)) * effort.serial;
  const double longest = std::max({memory, arithmetic, latency});
  const double tail = kTailLoss * longest / static_cast<double>(ceil_div(each, resident));
  price.cycles = gpu_.launch_cycles + longest + tail + kOverlapLoss * (memory + arithmetic + latency - longest);
  return price;
}

}  // namespace weir::gpu
