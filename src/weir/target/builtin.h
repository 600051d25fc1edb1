// The targets that Weir knows by name.
#pragma once

#include "weir/target/target.h"

namespace weir {

Target portable_c();
Target x86_avx2();

}  // namespace weir
