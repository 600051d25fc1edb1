#include "weir/driver/weights_file.h"

#include <fmt/format.h>

#include "weir/graph/routine.h"
#include "weir/lower/context.h"
#include "weir/support/digest.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// A linker reaches 2 GiB, which must hold the rest of the program too.
constexpr Bytes kMostWeightsInSource = Bytes{2000} << 20;

// Constants that share their bytes count once.
void add_stored_sizes(const Graph& graph, std::map<const std::byte*, Bytes>& sizes) {
  for (const Tensor& tensor : graph.tensors) {
    if (!tensor.data) continue;
    sizes[tensor.data->bytes().data()] =
        tensor.code_bits > 0 ? tensor.data->size() * tensor.code_bits / 8 : std::ssize(tensor.data->bytes());
  }
  for (const Part& part : graph.parts) {
    if (!part.routine) continue;
    for (const Graph* subgraph : subgraphs_of(*part.routine)) add_stored_sizes(*subgraph, sizes);
  }
}

}  // namespace

void require_room_for_weights(Bytes bytes, const Options& options) {
  const Target& target = options.target;
  const bool has_short_offsets =
      target.microcontroller || (target.gpu && target.gpu->language == Gpu::Language::opencl);
  if (has_short_offsets && bytes > INT32_MAX) {
    fail("its weights take {}, and code for the target {} reaches only 2 GiB of them", size_text(bytes), target.name);
  }
  if (!options.external_weights && bytes > kMostWeightsInSource) {
    fail("its weights take {}, and the limit for those in C source is {}; --weights extern writes them to a file",
         size_text(bytes), size_text(kMostWeightsInSource));
  }
}

void require_room_for_weights(const Graph& graph, const Options& options) {
  std::map<const std::byte*, Bytes> sizes;
  add_stored_sizes(graph, sizes);
  Bytes bytes = 0;
  for (const auto& [start, size] : sizes) bytes += size;
  require_room_for_weights(bytes, options);
}

Module with_weights_file(Module module, const Options& options, Artifacts& artifacts) {
  constexpr Bytes kStampBytes = std::ssize(kWeightsMagic) + 16;
  WeightsApart apart = with_weights_apart(std::move(module), options.target.alignment, kStampBytes);
  require_room_for_weights(apart.size, options);
  uint64_t digest = 0;
  apart.weights.write([&](std::string_view piece) { digest = digest_words(piece, digest); });
  Interface& interface = artifacts.interface;
  interface.weights_stamp = fmt::format("{}{:016x}", kWeightsMagic, digest);
  interface.weights_file = artifacts.constant_bytes = apart.size;
  interface.weight_spans = std::move(apart.starts);
  artifacts.files[interface.name + ".weights"] = interface.weights_stamp + std::move(apart.weights);
  return std::move(apart.module);
}

}  // namespace weir
