// A draft that a test chooses, in place of the search.
#pragma once

#include <gtest/gtest.h>

#include "weir/plan/search.h"

namespace weir {

// All parts in one cascade.
inline Draft one_cascade(const Graph& graph, const Target& target, int64_t height, bool scattered, bool recompute) {
  Cascade cascade{.height = height, .scattered = scattered};
  for (const Part& part : graph.parts) {
    const auto stage = std::make_shared<const Stage>(striped_stage(graph, part).value_or(Stage()));
    const bool expands = stage->pointwise && graph.tensors[part.output].shape.back() == 24;
    cascade.slots.push_back({.stage = stage, .recomputed = recompute && expands});
  }
  EXPECT_TRUE(set_periods(cascade));
  set_lags(cascade);
  const Liveness liveness(graph, Io::shared);
  const Price price = CostModel(graph, liveness, target).price(cascade, 0);
  return {{{cascade, price}}, price.cycles};
}

}  // namespace weir
