// An ONNX model as plain values. Only model.cpp sees protobuf.
#pragma once

#include "weir/import/inputs.h"
#include "weir/import/onnx/node.h"

namespace weir::onnx {

// Tensors are known by name, and an empty name leaves an input or output out.
struct StoredNode {
  std::string name;  // If it has none, its first output's.
  std::string op;    // Outside the standard domain: "domain.Name".
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

struct Model {
  int64_t opset = 0;
  std::vector<DeclaredInput> inputs;  // without those that have an initializer
  std::map<std::string, Array> initializers;
  std::vector<StoredNode> nodes;
  std::vector<std::string> outputs;
};

// Throws Error for a damaged file, and for nodes whose operators are not `supported`: that is checked first, since it
// says more than the odd types that such nodes bring along.
Model parse(std::span<const std::byte> file, bool (*supported)(std::string_view op));

// From a TensorProto.DataType. Throws Error for a type that Weir does not have.
Scalar scalar_of(int64_t data_type);

}  // namespace weir::onnx
