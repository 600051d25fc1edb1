#include "arrays.h"

#include <fmt/format.h>

#include "output_files.h"

namespace weir {
namespace {

constexpr int64_t kValuesShown = 12;

std::string first_values(const Array& array) {
  std::string text;
  for (int64_t i = 0; i < array.size() && i < kValuesShown; ++i) {
    const Value value = array.at(i);
    text += is_float(array.type())      ? fmt::format(" {:.4g}", value.real)
            : is_unsigned(array.type()) ? fmt::format(" {}", static_cast<uint64_t>(value.integer))
                                        : fmt::format(" {}", value.integer);
  }
  return array.size() > kValuesShown ? text + " ..." : text;
}

}  // namespace

std::string type_text(Scalar type, const Extents& shape) {
  return fmt::format("{} {}", numpy_name(type), shape.text());
}

std::string port_text(const Port& port) {
  return fmt::format("{:?}, {}", port.name, type_text(port.type, extents_of(port)));
}

void print_outputs(const std::vector<Port>& ports, const std::vector<Array>& arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    fmt::print("{}: {}:{}\n", output_file(i), port_text({ports[i].name, ports[i].type, arrays[i].shape()}),
               first_values(arrays[i]));
  }
}

}  // namespace weir
