#include "weir/emit/extents.h"

#include <fmt/format.h>
#include <algorithm>

#include "weir/ir/text.h"

namespace weir {

std::vector<CacheLength> cache_lengths(const Interface& interface) {
  std::vector<CacheLength> lengths;
  for (const StateTensor& state : interface.states) {
    for (size_t axis = 0; axis < state.found.size(); ++axis) {
      const auto dim = static_cast<size_t>(std::ranges::find(interface.dims, state.found[axis].expr(), &Dim::size) -
                                           interface.dims.begin());
      if (dim < interface.dims.size() && state.left[axis] != state.found[axis] &&
          std::ranges::count(lengths, dim, &CacheLength::dim) == 0)
        lengths.push_back({dim, state.left[axis]});
    }
  }
  return lengths;
}

std::string text_with_names(const Expr& of_sizes, const std::vector<Dim>& dims, const std::vector<std::string>& names) {
  Bindings named;
  for (size_t k = 0; k < dims.size(); ++k) {
    if (of_sizes == dims[k].size) return names[k];  // A formula would quote an unusual name.
    named[dims[k].size.name()] = variable(names[k]);
  }
  return to_text(substitute(of_sizes, named));
}

std::vector<std::string> extent_texts(const Interface& interface, const Port& port, std::optional<size_t> output,
                                      const std::vector<std::string>& names) {
  const auto first = interface.outputs.begin();
  size_t next_size = sizes_from_data({first, first + static_cast<ptrdiff_t>(output.value_or(0))}).size();
  std::vector<std::string> texts;
  for (const Extent& extent : extents_of(port)) {
    texts.push_back(depends_on_data(extent) ? fmt::format("sizes[{}]", next_size++)
                                            : text_with_names(extent, interface.dims, names));
  }
  return texts;
}

}  // namespace weir
