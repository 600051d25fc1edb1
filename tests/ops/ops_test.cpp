// What no oracle can check: the forms that later stages rely on, behaviour that frameworks leave open, and errors.
// tests/program/operators compares values with the frameworks'.
#include <gmock/gmock.h>

#include "weir/graph/evaluate.h"
#include "weir/ir/bounds.h"
#include "weir/ops/convolution.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/matrix.h"
#include "weir/ops/pad.h"
#include "weir/ops/pool.h"
#include "weir/ops/quantized_softmax.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/resize.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Ops : public testing::Test {
 protected:
  Tensor input(const Shape& shape, Scalar type = Scalar::f32) { return b.input({"x", type, shape}); }
  Tensor int8_input(const Shape& shape, Affine affine) { return with_affine(input(shape, Scalar::i8), affine); }

  Tensor ones(const Shape& shape, Scalar type = Scalar::f32) {
    return b.constant(Array::of_integers(type, shape, std::vector<int64_t>(element_count(shape), 1)));
  }

  Graph graph_of(const Tensor& result) {
    b.output("y", result);
    return std::move(b).finish();
  }

  Part only_part(const Tensor& result) {
    const Graph graph = graph_of(result);
    EXPECT_THAT(graph.parts, SizeIs(1));
    return graph.parts.at(0);
  }

  static std::string error_of(const std::function<void()>& build) {
    try {
      build();
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  Builder b;
};

TEST_F(Ops, ConvolutionGuardsOnlyTheSidesThatItCanLeave) {
  // Rows get one element of padding, after them. Columns get none.
  const Window window{.strides = {2, 2}, .padding = Padding::same_more_after};
  const Part part = only_part(convolution(b, input({1, 8, 8, 4}), ones({5, 3, 2, 4}), {window}, {}));
  ASSERT_TRUE(is_contraction(part));
  EXPECT_THAT(shape_of(part.reduction->axes), ElementsAre(3, 2, 4));
  EXPECT_THAT(find_all(part.reduction->term, Op::less), SizeIs(1));
  EXPECT_THAT(find_all(part.reduction->term, Op::less_equal), IsEmpty());
}

TEST_F(Ops, Int8EpilogueHoldsNothingThatIsNotNeeded) {
  // ReLU at a zero point of -128 is the saturation, and multipliers below 1 need no left shift.
  Tensor weights = ones({2, 16}, Scalar::i8);
  weights.quantization = Quantization{.scales = {0.01F, 0.02F}};
  const Finish finish{.activation = {.low = 0}, .output = {0.1F, -128}};
  const Part part = only_part(dense(b, int8_input({1, 16}, {0.1F, 7}), weights, finish));
  ASSERT_TRUE(is_contraction(part));
  EXPECT_THAT(find_all(part.reduction->term, Op::add), IsEmpty()) << "the input's zero point belongs in the bias";
  for (const Op op : {Op::min, Op::max, Op::shift_left}) EXPECT_THAT(find_all(part.value, op), IsEmpty());
}

TEST_F(Ops, AverageWithoutPaddingMultipliesByALiteral) {
  const Part part = only_part(average_pool(b, input({1, 4, 4, 3}), {.kernel = {2, 2}}));
  EXPECT_TRUE(part.value == total(Scalar::f32) * 0.25);
}

TEST_F(Ops, ResizeLetsAStripeReadOnlyItsOwnRows) {
  const Position position = [](size_t, const Expr& i) { return (cast(Scalar::f64, i) + 0.5) * 2 / 3; };
  const Part part = only_part(resize_nearest(b, input({10}), {15}, position));
  EXPECT_EQ(bounds(part.value.arg(0), {{"i0", {6, 8}}}), (Interval{4, 5}));
}

TEST_F(Ops, WhatChangesNothingReturnsItsInput) {
  const Tensor x = input({2, 3});
  const Position same = [](size_t, const Expr& i) { return cast(Scalar::f64, i); };
  for (const Tensor& y :
       {reshape(b, x, {-1, 3}), transpose(b, x, {0, 1}), expand(b, x, {3}), tile(b, x, {1, 1}),
        slice(b, x, {{}, {0, 9}}), concatenate(b, {ones({0, 3}), x}, 0), pad(b, x, {{0, 0}, {0, 0}}),
        cast_to(b, x, x.type), resize_nearest(b, x, x.shape, same), resize_linear(b, x, x.shape, same)}) {
    EXPECT_EQ(y.id, x.id);
  }
}

TEST_F(Ops, GatherClampsIndicesThatComeFromData) {
  const Tensor table = b.constant(Array::of_integers(Scalar::i32, {3}, {10, 20, 30}));
  const Graph graph = graph_of(gather(b, table, 0, input({5}, Scalar::i64)));
  const Array indices = Array::of_integers(Scalar::i64, {5}, {-2, 3, -4, int64_t{1} << 32, INT64_MIN});
  EXPECT_THAT(evaluate(graph, {indices})[0].integers(), ElementsAre(20, 30, 10, 30, 10));
}

// TFLite's own kernel shifts by more than 31 bits here.
TEST_F(Ops, Int8SoftmaxOfManyEqualValuesIsZero) {
  const Tensor x = with_affine(ones({600}, Scalar::i8), {0.1F, 0});
  EXPECT_THAT(quantized_softmax(b, x, 1).data->integers(), Each(-128));
}

TEST(Multiplier, StaysInRangeAtItsEdges) {
  EXPECT_EQ(multiplier_for(0.00125), (Multiplier{1374389535, -9}));
  EXPECT_EQ(multiplier_for(1 - 0x1p-40), (Multiplier{1 << 30, 1}));
  EXPECT_EQ(multiplier_for(0x1p-40), Multiplier{});
  EXPECT_THROW(multiplier_for(0x1p40), Error);
}

TEST(Multiplier, RoundsTwice) {
  EXPECT_EQ(rescale(1, multiplier_for(0.25)), 1);  // 1/2 goes up to 1, and so does half of that.
  EXPECT_EQ(rescale(-1, multiplier_for(0.25)), 0);
}

TEST_F(Ops, ErrorsSayWhatIsWrong) {
  const Tensor x = input({1, 4, 4, 6});
  const Tensor bytes = int8_input({1, 4}, {});
  Tensor weights = ones({3, 4}, Scalar::i8);
  weights.quantization = Quantization{.scales = {1, 1}};
  const std::pair<std::string, std::function<void()>> cases[] = {
      {"1x4x4x6 and 4 do not broadcast", [&] { binary(b, x, ones({4}), binary_op<Op::add>); }},
      {"different types, float32 and int32", [&] { binary(b, x, ones({6}, Scalar::i32), binary_op<Op::add>); }},
      {"4 input and 2 output channels do not suit an input with 6",
       [&] {
         convolution(b, x, ones({2, 1, 1, 4}), {}, {});
       }},
      {"spans 5 elements does not fit",
       [&] {
         convolution(b, x, ones({2, 5, 1, 6}), {}, {});
       }},
      {"the bias must have the shape 2, not 3",
       [&] {
         convolution(b, x, ones({2, 1, 1, 6}), {}, {ones({3})});
       }},
      {"the stride is given for 1 axes",
       [&] {
         max_pool(b, x, {{2, 2}, {.strides = {1}}});
       }},
      {"2 scales along axis 0 do not suit", [&] { dense(b, bytes, weights, {}); }},
      {"cannot be multiplied: 6 is not 5",
       [&] {
         matrix_product(b, x, ones({5, 2}));
       }},
      {"96 elements cannot take the shape 5x-1",
       [&] {
         reshape(b, x, {5, -1});
       }},
      {"[0, 1, 1, 3] is not an order of 4 axes",
       [&] {
         transpose(b, x, {0, 1, 1, 3});
       }},
      {"axis 1 of the shape 1x4x4x6 cannot be squeezed", [&] { squeeze(b, x, {1}); }},
      {"axis 4 is outside a tensor of rank 4",
       [&] {
         concatenate(b, {x, x}, 4);
       }},
      {"cannot be joined along axis 1",
       [&] {
         concatenate(b, {x, ones({1, 4, 4, 5})}, 1);
       }},
      {"cannot be split into [7, -1]",
       [&] {
         split(b, x, 3, {7, -1});
       }},
      {"step cannot be 0",
       [&] {
         slice(b, bytes, {{}, {.step = 0}});
       }},
      {"the index 1 is outside an axis of 1", [&] { gather(b, x, 0, ones({}, Scalar::i64)); }},
  };
  for (const auto& [message, build] : cases) EXPECT_THAT(error_of(build), HasSubstr(message));
}

}  // namespace
}  // namespace weir::ops
