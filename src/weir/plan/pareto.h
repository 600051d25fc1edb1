// Dynamic programming over a graph's parts. A plan's bytes are those of its largest cascade and its cycles are their
// sum, so the Pareto front for the first n parts follows from the fronts for fewer.
#pragma once

#include "weir/plan/candidates.h"

namespace weir {

class Fronts {
 public:
  Fronts(Form form, const FrontPolicy& policy);

  // As an Offer. The cascade counts as `margin` bytes larger than its price.
  void offer(size_t begin, const Candidate& candidate, Bytes margin = 0);

  // Smallest first, each at least `spacing` times the one before.
  std::vector<Draft> drafts(double spacing);

 private:
  // A way to run the first parts: a last cascade, after a point on the front of the parts before it.
  struct Point {
    Bytes bytes = 0;
    double cycles = 0;
    Candidate last;
    size_t previous = 0;
  };

  const std::vector<Point>& settled(size_t parts);

  Form form_;
  FrontPolicy policy_;
  std::vector<std::vector<Point>> fronts_;
  size_t settled_ = 0;  // The fronts before this one have lost their dominated points.
};

}  // namespace weir
