#include "weir/import/tflite/node.h"

#include "weir/support/error.h"

namespace weir::tflite {
namespace {

bool is_quantized_type(Scalar type) { return type == Scalar::i8 || type == Scalar::u8 || type == Scalar::i16; }

}  // namespace

bool Node::is_quantized() { return is_quantized_type(input(0).type); }

const Tensor& Node::plain_input(size_t k) {
  if (is_quantized_type(input(k).type)) fail("{} operands are not supported", numpy_name(input(k).type));
  return input(k);
}

ops::Limits limits_of(schema::Activation activation) {
  switch (activation) {
    case schema::Activation::NONE: return {};
    case schema::Activation::RELU: return {.low = 0};
    case schema::Activation::RELU_N1_TO_1: return {-1, 1};
    case schema::Activation::RELU6: return {0, 6};
    default: fail("the fused activation {} is not supported", schema::EnumNameActivation(activation));
  }
}

}  // namespace weir::tflite
