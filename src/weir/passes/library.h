// The kernels and constants of a module, each of them once.
#pragma once

#include <map>

#include "weir/ir/module.h"

namespace weir {

// For each constant that holds weights, by name: the position of its planned bank among the target's.
using BanksOfWeights = std::map<std::string, size_t>;

class Library {
 public:
  // These return the name to use: that of an equal one, or else one made from `name`.
  std::string add(const std::string& name, Function kernel);
  std::string add(const std::string& name, const Array& constant);
  std::string add(const std::string& name, const Array& weights, size_t bank);

  const BanksOfWeights& banks() const { return banks_; }
  const std::vector<Constant>& constants() const { return module_.constants; }

  // A constant of at least so many elements, all `fill`.
  std::string padding_row(const Expr& fill, int64_t elements);

  // Letters and digits from `name`, behind a number that keeps it apart from every other name.
  std::string fresh_name(const std::string& name);

  Module finish(Function entry) &&;

 private:
  struct PaddingRow {
    std::string name;
    Expr fill;
    int64_t elements = 0;
  };

  Module module_;
  std::multimap<size_t, size_t> kernels_by_hash_;
  std::multimap<size_t, size_t> constants_by_hash_;
  std::vector<PaddingRow> padding_rows_;
  BanksOfWeights banks_;
  int names_ = 0;
};

}  // namespace weir
