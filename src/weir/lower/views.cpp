#include "weir/lower/views.h"

#include <algorithm>

#include "weir/support/error.h"

namespace weir {

Views::Views(const Graph& graph, const Plan& plan, const Target& target, Library& library)
    : graph_(graph), plan_(plan) {
  const auto add_workspace = [&](const std::string& name, Bytes size) {
    if (size > INT32_MAX) fail("the workspace would be {}, and the limit is 2 GiB", size_text(size));
    workspaces_.push_back({name, Scalar::u8, {size}});
  };
  add_workspace(plan.io == Io::shared ? kWorkspace : "plan", plan.workspace);
  for (const Bytes size : plan.other_workspaces)
    add_workspace("in_" + target.tensor_banks[workspaces_.size()].name, size);
  const auto add_arrays = [&](const std::vector<Boundary>& side, const std::string& prefix, bool read_only) {
    for (size_t i = 0; i < side.size(); ++i) {
      const std::string& name = arrays_[side[i].tensor] = prefix + std::to_string(i);
      parameters_.emplace_back(Buffer{name, side[i].port.type, {element_count(side[i].port.shape)}, read_only});
    }
  };
  if (plan.io == Io::separate) add_arrays(graph.inputs, "input", true);
  if (plan.io != Io::shared) add_arrays(graph.outputs, "output", false);
  parameters_.insert(parameters_.end(), workspaces_.begin() + 1, workspaces_.end());
  if (plan.io == Io::shared) parameters_.emplace_back(workspace());
  for (const auto& [tensor, home] : plan.homes) {
    if (home.kind != Home::Kind::scattered) continue;
    const Scalar type = std::ranges::max(home.row_offsets) <= INT16_MAX ? Scalar::i16 : Scalar::i32;
    const Array table = Array::of_integers(type, {std::ssize(home.row_offsets)}, home.row_offsets);
    tables_.emplace(tensor, Constant{library.add("rows", table), table});
  }
}

Expr Views::offset(TensorId tensor, const Expr& row) const {
  const Constant& table = tables_.at(tensor);
  return cast(Scalar::i32, load(table.data.type(), table.name, {row}));
}

Place Views::row(TensorId tensor, const Expr& row) const {
  const Home& home = plan_.homes.at(tensor);
  const Rows rows = rows_of(graph_.tensors[tensor]);
  switch (home.kind) {
    case Home::Kind::streamed: throw std::logic_error("internal error: only its read touches a streamed input");
    case Home::Kind::caller: return {arrays_.at(tensor), row * rows.elements};
    case Home::Kind::whole: return at(home.bank, row * rows.bytes + home.offset);
    case Home::Kind::ring: return at(home.bank, row % home.ring_rows * rows.bytes + home.offset);
    case Home::Kind::scattered: break;
  }
  const bool has_gaps = std::ranges::min(home.row_offsets) < 0;
  return at(home.bank, has_gaps ? max(offset(tensor, row), 0) : offset(tensor, row));
}

}  // namespace weir
