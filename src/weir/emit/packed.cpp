#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "weir/emit/c_text.h"
#include "weir/emit/packed.h"
#include "weir/support/error.h"
#include "weir/support/files.h"

namespace weir {
namespace {

constexpr std::string_view kBeginLinkage = "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
constexpr std::string_view kEndLinkage = "#ifdef __cplusplus\n}\n#endif\n";

bool is_generated(const std::string& symbol, const Module& module, const Interface& interface) {
  const std::string prefix = interface.name + "_";
  if (!symbol.starts_with(prefix)) {
    return symbol.starts_with("weir_") || symbol.starts_with("WEIR_") ||
           (interface.packed_entry && symbol == "__tvm_ffi_" + interface.name);
  }
  const std::string name = symbol.substr(prefix.size());
  return c_global(interface, name) != symbol || name == "reset" || name == "hook" ||
         find_function(module, name) != nullptr || std::ranges::count(module.constants, name, &Constant::name) > 0;
}

// Its parameters have names of their own, which cannot hide the symbol. All of an argument's bytes must be set, also
// where a pointer has only four.
std::string packed_function(const Interface& interface, const Function& function) {
  std::vector<std::string> parameters;
  std::string tensors;
  for (size_t k = 0; k < function.parameters.size(); ++k) {
    ensure(std::get<Buffer>(function.parameters[k]).tensor, "the packed-calls pass has made tensors of the parameters");
    parameters.push_back(fmt::format("weir_tensor *weir_tensor{}", k));
    tensors += fmt::format("  weir_arguments[{0}].as.tensor = weir_tensor{0};\n", k);
  }
  return fmt::format(R"(WEIR_INLINE int {name}({parameters}) {{
  weir_any weir_arguments[{count}], weir_result = {{WEIR_NONE, 0, {{0}}}};
  for (int weir_k = 0; weir_k < {count}; ++weir_k) {{
    weir_arguments[weir_k] = weir_result;
    weir_arguments[weir_k].type_index = WEIR_TENSOR;
  }}
{tensors}  return {symbol}(0, weir_arguments, {count}, &weir_result);
}}

)",
                     fmt::arg("symbol", function.symbol), fmt::arg("name", c_global(interface, function.name)),
                     fmt::arg("parameters", c_list(parameters)), fmt::arg("tensors", tensors),
                     fmt::arg("count", parameters.size()));
}

}  // namespace

std::string_view packed_types() {
  return R"(/* The types of packed calls. They have the layout of DLPack's DLTensor and TVM-FFI's TVMFFIAny. */
#ifndef WEIR_PACKED_TYPES
#define WEIR_PACKED_TYPES

#include <stdint.h>

enum { WEIR_CPU = 1, WEIR_CUDA = 2 };                                                   /* device types */
enum { WEIR_INT = 0, WEIR_UINT = 1, WEIR_FLOAT = 2, WEIR_BFLOAT = 4, WEIR_BOOL = 6 };   /* codes of elements */
enum { WEIR_NONE = 0, WEIR_TENSOR = 7 };                                                /* type indices */

typedef struct weir_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} weir_dtype;

typedef struct weir_tensor {
  void *data;
  struct {
    int32_t device_type;
    int32_t device_id;
  } device;
  int32_t ndim;
  weir_dtype dtype;
  int64_t *shape;
  int64_t *strides; /* in elements */
  uint64_t byte_offset;
} weir_tensor;

typedef struct weir_any {
  int32_t type_index;
  uint32_t zero_padding;
  union {
    int64_t integer;
    weir_tensor *tensor;
  } as;
} weir_any;

#endif
)";
}

std::string packed_dtype(Scalar type) {
  const char* code = type == Scalar::boolean ? "BOOL"
                     : type == Scalar::bf16  ? "BFLOAT"
                     : is_float(type)        ? "FLOAT"
                     : is_unsigned(type)     ? "UINT"
                                             : "INT";
  return fmt::format("{{WEIR_{}, {}, 1}}", code, 8 * size_of(type));
}

std::string packed_functions(const Module& module, const Interface& interface) {
  std::set<std::string> declarations;
  std::string definitions;
  for (const Function& function : module.functions) {
    if (function.symbol.empty()) continue;
    if (is_generated(function.symbol, module, interface)) {
      fail("a kernel cannot be named {}, since the generated code has a use for such names", function.symbol);
    }
    declarations.insert(fmt::format("int {}(void *, const weir_any *, int32_t, weir_any *);\n", function.symbol));
    definitions += packed_function(interface, function);
  }
  if (declarations.empty()) return "";
  return fmt::format("{}{}{}\n{}", kBeginLinkage, fmt::join(declarations, ""), kEndLinkage, definitions);
}

// It is an array of one, so that its name is a pointer, as a parameter's is.
std::string packed_tensor(const Buffer& buffer, const std::string& pointer) {
  const Shape shape = shape_of(buffer);
  Shape extents = strides_of(shape);
  extents.insert(extents.begin(), shape.begin(), shape.end());
  if (extents.empty()) extents.push_back(0);  // C has no empty arrays.
  return fmt::format(
      "static const int64_t weir_extents_{0}[] = {{{1}}};\n"
      "weir_tensor {0}[] = {{\n"
      "    {{(void *)({2}), {{WEIR_CPU, 0}}, {3}, {4}, (int64_t *)weir_extents_{0}, (int64_t *)weir_extents_{0} + {3}, "
      "0}}}};\n",
      c_local(buffer.name), fmt::join(extents, ", "), pointer, shape.size(), packed_dtype(buffer.type.scalar));
}

std::string packed_source(std::string_view file_name, std::string_view contents,
                          const std::map<std::string, std::string>& renamed) {
  contents = without_byte_order_mark(contents);  // C compilers take one only at the start of a file.
  const std::string name = c_string_text(file_name);
  std::string macros;
  for (const auto& [before, after] : renamed) macros += fmt::format("#define {} {}\n", before, after);
  return fmt::format("/* A copy of {0}. Edit that, and compile the model again. */\n{1}{2}#line 1 \"{0}\"\n{3}\n\n{4}",
                     name, macros, kBeginLinkage, contents, kEndLinkage);
}

}  // namespace weir
