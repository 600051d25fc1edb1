#pragma once

#include <unordered_map>

#include "weir/ir/module.h"

namespace weir {

// Names each value where it is first needed, once.
class Lets {
 public:
  Lets(Block& block, int& counter) : block_(block), counter_(counter) {}

  Expr operator()(const std::string& prefix, const Expr& value) {
    if (value.op() == Op::constant) return value;
    const auto [entry, fresh] = names_.try_emplace(value);
    if (fresh) {
      entry->second = variable(prefix + std::to_string(counter_++), value.type());
      block_.emplace_back(Let{entry->second.name(), value});
    }
    return entry->second;
  }

 private:
  Block& block_;
  int& counter_;
  std::unordered_map<Expr, Expr, ExprHash> names_;
};

}  // namespace weir
