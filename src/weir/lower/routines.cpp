#include "weir/lower/routines.h"

#include "weir/graph/routine.h"
#include "weir/lower/copies.h"
#include "weir/lower/tasks.h"
#include "weir/schedule/routine_stage.h"

namespace weir {
namespace {

class RoutineLowering {
 public:
  RoutineLowering(const Slot& slot, const Expr& y, const Setting& setting)
      : slot_(slot),
        y_(y),
        setting_(setting),
        operands_(slot.stage->part.routine->operands),
        results_(slot.stage->part.routine->results) {}

  Block operator()(const Scan& scan) const {
    Block block;
    for (size_t k = 0; k < scan.carried; ++k) {
      const Port& port = scan.body.inputs[k].port;
      append(block, copy_elements(port.type, element_count(port.shape), start(operands_[k]).place,
                                  start(results_[k]).place, setting_.library));
    }
    if (slot_.stage->axis.empty()) {
      const std::string step = setting_.library.fresh_name("step");
      block.emplace_back(For{step, 0, scan.steps, one_step(scan, variable(step))});
      return slot_.split == Split::none ? block : one_share(std::move(block), step, setting_.tasks);
    }
    Block step{If{equal(y_, 0), std::move(block)}};
    append(step, one_step(scan, y_));
    return step;
  }

  Block operator()(const Branch& /*branch*/) const {
    const Buffer condition{setting_.library.fresh_name("condition"), Scalar::boolean, {1}, true};
    Outside outside{.workspace = setting_.scratch};
    for (const TensorId operand : std::span(operands_).subspan(1)) outside.inputs.push_back(start(operand));
    for (const TensorId result : results_) outside.outputs.push_back(start(result));
    return {View{condition, start(operands_[0]).place},
            If{load(Scalar::boolean, condition.name, {0}), subgraph(0, outside), subgraph(1, outside)}};
  }

  Block operator()(const Function& function) const {
    const std::vector<std::string>& layers = slot_.stage->part.layers;
    Call call{setting_.library.add(layers.empty() ? function.name : layers.front(), function)};
    for (const TensorId operand : operands_) call.arguments.emplace_back(start(operand).place);
    for (const TensorId result : results_) call.arguments.emplace_back(start(result).place);
    return {call};
  }

 private:
  Start start(TensorId tensor) const { return setting_.views.start(tensor); }

  Block one_step(const Scan& scan, const Expr& step) const {
    const auto slice = [&](TensorId tensor, const Boundary& boundary) {
      return rows_are_slices(setting_.graph.tensors[tensor], scan.steps)
                 ? setting_.views.start(tensor, step)
                 : start(tensor).after(step, bytes_of(boundary.port));
    };
    Outside outside{.workspace = setting_.scratch};
    for (size_t k = 0; k < scan.carried; ++k) outside.states.push_back(start(results_[k]));
    for (size_t k = scan.carried; k < operands_.size(); ++k) {
      const bool sliced = k < scan.carried + scan.sequences;
      outside.inputs.push_back(sliced ? slice(operands_[k], scan.body.inputs[k]) : start(operands_[k]));
    }
    for (size_t k = scan.carried; k < results_.size(); ++k)
      outside.outputs.push_back(slice(results_[k], scan.body.outputs[k]));
    return subgraph(0, outside);
  }

  Block subgraph(size_t position, const Outside& outside) const {
    const Plan& plan = slot_.routine->subgraphs[position];
    return setting_.lower_subgraph(plan, Views(*plan.graph, plan, outside, setting_.library));
  }

  const Slot& slot_;
  const Expr& y_;
  const Setting& setting_;
  const std::vector<TensorId>& operands_;
  const std::vector<TensorId>& results_;
};

}  // namespace

Block lower_routine(const Slot& slot, const Expr& y, const Setting& setting) {
  return std::visit(RoutineLowering(slot, y, setting), slot.stage->part.routine->kind);
}

}  // namespace weir
