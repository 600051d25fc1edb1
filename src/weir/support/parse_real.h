#pragma once

#include <optional>
#include <string_view>

namespace weir {

// The float or double that is nearest to text such as "12", "-0.5", "1e-45" or "inf", whatever the locale. Gives
// nothing for other text, or for a number so large or so small that it would become infinite or zero.
//
// It stands in for std::from_chars, which reads no floats in a libc++ before 20.
template <typename Real>
std::optional<Real> parse_real(std::string_view text);

}  // namespace weir
