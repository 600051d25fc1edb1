// Reads a .onnx file.
#pragma once

#include "weir/import/import.h"

namespace weir::onnx {

bool is_model(std::span<const std::byte> file);
Graph read(const Array& file, const ImportOptions& options);

}  // namespace weir::onnx
