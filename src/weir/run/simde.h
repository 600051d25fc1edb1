// AVX-512 code on a machine without it, slowly and with the same answers, through the SIMDe library.
#pragma once

#include <string>

#include "weir/target/target.h"

namespace weir {

inline bool needs_simde(const Target& target) { return target.machine.starts_with("x86-avx512") && !runs_here(target); }

// A header that stands in for <immintrin.h>.
std::string simde_header();

}  // namespace weir
