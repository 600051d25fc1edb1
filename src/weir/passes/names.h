// Keeps the rule that no name hides another, for passes that copy, move and add declarations.
#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "weir/ir/module.h"

namespace weir {

// Gives names that are not in use yet. The module must outlive it.
class FreshNames {
 public:
  // For what the function declares: names that neither it nor the constants have.
  FreshNames(const Module& module, const Function& function);

  // For new functions: names that neither the others nor the constants have.
  explicit FreshNames(const Module& module);

  // The stem itself if it is free, or else stem_1, stem_2, ...
  std::string like(const std::string& stem);

 private:
  const Module& module_;
  std::unordered_map<std::string, int> taken_;  // each with the last suffix that was tried for it
  std::set<std::string> stems_;                 // Only constants that start with one of these are in `taken_`.
};

// The variable or buffer that the statement declares, if any.
const std::string* declared_name(const Stmt& stmt);

// Passes the variable, or the whole buffer, that has the parameter's own name.
Argument argument_for(const Parameter& parameter);

// Renames each declaration that hides another, taking a use to mean the innermost one. So a pass may splice blocks
// into their parents freely, and call this at its end.
void rename_hiding(const Module& module, Function& function);

// Afterwards no two declarations in the function have the same name, even in different blocks.
void rename_repeated(const Module& module, Function& function);

// Gives fresh names to all of the function's parameters, variables and buffers that have this one.
void vacate(const std::string& name, const Module& module, Function& function);

}  // namespace weir
