// The plans that a model can have, and the choice among them. A budget is always checked against a real placement,
// but only those plans are placed whose lower bound leaves them a chance.
//
// Stripes of columns and channels cost flash, and time to search for. So they count as slower than the balanced plan,
// and are looked for only when a smaller one is wanted, or nothing else fits the target's banks. The same goes for the
// model's own graph, where a faster one stands in for it.
#pragma once

#include <functional>
#include <list>

#include "weir/plan/plan.h"
#include "weir/rewrite/stripes.h"

namespace weir {

// The ways in which a front may cut a model's tensors.
enum class Cuts { rows, all };

class Front {
 public:
  Front(const Graph& graph, const std::vector<Draft>& drafts, const Target& target, Io io, Cuts cuts = Cuts::rows);
  Front(StripedGraph model, const std::vector<Draft>& drafts, const Target& target, Io io, Cuts cuts = Cuts::rows);

  using Search = std::function<std::vector<Draft>(const Graph&)>;
  Front(const Graph& graph, Graph faster, Search search, const Target& target, Io io, Cuts cuts);

  // The model's, without stripes.
  const Graph& graph() const { return model_->graph; }

  const Plan& smallest();

  // The smallest of those within 2% of the fastest.
  const Plan& balanced();

  // Null if none fits.
  const Plan* fastest_within(Bytes ram);

  // Each is faster and larger than the one before, and is what `fastest_within` gives for its RAM.
  std::vector<const Plan*> all();

 private:
  struct Candidate {
    std::shared_ptr<const StripedGraph> source;
    UnplacedPlan layout;
    double cycles = 0;
    std::optional<Plan> placed;

    const Plan& plan();
  };

  void add(const std::shared_ptr<const StripedGraph>& source, const std::vector<Draft>& drafts);
  void start(const std::shared_ptr<const StripedGraph>& source, const std::vector<Draft>& drafts);
  void add_smaller();
  const Plan* first_within(Bytes ram, double cycles);
  const Plan& smallest_within(double cycles);

  std::shared_ptr<const StripedGraph> model_;
  Target target_;
  Io io_;
  Search pending_search_;  // of the model's own graph
  bool stripes_pending_;
  Bytes ceiling_ = INT64_MAX;        // More stripes are worth their clones only for a workspace below this.
  std::list<Candidate> candidates_;  // fastest first
  Bytes least_shortfall_ = INT64_MAX;
  double balanced_cycles_ = 0;
};

}  // namespace weir
