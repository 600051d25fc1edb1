#include "weir/import/onnx/read.h"

#include "weir/import/onnx/model.h"

namespace weir::onnx {
namespace {

const Operator* find_operator(std::string_view name) {
  for (const std::span<const Operator> table : {constant_operators(), elementwise_operators(), layer_operators(),
                                                movement_operators(), reduction_operators(), resize_operators()}) {
    for (const Operator& row : table) {
      if (row.name == name) return &row;
    }
  }
  return nullptr;
}

class Reader {
 public:
  explicit Reader(const Model& model) : model_(model), used_(model.outputs.begin(), model.outputs.end()) {
    for (const StoredNode& node : model.nodes) used_.insert(node.inputs.begin(), node.inputs.end());
  }

  Graph read(const ImportOptions& options) && {
    const Tensors inputs = bind_inputs(builder_, model_.inputs, options);
    for (size_t k = 0; k < inputs.size(); ++k) define(model_.inputs[k].name, inputs[k]);
    for (const auto& [name, value] : model_.initializers) define(name, builder_.constant(value));
    for (const StoredNode& node : model_.nodes) at_place(node_place(node.name, node.op), [&] { read_node(node); });
    if (model_.outputs.empty()) fail("the model has no outputs");
    for (const std::string& name : model_.outputs) builder_.output(name, tensor(name));
    return std::move(builder_).finish();
  }

 private:
  void read_node(const StoredNode& stored) {
    if (stored.outputs.empty()) fail("it has no outputs");
    std::vector<std::optional<Tensor>> inputs;
    for (const std::string& name : stored.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(tensor(name)));
    }

    builder_.begin_layer(stored.name);
    Node node({builder_, std::move(inputs)}, stored.attributes, model_.opset, stored.outputs.size());
    const Tensors results = find_operator(stored.op)->build(node);
    node.refuse_unread_attributes();
    node.refuse_unread_inputs();

    for (size_t k = 0; k < stored.outputs.size(); ++k) {
      const std::string& name = stored.outputs[k];
      if (name.empty() || !used_.contains(name)) continue;
      if (k >= results.size()) fail("output {} (\"{}\") is not supported", k, name);
      define(name, results[k]);
    }
  }

  void define(const std::string& name, const Tensor& value) {
    if (!tensors_.emplace(name, value).second) fail("tensor \"{}\" is written twice", name);
  }

  const Tensor& tensor(const std::string& name) const {
    if (!tensors_.contains(name))
      fail("tensor \"{}\" is no input or initializer, and no earlier node computes it", name);
    return tensors_.at(name);
  }

  const Model& model_;
  std::set<std::string> used_;
  Builder builder_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

// Protobuf has no signature, but fields are written in order, and the first is the format's version, a small number.
bool is_model(std::span<const std::byte> file) {
  constexpr std::byte kVersionTag{0x08};
  return file.size() >= 2 && file[0] == kVersionTag && file[1] > std::byte{0} && file[1] < std::byte{32};
}

Graph read(std::span<const std::byte> file, const ImportOptions& options) {
  const Model model = parse(file, [](std::string_view op) { return find_operator(op) != nullptr; });
  return Reader(model).read(options);
}

}  // namespace weir::onnx
