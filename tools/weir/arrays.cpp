#include "arrays.h"

#include <fmt/format.h>

#include "weir/support/error.h"
#include "weir/support/files.h"
#include "weir/support/npy.h"

namespace weir {
namespace {

constexpr int64_t kValuesShown = 12;

std::string type_text(Scalar type, const Shape& shape) {
  return fmt::format("{} {}", numpy_name(type), shape_text(shape));
}

std::string port_text(const Port& port) { return fmt::format("{:?}, {}", port.name, type_text(port.type, port.shape)); }

std::string output_file(size_t index) { return fmt::format("output_{}.npy", index); }

std::string first_values(const Array& array) {
  std::string text;
  for (int64_t i = 0; i < array.size() && i < kValuesShown; ++i) {
    const Value value = array.at(i);
    text += is_float(array.type()) ? fmt::format(" {:.4g}", value.real) : fmt::format(" {}", value.integer);
  }
  return array.size() > kValuesShown ? text + " ..." : text;
}

}  // namespace

void check_inputs(const std::filesystem::path& model, const std::vector<Port>& ports,
                  const std::vector<std::string>& files, const std::vector<Array>& arrays) {
  if (arrays.size() != ports.size()) {
    std::string list;
    for (size_t i = 0; i < ports.size(); ++i) list += fmt::format("\n  input {}: {}", i, port_text(ports[i]));
    fail("{}: the model has {} input{}, but --input gives {}{}", model.string(), ports.size(),
         ports.size() == 1 ? "" : "s", arrays.size(), list);
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (arrays[i].type() == ports[i].type && arrays[i].shape() == ports[i].shape) continue;
    fail("{}: holds {}, but input {} ({:?}) takes {}", files[i], type_text(arrays[i].type(), arrays[i].shape()), i,
         ports[i].name, type_text(ports[i].type, ports[i].shape));
  }
}

void write_outputs(const std::filesystem::path& folder, const std::vector<Array>& arrays) {
  Files files;
  for (size_t i = 0; i < arrays.size(); ++i) files[output_file(i)] = to_npy(arrays[i]);
  std::vector<std::string> stale;
  for (size_t i = arrays.size(); std::filesystem::exists(folder / output_file(i)); ++i) stale.push_back(output_file(i));
  write_files(folder, files, stale);
}

void print_outputs(const std::vector<Port>& ports, const std::vector<Array>& arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    fmt::print("{}: {}:{}\n", output_file(i), port_text(ports[i]), first_values(arrays[i]));
  }
}

}  // namespace weir
