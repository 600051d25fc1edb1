#include "weir/import/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "weir/import/onnx/operators.h"
#include "weir/import/tflite/model.h"

namespace weir {
namespace {

template <typename Operator>
std::string catalog_of(std::string_view format, std::span<const OperatorTable<Operator>> tables) {
  std::string rows;
  size_t count = 0;
  for (const OperatorTable<Operator>& table : tables) {
    std::set<std::string_view> names;
    for (const Operator& row : table.rows) names.insert(row.name);
    rows += fmt::format("| {} | `{}` |\n", table.kind, fmt::join(names, "` `"));
    count += names.size();
  }
  return fmt::format("| {} | {} operators |\n|---|---|\n{}", format, count, rows);
}

}  // namespace

std::string operator_catalog() {
  return catalog_of("ONNX", onnx::operator_tables()) + "\n" + catalog_of("TFLite", tflite::operator_tables());
}

}  // namespace weir
