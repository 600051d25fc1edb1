// NAME.json: what a build system or a test needs to know about generated code, without reading C.
#pragma once

#include <string>
#include <vector>

#include "weir/driver/compile.h"
#include "weir/driver/dim_values.h"
#include "weir/driver/measurement.h"

namespace weir {

// The names of the files that a C compiler must be given.
std::vector<std::string> sources_of(const Artifacts& artifacts);

std::string manifest(const Artifacts& artifacts, const Target& target);

// The same, with what `weir bench` found.
std::string manifest(const Artifacts& artifacts, const Target& target, const DimValues& dims,
                     const Measurement& measurement);

}  // namespace weir
