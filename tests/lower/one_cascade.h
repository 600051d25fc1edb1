// Drafts that a test chooses, in place of the search.
#pragma once

#include <gtest/gtest.h>

#include "weir/plan/from_schedule.h"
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
  return {form_of(graph), {{cascade, price}}, price.cycles};
}

// The text is a schedule's body, in which #3 stands for the output of part 3.
inline Draft scheduled(const Graph& graph, const Target& target, std::string text, int64_t threads = 1,
                       Io io = Io::shared) {
  for (size_t part = graph.parts.size(); part-- > 0;) {
    const std::string mark = "#" + std::to_string(part);
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark))
      text.replace(at, mark.size(), "t" + std::to_string(graph.parts[part].output));
  }
  const Schedule schedule = parse_schedule("schedule plain { " + text + " }");
  return from_schedule(form_of(graph), schedule, target, io, {.threads = threads}).front();
}

}  // namespace weir
