// A plan without its offsets.
#pragma once

#include "weir/plan/cost.h"

namespace weir {

struct PricedCascade {
  Cascade cascade;
  Price price;
  std::vector<Usage> usage;  // by slot, if the target has banks
};

// One of the graphs that a back end makes of a model. They all give the model's results.
struct Form {
  std::string name;
  std::shared_ptr<const Graph> graph;
};

inline Form form_of(Graph graph, std::string name = "plain") {
  return {std::move(name), std::make_shared<const Graph>(std::move(graph))};
}

struct Draft {
  Form form;
  std::vector<PricedCascade> cascades;  // They hold the graph's parts, in its order.
  double cycles = 0;

  const Graph& graph() const { return *form.graph; }
};

}  // namespace weir
