#include "weir/plan/compression.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "weir/graph/routine.h"
#include "weir/target/planning.h"

namespace weir {
namespace {

constexpr size_t kMostValues = 256;

Bytes coded_bytes(const Tensor& tensor, int bits) { return ceil_div(element_count(tensor.shape) * bits, 8); }

// A factor that is a function of one element of one constant has no more distinct values than that constant.
std::optional<TensorId> weight_of(const Graph& graph, const Part& part) {
  if (!part.reduction || part.reduction->term.op() != Op::mul) return std::nullopt;
  const std::vector<Expr>& factors = part.reduction->term.args();
  for (const Expr& factor : factors) {
    const std::vector<Expr> loads = find_all(factor, Op::load);
    if (loads.size() != 1 || !is_constant(graph, factor) || is_constant(graph, part.reduction->term)) continue;
    const Expr of_element = replace(factor, loads[0], integer(loads[0].type(), 0));
    if (find_all(of_element, Op::variable).empty()) return tensor_of(loads[0]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Palette> palette_of(const Array& array, size_t most) {
  const Bytes width = size_of(array.type());
  std::unordered_map<std::string_view, int32_t> known;
  std::vector<std::byte> values;
  std::vector<int32_t> codes;
  for (int64_t i = 0; i < array.size(); ++i) {
    const std::span<const std::byte> element = array.bytes().subspan(i * width, width);
    const std::string_view key(reinterpret_cast<const char*>(element.data()), element.size());
    const auto [entry, fresh] = known.try_emplace(key, static_cast<int32_t>(known.size()));
    if (known.size() > most) return std::nullopt;
    if (fresh) values.insert(values.end(), element.begin(), element.end());
    codes.push_back(entry->second);
  }
  const auto bits = static_cast<int>(std::bit_width(std::max<size_t>(known.size(), 2) - 1));
  return Palette{Array(array.type(), {std::ssize(known)}, std::move(values)), std::move(codes), bits};
}

Graph with_compressed_weights(Graph graph) {
  graph = transform_subgraphs(std::move(graph), with_compressed_weights);
  for (const Part& part : graph.parts) {
    const std::optional<TensorId> weight = weight_of(graph, part);
    if (!weight || graph.tensors[*weight].pinned) continue;
    Tensor& tensor = graph.tensors[*weight];
    const std::optional<Palette> palette = tensor.data ? palette_of(*tensor.data, kMostValues) : std::nullopt;
    if (!palette) continue;
    const Bytes saving = bytes_of(tensor) - coded_bytes(tensor, palette->bits) - std::ssize(palette->values.bytes());
    if (saving >= std::max(kLeastBytesSaved, bytes_of(tensor) / kLeastShareSaved)) tensor.code_bits = palette->bits;
  }
  return graph;
}

int code_bits_of(const Graph& graph, const Part& part) {
  const std::optional<TensorId> weight = weight_of(graph, part);
  return weight ? graph.tensors[*weight].code_bits : 0;
}

Bytes stored_bytes(const Graph& graph, const Part& part) {
  Bytes bytes = 0;
  for (const Expr& load : loads_of(part)) {
    if (!is_constant(graph, load)) continue;
    const Tensor& tensor = graph.tensors[tensor_of(load)];
    bytes += tensor.code_bits > 0 ? coded_bytes(tensor, tensor.code_bits) : bytes_of(tensor);
  }
  return bytes;
}

}  // namespace weir
