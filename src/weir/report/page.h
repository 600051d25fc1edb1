// The page that `weir plan --html` writes. Its HTML, CSS and JavaScript are in page/, and draw everything from the
// JSON.
#pragma once

#include <string>
#include <string_view>

namespace weir {

// The files of page/ as one, which cmake/Page.cmake defines.
std::string_view page_template();

std::string page_with(std::string_view json);

}  // namespace weir
