#include "weir/plan/traffic.h"

#include <algorithm>

#include "weir/backend/cpu/pricing.h"

namespace weir {
namespace {

double bytes_of(Type type, double count) { return static_cast<double>(size_of(type)) * count; }

class Counter {
 public:
  Counter(const Stage& stage, const KernelPlan& kernel)
      : stage_(stage), nest_(kernel.nest), tile_(kernel.tile), fetch_(kernel.fetch) {}

  Traffic count(const Graph& graph) && {
    const double outputs = count_of(nest_.outer) * count_of({nest_.pixel, nest_.lane});
    traffic_.tensors[stage_.part.output] += bytes_of(nest_.output.type, outputs);
    traffic_.scratch += 2 * static_cast<double>(rows_of_sums(graph, stage_).bytes);
    count_loads(nest_.value, outputs);
    if (nest_.reduction) count_reduction(*nest_.reduction);
    return std::move(traffic_);
  }

 private:
  void count_loads(const Expr& e, double times) {
    for (const Expr& load : find_all(e, Op::load)) {
      const auto source = std::ranges::find(nest_.sources, load.name(), &Buffer::name);
      double& bytes = source == nest_.sources.end()
                          ? traffic_.weights
                          : traffic_.tensors[stage_.sources[source - nest_.sources.begin()].tensor];
      bytes += bytes_of(load.type(), times);
    }
  }

  void count_reduction(const Reduction& reduction) {
    const Factors factors = factors_of(nest_, reduction.term);
    const int64_t channels_served =
        uses(factors.data, nest_.lane.name) ? 1 : tile_.vectors * tile_.channels_per_vector();
    const double once = count_of(nest_.outer) * count_of({nest_.pixel}) * count_of(reduction.axes);
    const double data = once * static_cast<double>(ceil_div(nest_.lane.extent, channels_served));
    count_loads(factors.data, tile_.staging ? once : data);
    if (tile_.staging && tile_.dot) traffic_.scratch += bytes_of(tile_.dot->operand, once + data);
    if (factors.weight) count_weights(*factors.weight);
  }

  void count_weights(const Expr& weight) {
    auto passes = static_cast<double>(ceil_div(nest_.pixel.extent, tile_.pixels));
    for (const Axis& axis : nest_.outer) passes *= uses(weight, axis.name) ? 1 : static_cast<double>(axis.extent);
    const auto bytes = static_cast<double>(weights_in_call(nest_, tile_, 1) * (fetch_ ? fetch_->stripes : 1));
    if (!fetch_) {
      traffic_.weights += passes * bytes;
      return;
    }
    const double bits = 8 * bytes_of(find_all(weight, Op::load).front().type(), 1);
    traffic_.weights += fetch_->code_bits > 0 ? bytes * fetch_->code_bits / bits : bytes;
    traffic_.scratch += (passes + 1) * bytes;
  }

  const Stage& stage_;
  const Nest& nest_;
  const Tile& tile_;
  const std::optional<Fetch>& fetch_;
  Traffic traffic_;
};

}  // namespace

void Traffic::add(const Traffic& other, double times) {
  for (const auto& [tensor, bytes] : other.tensors) tensors[tensor] += times * bytes;
  scratch += times * other.scratch;
  weights += times * other.weights;
}

Traffic traffic_of(const Graph& graph, const Stage& stage, const KernelPlan& kernel) {
  return Counter(stage, kernel).count(graph);
}

double stall_per_byte(const Target& target, const Bank& bank) {
  double least = bank.cycles_per_byte();
  for (const std::vector<Bank>* banks : {&target.tensor_banks, &target.weight_banks}) {
    for (const Bank& other : *banks) least = std::min(least, other.cycles_per_byte());
  }
  return bank.cycles_per_byte() - least;
}

}  // namespace weir
