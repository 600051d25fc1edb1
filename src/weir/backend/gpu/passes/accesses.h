// What statements read and write. A view counts as the buffers that it may lie in.
#pragma once

#include <map>
#include <set>

#include "weir/ir/module.h"

namespace weir::gpu {

struct Accesses {
  std::set<std::string> reads;
  std::set<std::string> writes;

  bool operator==(const Accesses&) const = default;
  void add(const Accesses& more);
  bool touches(const std::string& buffer) const { return reads.contains(buffer) || writes.contains(buffer); }
};

// Whether one writes a buffer that the other touches.
bool conflict(const Accesses& a, const Accesses& b);

// What the statement itself loads, and then what it stores, as a load.
std::vector<Expr> elements_touched(const Stmt& stmt);

// The buffers that the statement views or passes on, whose layout must then stay as it is.
std::set<std::string> buffers_placed(Stmt& stmt);

// The buffers that any of these instructions has a slice of.
std::set<std::string> buffers_given_to(std::initializer_list<Primitive> primitives, const Function& kernel);

class Aliases {
 public:
  explicit Aliases(const Function& function);

  // The parameters, constants or allocations that the name may stand for.
  std::set<std::string> owners(const std::string& buffer) const;

  Accesses of_header(const Stmt& stmt) const;  // leaving out its blocks
  Accesses of(const Stmt& stmt) const;
  Accesses of(const Block& block) const;

 private:
  std::map<std::string, std::set<std::string>> viewed_;
};

// The parameters, views and allocations of a function by name, and the module's constants.
using Buffers = std::map<std::string, Buffer>;
Buffers buffers_of(const Module& module, const Function& function);

}  // namespace weir::gpu
