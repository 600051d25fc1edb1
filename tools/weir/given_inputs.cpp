#include "given_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "arrays.h"
#include "weir/support/conversion.h"
#include "weir/support/error.h"
#include "weir/support/npy.h"
#include "weir/support/npz.h"

namespace weir {
namespace {

void add_archive(const std::string& file, bool is_only_file, GivenInputs& given) {
  std::map<std::string, GivenArray> arrays;
  for (const auto& member : read_npz(file)) {
    const std::string place = fmt::format("{}: {:?}", file, member.first);
    arrays.emplace(member.first, GivenArray{place, at_place(place, [&] { return parse_npy(member.second); })});
  }
  if (is_only_file && arrays.size() == 1) return given.in_order.push_back(arrays.begin()->second);
  // numpy.savez gives these names to the arrays that it is given without one.
  for (int i = 0; const auto unnamed = arrays.extract(fmt::format("arr_{}", i)); ++i) {
    given.in_order.push_back(unnamed.mapped());
  }
  for (const auto& [name, array] : arrays) {
    const auto [entry, fresh] = given.by_name.emplace(name, array);
    if (!fresh) fail("{} is given twice; see also {}", array.place, entry->second.place);
  }
}

std::string inputs_text(const std::vector<Port>& ports) {
  std::string text;
  for (size_t i = 0; i < ports.size(); ++i) text += fmt::format("\n  input {}: {}", i, port_text(ports[i]));
  return text;
}

void check_count(const std::filesystem::path& model, const std::vector<Port>& ports, const GivenInputs& given) {
  size_t count = given.in_order.size();
  std::string unused;
  for (const auto& [name, array] : given.by_name) {
    if (std::ranges::count(ports, name, &Port::name) > 0) {
      ++count;
    } else {
      unused += fmt::format("\n  {} is not the name of an input", array.place);
    }
  }
  if (count == ports.size()) return;
  fail("{}: the model has {} input{}, but --input gives {}{}{}", model.string(), ports.size(),
       ports.size() == 1 ? "" : "s", count, inputs_text(ports), unused);
}

std::string advice_on_type(const Port& port, const Array& array) {
  if (!port.quantization) {
    return fmt::format("convert it as the model expects, for example with astype(\"{}\")", numpy_name(port.type));
  }
  return fmt::format(
      "the input is quantized, with scale {} and zero point {}: add --quantize if these {} values "
      "are the real numbers, or pass the stored values as {}",
      fmt::join(port.quantization->scales, ", "), port.quantization->zero_point, numpy_name(array.type()),
      numpy_name(port.type));
}

Array array_for(const Port& port, size_t index, const Array& array, bool quantize) {
  const std::string mismatch =
      fmt::format("holds {}, but input {} ({:?}) takes {}", type_text(array.type(), array.shape()), index, port.name,
                  type_text(port.type, port.shape));
  Shape batch_of_one = array.shape();
  batch_of_one.insert(batch_of_one.begin(), 1);
  if (port.shape != array.shape() && port.shape != batch_of_one) fail("{}", mismatch);
  Array shaped = array.reshaped(port.shape);
  if (array.type() == port.type) return shaped;
  if (port.quantization && quantize) return quantized_for(port, shaped);
  const std::optional<Array> converted = port.quantization ? std::nullopt : same_numbers_as(port.type, shaped);
  if (!converted) fail("{}\n  {}", mismatch, advice_on_type(port, array));
  return *converted;
}

}  // namespace

GivenInputs read_inputs(const std::vector<std::string>& files) {
  GivenInputs given;
  for (const std::string& file : files) {
    if (is_npz(file)) {
      add_archive(file, files.size() == 1, given);
    } else {
      given.in_order.push_back({file, read_npy(file)});
    }
  }
  return given;
}

void add_given_shapes(const GivenInputs& given, ImportOptions& options) {
  for (const GivenArray& each : given.in_order) options.given_shapes.push_back(each.array.shape());
  for (const auto& [name, each] : given.by_name) options.named_shapes[name] = each.array.shape();
}

std::vector<Array> arrays_for(const std::filesystem::path& model, const std::vector<Port>& ports,
                              const GivenInputs& given, bool quantize) {
  check_count(model, ports, given);
  std::vector<Array> arrays;
  arrays.reserve(ports.size());
  auto next = given.in_order.begin();
  for (const Port& port : ports) {
    const GivenArray& each = given.by_name.contains(port.name) ? given.by_name.at(port.name) : *next++;
    arrays.push_back(at_place(each.place, [&] { return array_for(port, arrays.size(), each.array, quantize); }));
  }
  return arrays;
}

}  // namespace weir
