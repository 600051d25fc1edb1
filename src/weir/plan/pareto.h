// Dynamic programming over a graph's parts. A plan's bytes are those of its largest cascade and its cycles are their
// sum, so the Pareto front for the first n parts follows from the fronts for fewer.
#pragma once

#include "weir/plan/search.h"

namespace weir {

using Choice = std::shared_ptr<const PricedCascade>;

class Fronts {
 public:
  explicit Fronts(size_t parts) : fronts_(parts + 1) { fronts_[0].emplace_back(); }

  // Every cascade that ends at `begin` has been offered.
  void settle(size_t begin);

  // A cascade of the parts from `begin` on, which counts as `margin` bytes larger than its price.
  void offer(size_t begin, const Choice& choice, Bytes margin = 0);

  // Smallest first, each at least `spacing` times the one before.
  std::vector<Draft> drafts(double spacing);

 private:
  // A way to run the first parts: a last cascade, after a point on the front of the parts before it.
  struct Point {
    Bytes bytes = 0;
    double cycles = 0;
    Choice last;
    size_t previous = 0;
  };

  std::vector<std::vector<Point>> fronts_;
};

}  // namespace weir
