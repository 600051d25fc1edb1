#include "weir/run/execute.h"

#include <cmath>
#include <utility>

#include "weir/run/emulate.h"
#include "weir/run/native.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// Smaller weights are copied into a block of exactly their size, where a sanitizer sees a read past their end.
constexpr Bytes kLeastMappedWeights = 64 << 20;

Inference inference_for(const Artifacts& artifacts, const Target& target, const DimValues& dims,
                        const std::vector<Array>& inputs) {
  const Interface& interface = artifacts.interface;
  Inference inference{dims};
  inference.maps_weights =
      !target.gpu && board_for(target) == nullptr && interface.weights_file.value_or(0) >= kLeastMappedWeights;
  for (const Array& input : inputs) inference.inputs += Contents(input);
  if (interface.weights_file && !inference.maps_weights)
    inference.inputs += artifacts.files.at(interface.name + ".weights");
  return inference;
}

// xorshift32, which takes three lines in any other firmware that wants the same inputs.
uint32_t advance(uint32_t& state) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return state;
}

// Wide integers are often indices, so they stay 0, which is in every range.
Value value_from(uint32_t bits, Scalar type) {
  if (is_float(type)) return {.real = std::ldexp(bits >> 8, -24)};
  if (size_of(type) > 2) return {0};
  return {bits >> (type == Scalar::boolean ? 31 : 32 - 8 * size_of(type))};
}

std::vector<Array> random_inputs(const Interface& interface, const DimValues& dims) {
  uint32_t state = 2654435761;
  std::vector<Array> arrays;
  for (const Port& port : interface.inputs) {
    std::vector<std::byte> bytes(dims.bytes_of(port));
    for (size_t at = 0; at < bytes.size(); at += size_of(port.type)) {
      store_value(port.type, value_from(advance(state), port.type), &bytes[at]);
    }
    arrays.emplace_back(port.type, dims.shape_of(port), std::move(bytes));
  }
  return arrays;
}

// A refusal's status does not say which requirement failed, so its message gains those that might have.
template <typename Body>
auto explaining_refusals(const Interface& interface, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    std::string message = error.what();
    if (message.find(kRefusedSize) == std::string::npos) throw;
    message = kRefusedSize;
    for (const auto& [condition, reason] : interface.requirements) {
      if (depends_on_data(condition)) message += "\n  " + reason;
    }
    throw Error(message);
  }
}

// The harness writes all the room that each output had, and then `sizes`.
std::vector<Array> outputs_in(const std::vector<std::byte>& results, const Interface& interface,
                              const DimValues& dims) {
  Bytes end = 0;
  for (const Port& port : interface.outputs) end += dims.bytes_of(port);
  const Bytes each_size = size_of(Scalar::i32);
  ensure(std::ssize(results) == end + each_size * std::ssize(sizes_from_data(interface.outputs)),
         "the harness writes every output");
  std::vector<Array> outputs;
  auto next = results.begin();
  for (const Port& port : interface.outputs) {
    Shape shape = dims.shape_of(port);
    for (size_t axis = 0; axis < port.extents.size(); ++axis) {
      if (!depends_on_data(port.extents[axis])) continue;
      const int64_t size = load_value(Scalar::i32, &results[std::exchange(end, end + each_size)]).integer;
      ensure(size >= 0 && size <= shape[axis], "a size from data is within its bounds");
      shape[axis] = size;
    }
    outputs.emplace_back(port.type, shape, std::vector(next, next + element_count(shape) * size_of(port.type)));
    next += dims.bytes_of(port);
  }
  return outputs;
}

}  // namespace

std::vector<Array> execute(const Artifacts& artifacts, const Target& target, const DimValues& dims,
                           const std::vector<Array>& inputs, const Progress& progress) {
  progress(Activity::building);
  const auto run = board_for(target) == nullptr ? run_natively : run_emulated;
  const Inference inference = inference_for(artifacts, target, dims, inputs);
  return explaining_refusals(artifacts.interface, [&] {
    return outputs_in(run(artifacts, target, inference, progress), artifacts.interface, dims);
  });
}

Measurement measure(const Artifacts& artifacts, const Target& target, const DimValues& dims, const Progress& progress) {
  progress(Activity::building);
  const Inference inference = inference_for(artifacts, target, dims, random_inputs(artifacts.interface, dims));
  return explaining_refusals(artifacts.interface, [&]() -> Measurement {
    if (board_for(target) == nullptr) return Timing{median_seconds(artifacts, target, inference, progress)};
    return count_emulated(artifacts, target, inference, progress);
  });
}

}  // namespace weir
