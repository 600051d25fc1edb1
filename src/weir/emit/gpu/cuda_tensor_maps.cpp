#include "weir/emit/gpu/cuda_tensor_maps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "weir/ir/intrinsics.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// The driver's function is looked up, so that nothing links with libcuda. It needs a context, which a new thread gets
// from cudaSetDevice.
constexpr std::string_view kDescribeArray = R"(template <unsigned Rank>
static cudaError_t weir_describe(CUtensorMap *map, const void *array, CUtensorMapDataType type, cuuint64_t bytes,
                                 const cuuint64_t (&extents)[Rank], cuuint32_t rows, cuuint32_t columns,
                                 CUtensorMapSwizzle swizzle) {
  static thread_local void *encode = nullptr;
  if (encode == nullptr) {
    int device;
    WEIR_TRY(cudaGetDevice(&device));
    WEIR_TRY(cudaSetDevice(device));
    WEIR_TRY(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault, nullptr));
  }
  if (encode == nullptr) return cudaErrorNotSupported;
  cuuint64_t strides[Rank];
  for (unsigned axis = 0; axis < Rank; ++axis) strides[axis] = bytes *= extents[axis];
  const cuuint32_t box[] = {columns, rows, 1, 1, 1}, steps[] = {1, 1, 1, 1, 1};
  const CUresult result = ((decltype(&cuTensorMapEncodeTiled))encode)(
      map, type, Rank, (void *)array, extents, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
})";

}  // namespace

bool describes(const TensorMap& map, const Intrinsic& copy) {
  return map.array.name == copy.slices[2].buffer && map.box == copy.values;
}

std::vector<TensorMap> tensor_maps_of(const Function& kernel) {
  std::vector<TensorMap> maps;
  walk(kernel.body, [&](const Stmt& stmt) {
    const auto* copy = std::get_if<Intrinsic>(&stmt);
    if (copy == nullptr || copy->primitive != Primitive::copy_bulk ||
        std::ranges::any_of(maps, [&](const TensorMap& it) { return describes(it, *copy); })) {
      return;
    }
    const std::string& array = copy->slices[2].buffer;
    const auto parameter =
        std::ranges::find_if(kernel.parameters, [&](const Parameter& it) { return name_of(it) == array; });
    if (parameter == kernel.parameters.end())
      fail("a bulk copy reads a parameter of its kernel, and {} is none", array);
    maps.push_back({std::get<Buffer>(*parameter), copy->values, fmt::format("weir_map{}", maps.size())});
  });
  return maps;
}

std::string cuda_tensor_map(const TensorMap& map, const std::string& pointer, CHelpers& helpers) {
  helpers.add("describe", kDescribeArray);
  const Shape shape = shape_of(map.array);
  const Bytes element = size_of(map.array.type);
  const int64_t swizzle = as_integer(map.box[2]).value();
  return fmt::format(
      "CUtensorMap {0};\nWEIR_TRY(weir_describe<{1}>(&{0}, {2}, CU_TENSOR_MAP_DATA_TYPE_UINT{3}, {4}, {{{5}}}, {6}, "
      "{7}, "
      "CU_TENSOR_MAP_SWIZZLE_{8}));\n",
      map.name, shape.size(), pointer, 8 * element, element, fmt::join(shape.rbegin(), shape.rend(), ", "),
      as_integer(map.box[0]).value(), as_integer(map.box[1]).value(),
      swizzle == 0 ? "NONE" : fmt::format("{}B", swizzle));
}

}  // namespace weir
