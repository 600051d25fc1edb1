#include "weir/import/tflite/variables.h"

#include <algorithm>

#include "weir/import/tflite/model.h"
#include "weir/import/tflite/tensors.h"

namespace weir::tflite {
namespace {

std::string full_name(const schema::VarHandleOptionsT& options) {
  return options.container.empty() ? options.name : options.container + "/" + options.name;
}

// A handle that comes from another subgraph may be any variable's.
bool may_assign(const schema::ModelT& model, const schema::SubgraphT& graph, const std::string& name) {
  std::set<int32_t> others;
  for (const auto& node : graph.operators) {
    const schema::VarHandleOptionsT* handle = node->options.AsVarHandleOptions();
    if (handle != nullptr && full_name(*handle) != name) others.insert(node->outputs.begin(), node->outputs.end());
    const bool assigns = is_builtin(model, *node, schema::Builtin::ASSIGN_VARIABLE) && !node->inputs.empty();
    if (assigns && !others.contains(node->inputs[0])) return true;
  }
  return false;
}

}  // namespace

Variables::Variables(const schema::ModelT& model, int32_t entry) : model_(model), entry_(entry) {}

Tensor Variables::handle(Builder& b, const schema::VarHandleOptionsT& options) {
  const int64_t number = std::ranges::find(variables_, full_name(options), &Variable::name) - variables_.begin();
  if (number == std::ssize(variables_)) variables_.push_back({full_name(options)});
  return b.constant(Array::of_integers(Scalar::i32, {}, {number}));
}

Variables::Variable& Variables::variable_of(const Tensor& handle) {
  const bool known = handle.data && handle.type == Scalar::i32 && handle.data->size() == 1;
  const int64_t number = known ? handle.data->at(0).integer : -1;
  if (number < 0 || number >= std::ssize(variables_)) fail("which variable it means is not known at compile time");
  Variable& variable = variables_[number];
  if (!variable.value && in_control_flow) {
    fail("variable \"{}\" must have a value before the loop or branch that uses it", variable.name);
  }
  return variable;
}

Tensor Variables::read(Builder& b, const Tensor& handle, const Tensor& declared) {
  Variable& variable = variable_of(handle);
  if (!variable.value) variable.value = variable.state = b.state(variable.name, zeros_for(declared));
  return *variable.value;
}

void Variables::assign(const Tensor& handle, const Tensor& value) {
  Variable& variable = variable_of(handle);
  if (variable.state && (variable.state->type != value.type || variable.state->extents != value.extents)) {
    fail("variable \"{}\" is {} of shape {}, and cannot become {} of shape {}", variable.name,
         numpy_name(variable.state->type), variable.state->extents.text(), numpy_name(value.type),
         value.extents.text());
  }
  variable.value = value;
}

void Variables::initialize(Builder& b, const std::function<void()>& assign_all) {
  if (std::ranges::any_of(variables_, [](const Variable& variable) { return variable.value.has_value(); })) {
    fail("it must come before any other use of a variable");
  }
  assign_all();
  for (const size_t number : assigned_in({entry_})) {
    Variable& variable = variables_[number];
    if (!variable.value || !variable.value->data) fail("the first value of \"{}\" is no constant", variable.name);
    const Array& first = *variable.value->data;
    const Scalar type = variable.value->type;  // Halves that have been widened keep their narrow data.
    variable.value = variable.state =
        b.state(variable.name, first.type() == type ? first : Array::of_reals(type, first.shape(), first.reals()));
  }
}

std::vector<size_t> Variables::assigned_in(const std::vector<int32_t>& subgraphs) const {
  const std::set<int32_t> reached = reached_from(model_, subgraphs, false);
  std::vector<size_t> numbers;
  for (size_t k = 0; k < variables_.size(); ++k) {
    const auto assigns = [&](int32_t index) {
      return may_assign(model_, subgraph_at(model_, index), variables_[k].name);
    };
    if (variables_[k].value && std::ranges::any_of(reached, assigns)) numbers.push_back(k);
  }
  return numbers;
}

Tensors Variables::values_of(const std::vector<size_t>& numbers) const {
  Tensors values;
  for (const size_t number : numbers) {
    values.push_back(variables_[number].value.value_or(Tensor()));
    values.back().quantization.reset();  // Each read declares its own.
  }
  return values;
}

void Variables::set_values(const std::vector<size_t>& numbers, std::span<const Tensor> values) {
  for (size_t k = 0; k < numbers.size(); ++k) variables_[numbers[k]].value = values[k];
}

void Variables::update_states(Builder& b) const {
  for (const Variable& variable : variables_) {
    if (variable.state && variable.value) b.update(*variable.state, *variable.value);
  }
}

}  // namespace weir::tflite
