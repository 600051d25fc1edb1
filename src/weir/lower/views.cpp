#include "weir/lower/views.h"

#include <algorithm>

#include "weir/graph/state.h"
#include "weir/lower/sizes.h"
#include "weir/lower/tasks.h"
#include "weir/support/error.h"

namespace weir {

bool runs_in_place(const Plan& plan, const Part& part) {
  return plan.homes.at(part.output).kind == Home::Kind::state &&
         std::ranges::any_of(plan.graph().states, [&](const State& state) { return is_update_of(part, state); });
}

Start dense_after(const Start& start, const Tensor& tensor, size_t axis, const Expr& steps) {
  const Extents inner(tensor.extents.begin() + static_cast<ptrdiff_t>(axis) + 1, tensor.extents.end());
  return start.after(steps * inner.product(), size_of(tensor.type));
}

Views::Views(const Plan& plan, const Target& target, Library& library)
    : graph_(plan.graph()), plan_(plan), library_(library) {
  const auto bytes = [](const std::string& name, Bytes size) {
    if (size > INT32_MAX) fail("the workspace would be {}, and the limit is 2 GiB", size_text(size));
    return Buffer{name, Scalar::u8, {size}};
  };
  const auto add_arrays = [&](const std::vector<Boundary>& side, const std::string& prefix, bool read_only) {
    std::vector<Start> starts;
    for (const Boundary& boundary : side) {
      const Port& port = boundary.port;
      const std::string name = prefix + std::to_string(starts.size());
      parameters_.emplace_back(Buffer{name, port.type, {element_count(port.shape)}, read_only});
      starts.push_back({{name}, size_of(port.type)});
    }
    return starts;
  };
  workspace_ = bytes(plan.io == Io::shared ? kWorkspace : "plan", plan.workspace);
  Outside outside{.workspace = {workspace_.name}};
  for (const Dim& dim : graph_.dims) parameters_.emplace_back(ScalarParameter{dim.size.name()});
  if (plan.io == Io::separate) outside.inputs = add_arrays(graph_.inputs, "input", true);
  if (plan.io != Io::shared) outside.outputs = add_arrays(graph_.outputs, "output", false);
  if (const Extents sizes = sizes_for_caller(graph_); !sizes.empty())
    parameters_.emplace_back(Buffer{kSizes, Scalar::i32, {std::ssize(sizes)}});
  const StateLayout state = state_layout(graph_, target.alignment);
  for (const Bytes offset : state.offsets) outside.states.push_back({{"state", offset}});
  if (!graph_.states.empty()) parameters_.emplace_back(bytes("state", state.size));
  bind(outside);
  for (const Bytes size : plan.other_workspaces) {
    const Buffer bank = bytes("in_" + target.tensor_banks[banks_.size()].name, size);
    parameters_.emplace_back(bank);
    banks_.push_back({bank.name});
  }
  if (plan.io == Io::shared) parameters_.emplace_back(workspace_);
}

Views::Views(const Plan& plan, const Outside& outside, Library& library)
    : graph_(plan.graph()), plan_(plan), library_(library) {
  bind(outside);
}

void Views::bind(const Outside& outside) {
  banks_.push_back(outside.workspace);
  for (size_t k = 0; k < outside.inputs.size(); ++k) outside_[graph_.inputs[k].tensor] = outside.inputs[k];
  for (size_t k = 0; k < outside.outputs.size(); ++k) outside_[graph_.outputs[k].tensor] = outside.outputs[k];
  for (size_t k = 0; k < outside.states.size(); ++k) {
    const State& state = graph_.states[k];
    outside_[state.before] = outside.states[k];
    if (plan_.homes.at(state.after).kind == Home::Kind::state) outside_[state.after] = outside.states[k];
  }
  for (const auto& [tensor, home] : plan_.homes) {
    if (home.kind != Home::Kind::scattered) continue;
    const Scalar type = std::ranges::max(home.row_offsets) <= INT16_MAX ? Scalar::i16 : Scalar::i32;
    const Array table = Array::of_integers(type, {std::ssize(home.row_offsets)}, home.row_offsets);
    tables_.emplace(tensor, Constant{library_.add("rows", table), table});
  }
}

Expr Views::offset(TensorId tensor, const Expr& row) const {
  const Constant& table = tables_.at(tensor);
  return cast(Scalar::i32, load(table.data.type(), table.name, {row}));
}

Start Views::start(TensorId tensor, const Expr& first_row) const {
  if (const std::optional<Array>& data = graph_.tensors[tensor].data) {
    return {{library_.add("operand", data->reshaped({data->size()}))}, size_of(data->type())};
  }
  return {row(tensor, first_row), outside_.contains(tensor) ? outside_.at(tensor).unit : 1};
}

Place Views::row(TensorId tensor, const Expr& row) const {
  const Home& home = plan_.homes.at(tensor);
  const Rows rows = rows_of(graph_.tensors[tensor]);
  switch (home.kind) {
    case Home::Kind::streamed: throw std::logic_error("internal error: only its read touches a streamed input");
    case Home::Kind::caller:
    case Home::Kind::state: {
      const Tensor& own = graph_.tensors[tensor];
      return own.dense && own.row_axis ? dense_after(outside_.at(tensor), own, *own.row_axis, row).place
                                       : outside_.at(tensor).after(row, rows.bytes).place;
    }
    case Home::Kind::whole: return at(home.bank, row * rows.bytes + home.offset);
    case Home::Kind::ring: {
      const Expr copy = home.per_task ? variable(kTask) * plan_.task_bytes : 0;
      return at(home.bank, row % home.ring_rows * rows.bytes + copy + home.offset);
    }
    case Home::Kind::scattered: break;
  }
  const bool has_gaps = std::ranges::min(home.row_offsets) < 0;
  return at(home.bank, has_gaps ? max(offset(tensor, row), 0) : offset(tensor, row));
}

}  // namespace weir
