#include "weir/run/execute.h"

#include <cmath>

#include "weir/run/emulate.h"
#include "weir/run/native.h"
#include "weir/support/error.h"
#include "weir/support/files.h"

namespace weir {
namespace {

// What the harness loads, end to end.
std::string bytes_to_load(const Artifacts& artifacts, const std::vector<Array>& inputs) {
  std::string bytes;
  for (const Array& input : inputs) bytes += as_text(input.bytes());
  if (artifacts.interface.weights_file) bytes += artifacts.files.at(artifacts.interface.name + ".weights");
  return bytes;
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

std::vector<Array> random_inputs(const Interface& interface) {
  uint32_t state = 2654435761;
  std::vector<Array> arrays;
  for (const Port& port : interface.inputs) {
    std::vector<std::byte> bytes(bytes_of(port));
    for (size_t at = 0; at < bytes.size(); at += size_of(port.type)) {
      store_value(port.type, value_from(advance(state), port.type), &bytes[at]);
    }
    arrays.emplace_back(port.type, port.shape, std::move(bytes));
  }
  return arrays;
}

}  // namespace

std::vector<Array> execute(const Artifacts& artifacts, const Target& target, const std::vector<Array>& inputs,
                           const Progress& progress) {
  progress(Activity::building);
  const auto run = board_for(target) == nullptr ? run_natively : run_emulated;
  const std::vector<std::byte> results = run(artifacts, target, bytes_to_load(artifacts, inputs), progress);
  std::vector<Array> outputs;
  auto next = results.begin();
  for (const Port& port : artifacts.interface.outputs) {
    ensure(results.end() - next >= bytes_of(port), "the harness writes every output");
    outputs.emplace_back(port.type, port.shape, std::vector(next, next + bytes_of(port)));
    next += bytes_of(port);
  }
  return outputs;
}

Measurement measure(const Artifacts& artifacts, const Target& target, const Progress& progress) {
  progress(Activity::building);
  const std::string inputs = bytes_to_load(artifacts, random_inputs(artifacts.interface));
  if (board_for(target) == nullptr) return Timing{median_seconds(artifacts, target, inputs, progress)};
  return count_emulated(artifacts, target, inputs, progress);
}

}  // namespace weir
