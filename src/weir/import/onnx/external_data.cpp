#include "weir/import/onnx/external_data.h"

#include <onnx.pb.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "weir/import/onnx/outline.h"
#include "weir/support/error.h"
#include "weir/support/files.h"
#include "weir/support/mapped_files.h"

namespace weir::onnx {
namespace {

namespace fs = std::filesystem;

using ExternalEntries = std::map<std::string, std::string>;

ExternalEntries entries_of(const schema::Tensor& tensor) {
  ExternalEntries entries;
  for (const schema::Tensor::Entry& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  return entries;
}

bool lies_under(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

fs::path data_file(const fs::path& model, const std::string& location) {
  if (model.empty()) fail("its data is in \"{}\", but the model has no folder", location);
  std::error_code error;
  const fs::path folder = fs::canonical(model.parent_path(), error);
  fs::path file = error ? folder : fs::canonical(folder / location, error);
  if (error) fail("its data is in \"{}\", which cannot be read: {}", location, error.message());
  const bool linked_like_model = lies_under((folder / location).lexically_normal(), folder) &&
                                 lies_under(file, fs::canonical(model, error).parent_path());
  if (!lies_under(file, folder) && !linked_like_model) {
    fail("its data is in \"{}\", which leads outside the model's folder; copy the file into the folder", location);
  }
  if (!fs::is_regular_file(file, error)) fail("its data is in \"{}\", which is not a file", location);
  return file;
}

Bytes byte_count(const ExternalEntries& entries, const std::string& key, Bytes fallback) {
  if (!entries.contains(key)) return fallback;
  const std::string& text = entries.at(key);
  Bytes count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0) {
    fail("the {} of its data cannot be \"{}\"", key, text);
  }
  return count;
}

// Protobuf's parser limits how deeply graphs nest.
struct LocationFinder {
  std::set<std::string> locations;

  void visit(const schema::Tensor& tensor) {
    if (tensor.is_external()) locations.insert(entries_of(tensor)["location"]);
  }

  void visit(const schema::SparseTensor& tensor) {
    visit(tensor.values());
    visit(tensor.indices());
  }

  void visit(const schema::Attribute& attribute) {
    visit(attribute.tensor());
    visit(attribute.sparse_tensor());
    visit(attribute.graph());
  }

  void visit(const schema::Node& node) { visit(node.attribute()); }

  void visit(const schema::Graph& graph) {
    visit(graph.node());
    visit(graph.initializer());
    visit(graph.sparse_initializer());
  }

  void visit(const schema::Function& function) {
    visit(function.node());
    visit(function.defaults());
  }

  template <typename Message>
  void visit(const google::protobuf::RepeatedPtrField<Message>& messages) {
    for (const Message& message : messages) visit(message);
  }
};

}  // namespace

Array external_bytes(const schema::Tensor& tensor, Bytes needed, ModelFiles& files) {
  ExternalEntries entries = entries_of(tensor);
  const std::string location = entries["location"];
  const Bytes offset = byte_count(entries, "offset", 0);
  const Bytes length = byte_count(entries, "length", needed);

  if (!files.external.contains(location)) {
    const fs::path path = data_file(files.path, location);
    refuse_lfs_pointer(fmt::format("its data is in \"{}\"", location), start_of_file(path, 64));
    files.external.emplace(location, map_file(path, INT64_MAX));
  }
  const Array& file = files.external.at(location);
  if (checked_add(offset, length) > file.size()) {
    fail("its data is {} bytes at offset {} of \"{}\", which has only {}", length, offset, location, file.size());
  }
  return {Scalar::u8, {length}, file.bytes().subspan(offset, length), file.owner()};
}

std::set<std::string> data_locations(const schema::Model& model) {
  LocationFinder finder;
  finder.visit(model.graph());
  finder.visit(model.functions());
  return std::move(finder.locations);
}

std::set<std::string> data_locations(std::span<const std::byte> file) {
  schema::Model model;
  return parse_outline(file, model) ? data_locations(model) : std::set<std::string>();
}

}  // namespace weir::onnx
