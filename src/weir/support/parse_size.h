#pragma once

#include <optional>
#include <string_view>

#include "weir/support/sizes.h"

namespace weir {

// "20480", "20k", "20KB" and "20 KiB" are the same. Units are powers of 1024 in any case; a fraction of a byte is lost.
// Gives nothing for other text, and throws Error if the size overflows.
std::optional<Bytes> parse_size(std::string_view text);

}  // namespace weir
