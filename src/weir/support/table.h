#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

// Rows of text, in columns. `alignment` has a '<' or '>' for each column.
std::string table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

}  // namespace weir
