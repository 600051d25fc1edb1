#include "weir/import/conversion.h"

#include <algorithm>
#include <cmath>

#include "weir/support/error.h"

namespace weir {

std::optional<Array> same_numbers_as(Scalar type, const Array& array) {
  if (array.type() == type) return array;
  const bool floats = is_float(type) && is_float(array.type());
  if (!floats && !(is_integer(type) && is_integer(array.type()))) return std::nullopt;
  const Array result = floats ? Array::of_reals(type, array.shape(), array.reals())
                              : Array::of_integers(type, array.shape(), array.integers());
  for (int64_t i = 0; i < array.size(); ++i) {
    const double before = to_double(array.type(), array.at(i));
    const double after = to_double(type, result.at(i));
    if (floats ? std::isinf(after) != std::isinf(before) : after != before) {
      fail("element {} is {}, which {} cannot hold", i, before, numpy_name(type));
    }
  }
  return result;
}

Array quantized_for(const Port& port, const Array& reals) {
  if (!port.quantization) fail("the input is not quantized");
  const auto& [scales, zero_point, axis] = *port.quantization;
  const int64_t stride = scales.size() == 1 ? 1 : strides_of(reals.shape())[axis];
  std::vector<double> values = reals.reals();
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) fail("element {} is NaN, which cannot be quantized", i);
    const double steps = std::round(static_cast<float>(values[i]) / scales[i / stride % scales.size()]);
    values[i] = std::clamp<double>(steps + zero_point, lowest(port.type), highest(port.type));
  }
  return Array::of_reals(port.type, reals.shape(), values);
}

}  // namespace weir
