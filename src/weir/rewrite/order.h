#pragma once

#include "weir/graph/graph.h"

namespace weir {

// Orders the parts for a low peak of whole tensors: always the part that adds the fewest live bytes next. The model's
// own order stays unless that is better, since it tends to keep a branch's parts together, as a cascade needs them.
Graph order_parts(Graph graph);

// Moves each update of state behind the other readers of its old value, so that it can run in place. One that such a
// reader depends on stays. `order_parts` ends with this.
Graph with_late_updates(Graph graph);

}  // namespace weir
