#include "weir/import/onnx/model.h"

#include <onnx.pb.h>

namespace weir::onnx {
namespace {

namespace proto = ::onnx;

constexpr int64_t kOldestOpset = 7;  // Before it, broadcasting had other rules.

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

template <typename T, typename Repeated>
std::vector<T> list_of(const Repeated& values) {
  return std::vector<T>(values.begin(), values.end());
}

Array array_of(const proto::TensorProto& tensor) {
  if (tensor.data_location() == proto::TensorProto::EXTERNAL) fail("data in another file is not supported");
  const Scalar type = scalar_of(tensor.data_type());
  const Shape shape = list_of<int64_t>(tensor.dims());
  if (tensor.has_raw_data()) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(tensor.raw_data()));
    return {type, shape, {bytes.begin(), bytes.end()}};
  }
  switch (type) {
    case Scalar::f32: return Array::of_reals(type, shape, list_of<double>(tensor.float_data()));
    case Scalar::f64: return Array::of_reals(type, shape, list_of<double>(tensor.double_data()));
    case Scalar::i64: return Array::of_integers(type, shape, list_of<int64_t>(tensor.int64_data()));
    default: return Array::of_integers(type, shape, list_of<int64_t>(tensor.int32_data()));
  }
}

Attribute value_of(const proto::AttributeProto& attribute) {
  switch (attribute.type()) {
    case proto::AttributeProto::INT: return int64_t{attribute.i()};
    case proto::AttributeProto::FLOAT: return double{attribute.f()};
    case proto::AttributeProto::STRING: return attribute.s();
    case proto::AttributeProto::INTS: return list_of<int64_t>(attribute.ints());
    case proto::AttributeProto::FLOATS: return list_of<double>(attribute.floats());
    case proto::AttributeProto::TENSOR: return array_of(attribute.t());
    default: return {};
  }
}

std::string name_of(const proto::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::string operator_of(const proto::NodeProto& node) {
  return is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

std::string place_of(const proto::NodeProto& node) { return node_place(name_of(node), operator_of(node)); }

StoredNode stored_node(const proto::NodeProto& node) {
  StoredNode stored{name_of(node), operator_of(node), list_of<std::string>(node.input()),
                    list_of<std::string>(node.output())};
  for (const proto::AttributeProto& attribute : node.attribute()) {
    stored.attributes.emplace(attribute.name(), value_of(attribute));
  }
  return stored;
}

DeclaredInput declared_input(const proto::ValueInfoProto& info) {
  if (!info.type().has_tensor_type()) fail("only tensors are supported");
  const proto::TypeProto::Tensor& type = info.type().tensor_type();
  DeclaredInput input{info.name(), scalar_of(type.elem_type())};
  if (!type.has_shape()) return input;
  input.dimensions.emplace();
  for (const proto::TensorShapeProto::Dimension& d : type.shape().dim()) {
    const bool fixed = d.has_dim_value() && d.dim_value() >= 0;  // Some exporters write -1 for a dynamic one.
    input.dimensions->push_back({fixed ? std::optional<int64_t>(d.dim_value()) : std::nullopt, d.dim_param()});
  }
  return input;
}

int64_t opset_of(const proto::ModelProto& model) {
  for (const proto::OperatorSetIdProto& set : model.opset_import()) {
    if (!is_standard(set.domain())) continue;
    if (set.version() < kOldestOpset) {
      fail("opset {} is not supported; convert the model to {} or later with onnx.version_converter", set.version(),
           kOldestOpset);
    }
    return set.version();
  }
  fail("the ONNX file names no version of the standard operators; it may be cut off");
}

void check_operators(const proto::GraphProto& graph, bool (*supported)(std::string_view op)) {
  std::vector<std::string> unsupported;
  for (const proto::NodeProto& node : graph.node()) {
    if (!supported(operator_of(node))) unsupported.push_back(place_of(node));
  }
  refuse_unsupported(unsupported);
}

}  // namespace

Model parse(std::span<const std::byte> file, bool (*supported)(std::string_view op)) {
  proto::ModelProto stored;
  if (file.size() > INT32_MAX || !stored.ParseFromArray(file.data(), static_cast<int>(file.size())) ||
      !stored.has_graph()) {
    fail("the ONNX file is cut off or damaged");
  }
  const proto::GraphProto& graph = stored.graph();
  check_operators(graph, supported);
  if (graph.sparse_initializer_size() > 0) fail("sparse initializers are not supported");

  Model model{.opset = opset_of(stored)};
  for (const proto::TensorProto& tensor : graph.initializer()) {
    at_place(fmt::format("tensor \"{}\"", tensor.name()),
             [&] { model.initializers.insert_or_assign(tensor.name(), array_of(tensor)); });
  }
  for (const proto::ValueInfoProto& input : graph.input()) {
    if (model.initializers.contains(input.name())) continue;
    at_place(fmt::format("input \"{}\"", input.name()), [&] { model.inputs.push_back(declared_input(input)); });
  }
  for (const proto::NodeProto& node : graph.node()) {
    at_place(place_of(node), [&] { model.nodes.push_back(stored_node(node)); });
  }
  for (const proto::ValueInfoProto& output : graph.output()) model.outputs.push_back(output.name());
  return model;
}

Scalar scalar_of(int64_t data_type) {
  switch (data_type) {
    case proto::TensorProto::BOOL: return Scalar::boolean;
    case proto::TensorProto::INT8: return Scalar::i8;
    case proto::TensorProto::UINT8: return Scalar::u8;
    case proto::TensorProto::INT16: return Scalar::i16;
    case proto::TensorProto::INT32: return Scalar::i32;
    case proto::TensorProto::INT64: return Scalar::i64;
    case proto::TensorProto::FLOAT: return Scalar::f32;
    case proto::TensorProto::DOUBLE: return Scalar::f64;
    default: break;
  }
  const bool named = data_type >= proto::TensorProto::DataType_MIN && data_type <= proto::TensorProto::DataType_MAX;
  fail("the type {} is not supported",
       named ? proto::TensorProto::DataType_Name(static_cast<int>(data_type)) : std::to_string(data_type));
}

}  // namespace weir::onnx
