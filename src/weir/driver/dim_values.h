// The value of each dimension in one run, and the shapes that follow.
#pragma once

#include <map>

#include "weir/ir/port.h"

namespace weir {

// What becomes of the dimensions that nobody chose: their bounds, or the highest or lowest values that have an answer.
enum class Unchosen { bounds, highest, lowest };

// A cache's length is tied to other dimensions, and their bounds seldom suit one another.
template <typename States>
Unchosen unchosen_for(const States& states, Unchosen with_caches) {
  return std::ranges::all_of(states, [](const auto& state) { return state.found.empty(); }) ? Unchosen::bounds
                                                                                            : with_caches;
}

class DimValues {
 public:
  DimValues() = default;
  // Throws Error, in words for the user, for a name that is no dimension's, and for values that a run would refuse.
  DimValues(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
            const std::map<std::string, int64_t>& chosen, Unchosen others = Unchosen::bounds);

  const std::vector<int64_t>& values() const { return values_; }  // in the order of the dimensions

  // It breaks none that depends on the data.
  bool breaks(const Requirement& requirement) const;

  // An extent from data counts at its bound.
  Shape shape_of(const Extents& extents) const;
  Shape shape_of(const Port& port) const { return shape_of(extents_of(port)); }
  Bytes bytes_of(const Port& port) const { return element_count(shape_of(port)) * size_of(port.type); }

  // With the dimensions' values in place of their variables, and simplified.
  Expr applied_to(const Expr& e) const;

  // "batch = 2, length = 12"
  const std::string& text() const { return text_; }

 private:
  int64_t value_of(const Expr& of_dims) const;

  std::vector<int64_t> values_;
  Bindings bindings_;
  std::string text_;
};

}  // namespace weir
