// The names that are visible at a point of a walk over a module, and what each stands for.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "weir/support/error.h"

namespace weir {

template <typename Meaning>
class Scope {
 public:
  // Throws Error if the name would hide another.
  void declare(const std::string& name, Meaning meaning) {
    if (!meanings_.emplace(name, std::move(meaning)).second) fail("{} is already declared", name);
    order_.push_back(name);
  }

  const Meaning* find(const std::string& name) const {
    const auto found = meanings_.find(name);
    return found == meanings_.end() ? nullptr : &found->second;
  }

  // Runs `body`, and then forgets what it declared.
  template <typename Body>
  void nest(Body body) {
    const size_t outer = order_.size();
    body();
    for (; order_.size() > outer; order_.pop_back()) meanings_.erase(order_.back());
  }

 private:
  std::unordered_map<std::string, Meaning> meanings_;
  std::vector<std::string> order_;
};

}  // namespace weir
