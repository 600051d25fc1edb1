#include "weir/plan/reads.h"

#include <algorithm>

namespace weir {

Graph with_reads(Graph graph) {
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<std::vector<Part>> before(graph.parts.size() + 1);  // by the position of their first reader
  for (Boundary& input : graph.inputs) {
    const TensorId copy = input.tensor;
    if (bytes_of(graph.tensors[copy]) == 0) continue;
    const Tensor stream = add_tensor(graph, graph.tensors[copy]);
    input.tensor = stream.id;
    Part read{.layers = {"read " + input.port.name}, .output = copy};
    read.value = stream(index_of(output_axes(graph, read)));
    before[readers[copy].empty() ? graph.parts.size() : readers[copy].front()].push_back(std::move(read));
  }
  std::vector<Part> parts;
  for (size_t position = 0; position < before.size(); ++position) {
    std::ranges::move(before[position], std::back_inserter(parts));
    if (position < graph.parts.size()) parts.push_back(std::move(graph.parts[position]));
  }
  graph.parts = std::move(parts);
  return graph;
}

std::optional<size_t> input_read_by(const Graph& graph, const Part& part, Io io) {
  if (io != Io::stream || part.value.op() != Op::load) return std::nullopt;
  const auto input = std::ranges::find(graph.inputs, tensor_of(part.value), &Boundary::tensor);
  return input == graph.inputs.end() ? std::nullopt : std::optional<size_t>(input - graph.inputs.begin());
}

std::optional<Stage> striped_read(const Graph& graph, const Part& read) {
  if (rows_of(graph.tensors[read.output]).planes > 1) return std::nullopt;
  std::optional<Stage> stage = striped_stage(graph, read);
  if (stage) stage->pointwise = false;
  return stage;
}

Bytes largest_read(const Graph& graph) {
  Bytes largest = 0;
  for (const Boundary& input : graph.inputs) largest = std::max(largest, rows_of(graph.tensors[input.tensor]).bytes);
  return largest;
}

}  // namespace weir
