// Protobuf's parser copies all that it reads. So it is given an outline of the file, in which a large tensor has
// `data_offset` and `data_length` in place of its bytes.
#pragma once

#include <span>

namespace weir::onnx {

namespace schema {
class Model;
}  // namespace schema

// Returns whether the file is a well-formed message.
bool parse_outline(std::span<const std::byte> file, schema::Model& model);

}  // namespace weir::onnx
