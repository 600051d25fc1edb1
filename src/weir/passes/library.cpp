#include "weir/passes/library.h"

#include <algorithm>
#include <cctype>

#include "weir/interpreter/tabulate.h"
#include "weir/support/mapped_files.h"

namespace weir {
namespace {

constexpr size_t kLongestName = 40;

size_t hash_of(const Array& array) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size()});
}

size_t hash_of(const Function& function) {
  size_t hash = 0;
  const auto mix = [&](const Expr& e) { hash = hash * 31 + e.hash(); };
  for (const Parameter& parameter : function.parameters) {
    if (const auto* buffer = std::get_if<Buffer>(&parameter)) std::ranges::for_each(buffer->shape, mix);
  }
  walk(function.body, [&](const Stmt& stmt) { for_each_expr(stmt, mix); });
  return hash;
}

}  // namespace

std::string Library::fresh_name(const std::string& name) {
  std::string result = "l" + std::to_string(names_++) + "_";
  for (const char c : name.substr(name.size() - std::min(name.size(), kLongestName))) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      result += c;
    } else if (result.back() != '_') {
      result += '_';
    }
  }
  return result;
}

std::string Library::add(const std::string& name, Function kernel) {
  const size_t hash = hash_of(kernel);
  for (auto [known, end] = kernels_by_hash_.equal_range(hash); known != end; ++known) {
    kernel.name = module_.functions[known->second].name;
    if (module_.functions[known->second] == kernel) return kernel.name;
  }
  kernels_by_hash_.emplace(hash, module_.functions.size());
  kernel.name = fresh_name(name);
  return module_.functions.emplace_back(std::move(kernel)).name;
}

// The module keeps a copy of what lies in a file, so that its digest is of the very bytes that are written later.
std::string Library::add(const std::string& name, const Array& constant) {
  const Array data = unmapped(constant);
  const size_t hash = hash_of(data);
  for (auto [known, end] = constants_by_hash_.equal_range(hash); known != end; ++known) {
    if (module_.constants[known->second].data == data) return module_.constants[known->second].name;
  }
  constants_by_hash_.emplace(hash, module_.constants.size());
  return module_.constants.emplace_back(Constant{fresh_name(name), data}).name;
}

std::string Library::add(const std::string& name, const Array& weights, size_t bank) {
  return banks_.try_emplace(add(name, weights), bank).first->first;
}

std::string Library::padding_row(const Expr& fill, int64_t elements) {
  auto row = std::ranges::find(padding_rows_, fill, &PaddingRow::fill);
  if (row == padding_rows_.end()) row = padding_rows_.insert(row, {fresh_name("padding"), fill});
  row->elements = std::max(row->elements, elements);
  return row->name;
}

Module Library::finish(Function entry) && {
  for (const auto& [name, fill, elements] : padding_rows_) {
    module_.constants.push_back({name, tabulate({{"i", elements}}, fill, {})});
  }
  module_.functions.push_back(std::move(entry));
  return std::move(module_);
}

}  // namespace weir
