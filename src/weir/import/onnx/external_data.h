// Tensors that an ONNX model keeps in other files.
//
// Once links are followed, such a file must be in the model's folder or below it: a model from a stranger cannot make
// Weir copy a private file into the code that it writes. If the model is itself a link, a link in its folder may also
// lead into the folder of the model's real file. That is onnxruntime's rule, and opens Hugging Face's cache:
//
//   snapshots/REVISION/model.onnx      -> ../../blobs/1f0c...
//   snapshots/REVISION/model.onnx_data -> ../../blobs/9ab2...
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>

#include "weir/support/array.h"

namespace weir::onnx {

namespace schema {
class Model;
class Tensor;
}  // namespace schema

// The files that hold a model's tensors, each mapped once.
struct ModelFiles {
  Array own;
  std::filesystem::path path;             // of its own file
  std::map<std::string, Array> external;  // by location, once a tensor has needed them
};

// A vector of u8 that borrows from the tensor's file. `needed` is the length, unless the tensor states one.
Array external_bytes(const schema::Tensor& tensor, Bytes needed, ModelFiles& files);

// Each file that one of the model's tensors names, as it spells it.
std::set<std::string> data_locations(const schema::Model& model);
std::set<std::string> data_locations(std::span<const std::byte> file);

}  // namespace weir::onnx
