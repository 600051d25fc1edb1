// Sizes that are known only at run time, as NAME.h shows them. With `--dim length=1..512`:
//
//   #define NAME_DIM_LENGTH_MIN 1
//   #define NAME_DIM_LENGTH_MAX 512
//   size_t NAME_output0_shape(int32_t length, int32_t *shape);
//   int NAME_run(int32_t length, const float *input0, float *output0, void *workspace);
#pragma once

#include "weir/emit/c_helpers.h"
#include "weir/emit/interface.h"

namespace weir {

// A header calls a dimension as the model does, as far as C allows. A source calls it as the IR does, so that it hides
// nothing that a function's body needs.
enum class CFile { header, source };

std::vector<std::string> c_dim_names(const Interface& interface, CFile file);

// "int32_t batch, int32_t length, "
std::string c_dim_parameters(const Interface& interface, CFile file);

// The bounds, NAME_WRONG_SIZE as `status`, and what the sizes must satisfy. It is empty for fixed sizes.
std::string c_size_macros(const Interface& interface, std::string_view status);

// "1x4", or "1 x (length + 1) x sizes[0], at most 1x513x100". An output has its number.
std::string c_shape_text(const Interface& interface, const Port& port, std::optional<size_t> output = {});

// Whether there is a NAME_outputJ_shape for it.
inline bool has_shape_function(const Port& output) { return !output.extents.is_fixed(); }
std::string c_shape_declarations(const Interface& interface);
std::string c_shape_functions(const Interface& interface, CHelpers& helpers);

// NAME_next_past_length, which those two also write for each dimension that is the length of a cache.
std::string c_next_length(const Interface& interface, size_t dim);

}  // namespace weir
