#include "weir/import/onnx/scope.h"

#include "weir/import/onnx/operators.h"
#include "weir/import/user_kernels.h"
#include "weir/support/limits.h"

namespace weir::onnx {
namespace {

// In the order of their names.
std::vector<Array> attributes_as_arrays(const Attributes& attributes) {
  std::vector<Array> arrays;
  for (const auto& [name, value] : attributes) {
    if (const auto* number = std::get_if<int64_t>(&value)) {
      arrays.push_back(Array::of_integers(Scalar::i64, {}, {*number}));
    } else if (const auto* fraction = std::get_if<double>(&value)) {
      arrays.push_back(Array::of_reals(Scalar::f32, {}, {*fraction}));
    } else if (const auto* numbers = std::get_if<std::vector<int64_t>>(&value)) {
      arrays.push_back(Array::of_integers(Scalar::i64, {std::ssize(*numbers)}, *numbers));
    } else if (const auto* fractions = std::get_if<std::vector<double>>(&value)) {
      arrays.push_back(Array::of_reals(Scalar::f32, {std::ssize(*fractions)}, *fractions));
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      arrays.push_back(Array::of_integers(Scalar::u8, {std::ssize(*text)}, {text->begin(), text->end()}));
    } else if (const auto* array = std::get_if<Array>(&value)) {
      arrays.push_back(*array);
    } else {
      fail("the attribute \"{}\" cannot be given to a kernel, which takes numbers, a text or a tensor", name);
    }
  }
  return arrays;
}

bool has_size_from_data(const Item& item) {
  const auto* tensor = std::get_if<Tensor>(&item);
  return tensor != nullptr && std::ranges::any_of(tensor->extents, [](const Extent& extent) {
           return !extent.is_fixed() && depends_on_data(extent);
         });
}

}  // namespace

// What all of a model's scopes share.
struct Progress {
  ops::Noise& noise;
  int64_t measuring_nodes = 0;
  std::set<TensorId> unpacked;  // the initializers of 2 or 4 bits
};

// What the scopes within one function's body, or within the main graph, share.
struct Call {
  const Model& model;
  const ImportOptions& options;
  Progress& progress;
  const Opsets& opsets;
  const StoredFunction* function = nullptr;
  const Call* caller = nullptr;
  Attributes attributes;
  std::string prefix;  // of its layers' names
};

class Scope {
 public:
  Scope(const Call& call, Builder& builder, Scope* outer = nullptr) : call(call), builder_(builder), outer_(outer) {}

  Items import(const StoredGraph& graph, const OptionalItems& inputs) {
    for (size_t k = 0; k < graph.inputs.size(); ++k)
      define(graph.inputs[k], k < inputs.size() ? inputs[k] : std::nullopt);
    for (const auto& [name, value] : graph.initializers) define(name, builder_.constant(value));
    for (const auto& [name, value] : graph.packed_initializers) {
      const Tensor fields = ops::bit_fields(builder_, builder_.constant(value.bytes), value.fields);
      call.progress.unpacked.insert(fields.id);
      define(name, fields);
    }
    for (const StoredNode& node : graph.nodes) builder_.at_node(node_place(node.name, node.op), [&] { import(node); });
    Items outputs;
    for (const std::string& name : graph.outputs) {
      const std::optional<Item> output = look_up(name);
      if (!output) fail("the output \"{}\" has no value", name);
      outputs.push_back(*output);
    }
    return outputs;
  }

  const Call& call;

 private:
  void import(const StoredNode& node) {
    if (node.outputs.empty()) fail("it has no outputs");
    OptionalItems inputs;
    for (const std::string& name : node.inputs) inputs.push_back(look_up(name));

    builder_.begin_layer(call.prefix + node.name);
    const Items results = node.kernel != nullptr ? as_items(by_kernel(node, inputs)) : by_definition(node, inputs);
    const auto is_measured = [](const std::optional<Item>& item) { return item && has_size_from_data(*item); };
    if (std::ranges::any_of(results, has_size_from_data) && std::ranges::none_of(inputs, is_measured))
      ++call.progress.measuring_nodes;

    for (size_t k = 0; k < node.outputs.size(); ++k) {
      const std::string& name = node.outputs[k];
      if (k < results.size()) {
        define(name, results[k]);
      } else {
        refusals_[name] =
            fmt::format("{}: output {} (\"{}\") is not supported", node_place(node.name, node.op), k, name);
      }
    }
  }

  Items by_definition(const StoredNode& node, const OptionalItems& inputs) {
    const auto function = call.model.functions.find(node.op);
    if (function != call.model.functions.end()) return expand(function->second, node, inputs);
    if (!has_operator(node.op)) fail("this operator is not supported");
    Attributes attributes = attributes_of(node);
    if (node.op == kGatherBlocks && !inputs.empty() && inputs[0])
      attributes[kUnpacked] = int64_t{call.progress.unpacked.contains(tensors_in({*inputs[0]})[0].id)};
    return build_node(builder_, node, inputs, std::move(attributes), opset_of(node.domain), call.options,
                      call.progress.noise);
  }

  Tensors by_kernel(const StoredNode& node, const OptionalItems& inputs) {
    KernelNode given{.name = call.prefix + node.name, .declared = node.declared, .builtin = [&] {
                       return tensors_in(by_definition(node, inputs));
                     }};
    for (const std::optional<Item>& item : inputs) {
      given.inputs.push_back(item ? std::optional(tensors_in({*item})[0]) : std::nullopt);
    }
    Attributes attributes = attributes_of(node);
    for (const auto& [name, value] : attributes) {
      if (std::holds_alternative<Subgraph>(value)) fail("a kernel cannot stand in for a node that holds a graph");
    }
    if (const auto function = call.model.functions.find(node.op); function != call.model.functions.end()) {
      attributes.insert(function->second.defaults.begin(), function->second.defaults.end());
    }
    if (!has_operator(node.op)) given.attributes = attributes_as_arrays(attributes);
    return call_user_kernel(builder_, *node.kernel, given, call.options);
  }

  Items expand(const StoredFunction& function, const StoredNode& node, const OptionalItems& inputs) {
    size_t depth = 0;
    for (const Call* active = &call; active != nullptr; active = active->caller) {
      require_depth(++depth);
      if (active->function == &function) fail("the function calls itself");
    }
    if (inputs.size() > function.body.inputs.size()) {
      fail("it has {} inputs, but the function takes {}", inputs.size(), function.body.inputs.size());
    }
    Call inner{call.model, call.options, call.progress,       function.opsets,
               &function,  &call,        attributes_of(node), call.prefix + node.name + "/"};
    inner.attributes.insert(function.defaults.begin(), function.defaults.end());
    return Scope(inner, builder_).import(function.body, inputs);
  }

  // A reference to an attribute that the caller left out leaves this one out too.
  Attributes attributes_of(const StoredNode& node) {
    Attributes attributes = node.attributes;
    for (const auto& [name, source] : node.references) {
      if (call.function == nullptr) fail("the attribute \"{}\" refers to a function's, but is in none", name);
      if (call.attributes.contains(source)) attributes.emplace(name, call.attributes.at(source));
    }
    for (auto& [name, value] : attributes) {
      auto* subgraph = std::get_if<Subgraph>(&value);
      if (subgraph != nullptr && subgraph->scope == nullptr) subgraph->scope = this;
    }
    return attributes;
  }

  int64_t opset_of(const std::string& domain) const {
    for (const Opsets* opsets : {&call.opsets, &call.model.opsets}) {
      if (opsets->contains(domain)) return opsets->at(domain);
    }
    fail("the model names no version of the operators of {}", domain.empty() ? "ai.onnx" : domain);
  }

  void define(const std::string& name, const std::optional<Item>& value) {
    if (!name.empty() && !items_.emplace(name, value).second) fail("tensor \"{}\" is written twice", name);
  }

  // Nothing for an input that is left out, here or by the function's caller.
  std::optional<Item> look_up(const std::string& name) {
    if (name.empty()) return std::nullopt;
    if (items_.contains(name)) return items_.at(name);
    if (refusals_.contains(name)) fail("{}", refusals_.at(name));
    if (outer_ == nullptr) fail("tensor \"{}\" is no input or initializer, and no node computes it", name);
    return outer_->look_up(name);
  }

  Builder& builder_;
  Scope* outer_;
  std::map<std::string, std::optional<Item>> items_;
  std::map<std::string, std::string> refusals_;  // For outputs that were not built: the message if one is used.
};

Items import_items(const Subgraph& subgraph, Builder& builder, const Items& inputs) {
  const StoredGraph& graph = *subgraph.graph;
  if (inputs.size() != graph.inputs.size()) {
    fail("its graph has {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  }
  return Scope(subgraph.scope->call, builder, subgraph.scope).import(graph, {inputs.begin(), inputs.end()});
}

Tensors import_graph(const Subgraph& subgraph, Builder& builder, const Tensors& inputs) {
  return tensors_in(import_items(subgraph, builder, as_items(inputs)));
}

int64_t measuring_nodes(const Subgraph& subgraph) { return subgraph.scope->call.progress.measuring_nodes; }

Tensors import_main_graph(const Model& model, const ImportOptions& options, Builder& builder, ops::Noise& noise,
                          const Tensors& inputs) {
  Progress progress{noise};
  const Call call{model, options, progress, model.opsets};
  const Items outputs = Scope(call, builder).import(model.graph, {inputs.begin(), inputs.end()});
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (std::holds_alternative<Tensors>(outputs[k]))
      fail("output \"{}\": a sequence is not supported", model.graph.outputs[k]);
  }
  return tensors_in(outputs);
}

}  // namespace weir::onnx
