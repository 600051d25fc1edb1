#include "weir/plan/peeling.h"

#include <algorithm>

namespace weir {
namespace {

class Peeler {
 public:
  explicit Peeler(const Graph& graph) : rolled_(graph), graph_(graph) { graph_.parts.clear(); }

  Draft run(const Draft& draft) && {
    for (auto first = draft.cascades.begin(); first != draft.cascades.end();) {
      const StripeLoop* loop = outer_loop(first->cascade);
      const auto end = std::find_if(first, draft.cascades.end(),
                                    [&](const PricedCascade& it) { return outer_loop(it.cascade) != loop; });
      for (size_t peel = 0; peel < (loop != nullptr ? loop->peels.size() : 1); ++peel) {
        const double share = loop != nullptr ? open_peel(*loop, loop->peels[peel]) : 1;
        for (auto priced = first; priced != end; ++priced) add(*priced, share, peel == 0);
      }
      first = end;
    }
    return {form_of(std::move(graph_), draft.form.name), std::move(cascades_), draft.cycles};
  }

 private:
  struct Piece {
    Tensor tensor;
    size_t axis = 0;
    int64_t offset = 0;
  };

  TensorId own(TensorId tensor) const { return renamed_.contains(tensor) ? renamed_.at(tensor) : tensor; }

  // Makes the peel's loop and its tensors, and returns its share of the stripes.
  double open_peel(const StripeLoop& loop, Peel peel) {
    for (size_t position = loop.begin; position + 1 < loop.end; ++position) {
      const Tensor tensor = stored_in(rolled_, loop, peel, rolled_.parts[position].output);
      auto box = peel.boxes.extract(tensor.id);
      peel.boxes[renamed_[tensor.id] = add_tensor(graph_, tensor).id] = std::move(box.mapped());
    }
    if (loop.joined) {
      const Part& last = rolled_.parts[loop.end - 1];
      const std::vector<Axis> axes = output_axes(rolled_, last);
      const auto axis = static_cast<size_t>(std::ranges::find(axes, loop.axis) - axes.begin());
      const Tensor piece = add_tensor(graph_, stored_in(rolled_, loop, peel, last.output));
      renamed_[last.output] = piece.id;
      pieces_[last.output].push_back({piece, axis, peel.offset});
    }
    const double share = static_cast<double>(peel.stripes.size()) / static_cast<double>(loop.count());
    open(loop)->peels = {std::move(peel)};
    return share;
  }

  // A copy of the loop, for the parts that come next.
  StripeLoop* open(const StripeLoop& loop) {
    loop_ = std::make_shared<StripeLoop>(loop);
    loop_->begin = graph_.parts.size();
    loop_->end = loop_->begin + loop.end - loop.begin;
    return loop_.get();
  }

  Stage joining(const Stage& copy, const std::vector<Piece>& pieces) const {
    Part part = copy.part;
    std::optional<Expr> value;
    for (const auto& [tensor, axis, offset] : pieces) {
      Index index = copy.part.value.args();
      const Expr before = less(index[axis], offset);
      index[axis] = index[axis] - offset;
      value = value ? select(before, *value, tensor(index)) : tensor(index);
    }
    part.value = value.value_or(0);
    part = transform(graph_, part, std::identity());
    return (copy.axis.empty() ? std::nullopt : striped_stage(graph_, part)).value_or(whole_stage(graph_, part));
  }

  Stage in_peel(Stage stage) {
    Part& part = stage.part;
    if (part.value.op() == Op::load && pieces_.contains(tensor_of(part.value)) && !part.loop)
      return joining(stage, pieces_.at(tensor_of(part.value)));
    if (!part.loop) return stage;
    if (part.loop->inner && rolled_.parts[part.loop->begin].output == part.output) open(*part.loop);
    const auto redirect = [&](Expr& formula) {
      formula = transform(
          formula, [&](const Expr& e) { return e.op() == Op::load ? graph_.tensors[own(tensor_of(e))](e.args()) : e; });
    };
    redirect(part.value);
    if (part.reduction) redirect(part.reduction->term);
    for (Source& source : stage.sources) {
      source.tensor = own(source.tensor);
      std::ranges::for_each(source.loads, redirect);
    }
    part.output = own(part.output);
    part.loop = loop_;
    return stage;
  }

  // The first peel stands for all in the count of recomputed work.
  void add(PricedCascade priced, double share, bool first) {
    for (Slot& slot : priced.cascade.slots) {
      slot.stage = std::make_shared<const Stage>(in_peel(*slot.stage));
      graph_.parts.push_back(slot.stage->part);
    }
    priced.price.cycles *= share;
    if (!first) priced.price.recomputed_macs = 0;
    for (Usage& usage : priced.usage) {
      Traffic traffic{.scratch = share * usage.traffic.scratch, .weights = share * usage.traffic.weights};
      for (const auto& [tensor, bytes] : usage.traffic.tensors) traffic.tensors[own(tensor)] = share * bytes;
      usage = {share * usage.cycles, usage.scratch, traffic};
    }
    cascades_.push_back(std::move(priced));
  }

  const Graph& rolled_;
  Graph graph_;
  std::vector<PricedCascade> cascades_;
  std::shared_ptr<StripeLoop> loop_;               // around the parts at hand
  std::map<TensorId, TensorId> renamed_;           // to those of the peel at hand
  std::map<TensorId, std::vector<Piece>> pieces_;  // by the tensor that they make up
};

}  // namespace

Draft peeled(const Draft& draft) {
  const auto is_looped = [](const PricedCascade& priced) { return outer_loop(priced.cascade) != nullptr; };
  return std::ranges::any_of(draft.cascades, is_looped) ? Peeler(draft.graph()).run(draft) : draft;
}

}  // namespace weir
