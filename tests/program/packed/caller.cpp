// Calls a packed model with TVM-FFI's own types, after checking that Weir's have their layout.
#include <tvm/ffi/c_api.h>

#include <cstddef>
#include <cstdio>

#include "model.h"

static_assert(sizeof(weir_any) == sizeof(TVMFFIAny) && offsetof(weir_any, as) == offsetof(TVMFFIAny, v_ptr));
static_assert(offsetof(weir_any, zero_padding) == offsetof(TVMFFIAny, zero_padding));
static_assert(sizeof(weir_tensor) == sizeof(DLTensor) && offsetof(weir_tensor, ndim) == offsetof(DLTensor, ndim));
static_assert(offsetof(weir_tensor, dtype) == offsetof(DLTensor, dtype));
static_assert(offsetof(weir_tensor, strides) == offsetof(DLTensor, strides));
static_assert(offsetof(weir_tensor, device) == offsetof(DLTensor, device));
static_assert(offsetof(weir_tensor, shape) == offsetof(DLTensor, shape));
static_assert(offsetof(weir_tensor, byte_offset) == offsetof(DLTensor, byte_offset));
static_assert(sizeof(TVMFFIObject) == 24 && kTVMFFITensor == 70 && kDLCUDAHost == 3 && kDLCUDAManaged == 13);
static_assert(+WEIR_NONE == kTVMFFINone && +WEIR_TENSOR == kTVMFFIDLTensorPtr);
static_assert(+WEIR_CPU == kDLCPU && +WEIR_CUDA == kDLCUDA && +WEIR_INT == kDLInt && +WEIR_UINT == kDLUInt);
static_assert(+WEIR_FLOAT == kDLFloat && +WEIR_BFLOAT == kDLBfloat && +WEIR_BOOL == kDLBool);

static int stream_device = -1;

void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message) { std::printf("%s: %s\n", kind, message); }

extern "C" void* TVMFFIEnvGetStream(int32_t /*device_type*/, int32_t device_id) {
  stream_device = device_id;
  return nullptr;
}

int main() {
  alignas(16) float x[] = {0, 0, 0, 0, 2, 3, 4, 5};
  alignas(16) float y[4];
  int64_t extent = 4;
  DLTensor tensors[] = {{x, {DEVICE, 0}, 1, {kDLFloat, 32, 1}, &extent, nullptr, 16},
                        {y, {DEVICE, 0}, 1, {kDLFloat, 32, 1}, &extent, nullptr, 0}};
  TVMFFIAny arguments[2]{};
  TVMFFIAny result{};
  for (int k = 0; k < 2; ++k) {
    arguments[k].type_index = kTVMFFIDLTensorPtr;
    arguments[k].v_ptr = &tensors[k];
  }
  const auto call = reinterpret_cast<TVMFFISafeCallType>(__tvm_ffi_model);
  if (call(nullptr, arguments, 2, &result) != 0) return 1;
  std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  if (stream_device >= 0) std::printf("the stream of device %d\n", stream_device);
  tensors[1].device.device_type = kDLVulkan;
  return call(nullptr, arguments, 2, &result) == -1 ? 0 : 1;
}
