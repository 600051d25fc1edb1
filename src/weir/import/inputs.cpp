#include "weir/import/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "weir/support/conversion.h"
#include "weir/support/error.h"

namespace weir {
namespace {

using Symbols = std::map<std::string, int64_t>;

// "batch x 3 x ? x ?"
std::string declared_text(const std::vector<Dimension>& dimensions) {
  std::vector<std::string> words;
  words.reserve(dimensions.size());
  for (const Dimension& d : dimensions) {
    const std::string name = d.symbol.empty() ? "?" : d.symbol;
    words.push_back(!d.extent          ? name
                    : d.symbol.empty() ? std::to_string(*d.extent)
                                       : fmt::format("{0} (--dim {1}={0})", *d.extent, name));
  }
  return words.empty() ? "scalar" : fmt::format("{}", fmt::join(words, " x "));
}

void check_name(std::string_view option, const std::string& name, const std::vector<DeclaredInput>& inputs) {
  std::vector<std::string> names;
  for (const DeclaredInput& input : inputs) {
    if (input.name == name) return;
    names.push_back('"' + input.name + '"');
  }
  if (names.empty()) names.emplace_back("none");
  fail("{} names \"{}\", which is not an input; the model has {}", option, name, fmt::join(names, ", "));
}

std::vector<DeclaredInput> with_dims(std::vector<DeclaredInput> inputs, const Symbols& dims) {
  std::set<std::string> names;
  for (DeclaredInput& input : inputs) {
    for (Dimension& d : input.dimensions ? std::span(*input.dimensions) : std::span<Dimension>()) {
      if (d.symbol.empty()) continue;
      names.insert(d.symbol);
      if (dims.contains(d.symbol)) d.extent = dims.at(d.symbol);
    }
  }
  for (const auto& [name, extent] : dims) {
    if (names.empty()) fail("--dim names \"{}\", but the model names no dimension of an input; use --shape", name);
    if (!names.contains(name))
      fail("--dim names \"{}\", which is no dimension of an input; the model has \"{}\"", name,
           fmt::join(names, "\", \""));
  }
  return inputs;
}

bool fits(const Shape& shape, const DeclaredInput& input) {
  return !input.dimensions ||
         std::equal(shape.begin(), shape.end(), input.dimensions->begin(), input.dimensions->end(),
                    [](int64_t extent, const Dimension& d) { return d.extent.value_or(extent) == extent; });
}

Shape checked(std::string_view option, const Shape& shape, const DeclaredInput& input) {
  if (!fits(shape, input)) {
    fail("{} gives input \"{}\" the shape {}, but the model declares {}", option, input.name, shape_text(shape),
         declared_text(*input.dimensions));
  }
  return shape;
}

// Takes only the dynamic dimensions from an array. Whoever has the array checks it against the result.
std::optional<Shape> filled_from(Shape given, const DeclaredInput& input) {
  if (!input.dimensions) return given;
  if (given.size() + 1 == input.dimensions->size()) given.insert(given.begin(), 1);  // a batch of one
  if (given.size() != input.dimensions->size()) return std::nullopt;
  Shape shape;
  for (const Dimension& d : *input.dimensions) shape.push_back(d.extent.value_or(given[shape.size()]));
  return shape;
}

// The shapes that the options settle.
std::vector<std::optional<Shape>> chosen_shapes(const std::vector<DeclaredInput>& inputs,
                                                const ImportOptions& options) {
  std::vector<std::optional<Shape>> shapes;
  size_t next_given = 0;
  for (const DeclaredInput& input : inputs) {
    std::optional<Shape>& shape = shapes.emplace_back();
    if (const auto constant = options.constants.find(input.name); constant != options.constants.end()) {
      shape = checked("--const", constant->second.shape(), input);
      continue;
    }
    if (options.named_shapes.contains(input.name)) {
      shape = filled_from(options.named_shapes.at(input.name), input);
    } else if (!options.states.contains(input.name) && next_given < options.given_shapes.size()) {
      shape = filled_from(options.given_shapes[next_given++], input);
    }
    if (options.shapes.contains(input.name)) shape = checked("--shape", options.shapes.at(input.name), input);
  }
  return shapes;
}

Symbols symbols_in(const std::vector<DeclaredInput>& inputs, const std::vector<std::optional<Shape>>& shapes) {
  Symbols symbols;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!shapes[k] || !inputs[k].dimensions) continue;
    for (size_t axis = 0; axis < shapes[k]->size(); ++axis) {
      const std::string& symbol = (*inputs[k].dimensions)[axis].symbol;
      if (!symbol.empty()) symbols.emplace(symbol, (*shapes[k])[axis]);
    }
  }
  return symbols;
}

Shape default_shape(const DeclaredInput& input, const Symbols& symbols, const ImportOptions& options) {
  if (!input.dimensions) fail("input \"{0}\" has no declared shape; give it one with --shape {0}=1x...", input.name);
  Shape shape;
  std::vector<size_t> open;
  for (const Dimension& d : *input.dimensions) {
    if (!d.extent && !symbols.contains(d.symbol)) open.push_back(shape.size());
    shape.push_back(d.extent.value_or(symbols.contains(d.symbol) ? symbols.at(d.symbol) : 1));
  }
  if (open.empty()) return shape;
  if (open.back() > 0) {
    std::set<std::string> by_name;
    for (const size_t axis : open) by_name.insert((*input.dimensions)[axis].symbol);
    const std::string dims = by_name.contains("") ? "" : fmt::format("--dim {}=1 or ", fmt::join(by_name, "=1 --dim "));
    fail("input \"{0}\" has the dynamic shape {1}; fix it with an option like {3}--shape {0}={2}", input.name,
         declared_text(*input.dimensions), shape_text(shape), dims);
  }
  options.notice(
      fmt::format("input \"{0}\" has a dynamic batch size, so it gets the shape {1}; --shape {0}=... sets another",
                  input.name, shape_text(shape)));
  return shape;
}

Tensor constant_input(Builder& b, const DeclaredInput& input, const Array& value) {
  const std::optional<Array> converted =
      at_place("--const " + input.name, [&] { return same_numbers_as(input.type, value); });
  if (!converted || (input.quantization && value.type() != input.type)) {
    fail("--const gives input \"{}\" {} values, but the model declares {}", input.name, numpy_name(value.type()),
         numpy_name(input.type));
  }
  return b.constant(*converted);
}

}  // namespace

std::vector<Tensor> bind_inputs(Builder& b, const std::vector<DeclaredInput>& declared, const ImportOptions& options) {
  const std::vector<DeclaredInput> inputs = with_dims(declared, options.dims);
  for (const auto& [name, shape] : options.shapes) check_name("--shape", name, inputs);
  for (const auto& [name, value] : options.constants) check_name("--const", name, inputs);
  const std::vector<std::optional<Shape>> shapes = chosen_shapes(inputs, options);
  const Symbols symbols = symbols_in(inputs, shapes);

  std::vector<Tensor> tensors;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const DeclaredInput& input = inputs[k];
    if (options.constants.contains(input.name)) {
      tensors.push_back(constant_input(b, input, options.constants.at(input.name)));
    } else {
      const Shape shape = shapes[k] ? *shapes[k] : default_shape(input, symbols, options);
      tensors.push_back(at_place(fmt::format("input \"{}\"", input.name), [&] {
        return b.input({input.name, input.type, shape, input.quantization});
      }));
    }
    tensors.back().quantization = input.quantization;
  }
  return tensors;
}

}  // namespace weir
