#include "weir/lower/views.h"

#include <algorithm>

#include "weir/support/error.h"

namespace weir {

Views::Views(const Graph& graph, const Plan& plan, Library& library) : graph_(graph), plan_(plan) {
  if (plan.workspace > INT32_MAX) fail("the workspace would be {}, and the limit is 2 GiB", size_text(plan.workspace));
  workspace_ = {plan.io == Io::shared ? kWorkspace : "plan", Scalar::u8, {plan.workspace}};
  const auto add_arrays = [&](const std::vector<Boundary>& side, const std::string& prefix, bool read_only) {
    for (size_t i = 0; i < side.size(); ++i) {
      const std::string& name = arrays_[side[i].tensor] = prefix + std::to_string(i);
      parameters_.emplace_back(Buffer{name, side[i].port.type, {element_count(side[i].port.shape)}, read_only});
    }
  };
  if (plan.io == Io::shared) {
    parameters_.emplace_back(workspace_);
  } else {
    if (plan.io == Io::separate) add_arrays(graph.inputs, "input", true);
    add_arrays(graph.outputs, "output", false);
  }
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
    case Home::Kind::whole: return {workspace_.name, row * rows.bytes + home.offset};
    case Home::Kind::ring: return {workspace_.name, row % home.ring_rows * rows.bytes + home.offset};
    case Home::Kind::scattered: break;
  }
  const bool has_gaps = std::ranges::min(home.row_offsets) < 0;
  return {workspace_.name, has_gaps ? max(offset(tensor, row), 0) : offset(tensor, row)};
}

}  // namespace weir
