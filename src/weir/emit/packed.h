// Packed calls, both ways, in the C convention of TVM-FFI:
//
//   int function(void *handle, const TVMFFIAny *arguments, int32_t count, TVMFFIAny *result);
//
// The generated code has types of its own with the layout of TVM's and DLPack's, so it needs neither's header.
#pragma once

#include <map>

#include "weir/emit/interface.h"
#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// The types, behind a guard. They are in NAME.h, and for kernels that serve any model also in this file.
inline constexpr std::string_view kPackedHeader = "weir_packed.h";
std::string_view packed_types();

// `{code, bits, lanes}`
std::string packed_dtype(Scalar type);

// Declares the symbol of each packed function of the module, and defines a C function that calls it with its tensors
// and returns the status. Throws Error for a symbol that the generated code has a use for.
std::string packed_functions(const Module& module, const Interface& interface);

// Statements that declare a complete DLTensor on the stack, under the buffer's name, for the bytes at a pointer.
std::string packed_tensor(const Buffer& buffer, const std::string& pointer);

// A user's C file as a source of the model, with C linkage and with these functions renamed.
std::string packed_source(std::string_view file_name, std::string_view contents,
                          const std::map<std::string, std::string>& renamed);

// __tvm_ffi_NAME, and __tvm_ffi_NAME_reset if there is state, in terms of NAME_run. Both are empty without
// `packed_entry`, and throw Error for options that it cannot serve.
std::string packed_entry_declarations(const Interface& interface, const Target& target);
std::string packed_entry(const Interface& interface, const Target& target);

}  // namespace weir
