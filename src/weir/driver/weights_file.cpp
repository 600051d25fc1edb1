#include "weir/driver/weights_file.h"

#include <fmt/format.h>

#include "weir/lower/context.h"
#include "weir/support/digest.h"
#include "weir/support/files.h"

namespace weir {

Module with_weights_file(Module module, Bytes alignment, Artifacts& artifacts) {
  constexpr Bytes kStampBytes = std::ssize(kWeightsMagic) + 16;
  WeightsApart apart = with_weights_apart(std::move(module), alignment, kStampBytes);
  Interface& interface = artifacts.interface;
  std::string& file = artifacts.files[interface.name + ".weights"] = as_text(apart.weights);
  interface.weights_stamp = fmt::format("{}{:016x}", kWeightsMagic, fnv1a(file));
  file.replace(0, kStampBytes, interface.weights_stamp);
  interface.weights_file = artifacts.constant_bytes = std::ssize(file);
  return std::move(apart.module);
}

}  // namespace weir
