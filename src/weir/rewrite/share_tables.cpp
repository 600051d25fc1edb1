#include <algorithm>
#include <cstring>

#include "weir/rewrite/formula.h"
#include "weir/rewrite/rewrite.h"
#include "weir/support/mapped_files.h"

namespace weir {
namespace {

// A smaller table is cheap to store twice, and packed weights are a little faster.
constexpr Bytes kLeastSharedTable = 1 << 20;

// The large constants that some part indexes by data.
std::vector<TensorId> tables_of(const Graph& graph) {
  std::vector<TensorId> tables;
  for (const Part& part : graph.parts) {
    for (const Expr& read : loads_of(part)) {
      const Tensor& tensor = graph.tensors[tensor_of(read)];
      if (tensor.data && bytes_of(tensor) >= kLeastSharedTable && std::ranges::any_of(read.args(), &Expr::reads_data) &&
          std::ranges::count(tables, tensor.id) == 0)
        tables.push_back(tensor.id);
    }
  }
  return tables;
}

bool is_transpose_of(const Array& matrix, const Array& table) {
  const Shape& shape = table.shape();
  if (shape.size() != 2 || matrix.shape() != Shape{shape[1], shape[0]}) return false;
  const int64_t rows = shape[0];
  const int64_t columns = shape[1];
  const Bytes size = size_of(table.type());
  const std::byte* across = matrix.bytes().data();
  const std::byte* next = table.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column, next += size) {
      if (std::memcmp(next, across + (column * rows + row) * size, size) != 0) return false;
    }
  }
  return true;
}

// The same element as `read`, if the table holds what that constant does.
std::optional<Expr> read_from_table(const Graph& graph, const Expr& read, const Tensor& table) {
  const Tensor& weights = graph.tensors[tensor_of(read)];
  if (!weights.data || !table.data || weights.type != table.type) return std::nullopt;
  const bool is_same = weights.data == table.data;
  if (!is_same && !is_transpose_of(*weights.data, *table.data)) return std::nullopt;
  release_pages(*weights.data);
  return table(is_same ? read.args() : Index{read.arg(1), read.arg(0)});
}

}  // namespace

Graph share_tables(Graph graph) {
  for (const TensorId table : tables_of(graph)) {
    for (Part& part : graph.parts) {
      const std::optional<Weighted> factors = as_weighted(graph, part);
      if (!part.reduction || !factors) continue;
      for (const Expr& read : find_all(factors->weight, Op::load)) {
        const std::optional<Expr> shared = read_from_table(graph, read, graph.tensors[table]);
        if (!shared) continue;
        part.reduction->term = replace(part.reduction->term, read, *shared);
        graph.tensors[table].pinned = true;
      }
    }
  }
  return graph;
}

}  // namespace weir
