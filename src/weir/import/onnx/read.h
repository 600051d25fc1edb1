// Reads a .onnx file.
#pragma once

#include "weir/import/import.h"

namespace weir::onnx {

bool is_model(std::span<const std::byte> file);
Graph read(std::span<const std::byte> file, const ImportOptions& options);

}  // namespace weir::onnx
