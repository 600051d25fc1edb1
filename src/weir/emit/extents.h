// The open extents of a model's ports, for those who describe them or make room for them.
#pragma once

#include "weir/emit/interface.h"

namespace weir {

// What a caller must allow for, knowing only the dimensions. Those that break a requirement may give less than nothing.
inline Extent room_for(const Extent& extent) {
  return depends_on_data(extent) ? Extent(extent.bound()) : max(extent, 0);
}

// A dimension that says how much of a cache is filled, and its value in the next run.
struct CacheLength {
  size_t dim = 0;  // among the interface's
  Extent next;
};

std::vector<CacheLength> cache_lengths(const Interface& interface);

// A formula of the dimensions, with one of `names` for each.
std::string text_with_names(const Expr& of_sizes, const std::vector<Dim>& dims, const std::vector<std::string>& names);

// Such a text for each axis. An extent from data is "sizes[2]", for which an output must have its number.
std::vector<std::string> extent_texts(const Interface& interface, const Port& port, std::optional<size_t> output,
                                      const std::vector<std::string>& names);

}  // namespace weir
