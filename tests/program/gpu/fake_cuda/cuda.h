// The driver's tensor maps, for a CPU. It checks what the driver's documentation asks of them.
#pragma once

#include "cuda_runtime.h"

using cuuint32_t = uint32_t;
using cuuint64_t = uint64_t;
enum CUresult { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE };
enum { CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE };

// Here each of these stands for its bytes.
enum CUtensorMapDataType {
  CU_TENSOR_MAP_DATA_TYPE_UINT8 = 1,
  CU_TENSOR_MAP_DATA_TYPE_UINT16 = 2,
  CU_TENSOR_MAP_DATA_TYPE_UINT32 = 4,
  CU_TENSOR_MAP_DATA_TYPE_UINT64 = 8,
};
enum CUtensorMapSwizzle {
  CU_TENSOR_MAP_SWIZZLE_NONE = 0,
  CU_TENSOR_MAP_SWIZZLE_32B = 32,
  CU_TENSOR_MAP_SWIZZLE_64B = 64,
  CU_TENSOR_MAP_SWIZZLE_128B = 128,
};

// The innermost axis comes first.
struct CUtensorMap {
  const uint8_t* array;
  unsigned element;
  unsigned swizzle;
  int64_t extents[5];
  int64_t strides[5];
  int64_t box[5];
};

inline CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* array,
                                       const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                       const cuuint32_t* steps, int /*interleave*/, CUtensorMapSwizzle swizzle,
                                       int /*promotion*/, int /*fill*/) {
  *map = {static_cast<const uint8_t*>(array), type, swizzle};
  bool valid = reinterpret_cast<uintptr_t>(array) % 16 == 0 && box[0] * type % 16 == 0 &&
               (swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || box[0] * type <= swizzle);
  for (unsigned axis = 0; axis < rank; ++axis) {
    map->extents[axis] = extents[axis];
    map->strides[axis] = axis == 0 ? type : strides[axis - 1];
    map->box[axis] = box[axis];
    valid = valid && (axis == 0 || strides[axis - 1] % 16 == 0) && box[axis] <= 256 && steps[axis] == 1;
  }
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

inline cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, int /*version*/, int /*flags*/,
                                                    void* /*status*/) {
  *function =
      std::strcmp(name, "cuTensorMapEncodeTiled") == 0 ? reinterpret_cast<void*>(cuTensorMapEncodeTiled) : nullptr;
  return cudaSuccess;
}
