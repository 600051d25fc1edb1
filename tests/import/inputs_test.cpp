#include "weir/import/inputs.h"

#include <gmock/gmock.h>

#include "weir/support/error.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<Interval> fixed(const Shape& shape) {
  std::vector<Interval> ranges;
  for (const int64_t extent : shape) ranges.push_back({extent, extent});
  return ranges;
}

class Inputs : public testing::Test {
 protected:
  Inputs() {
    options.notice = [this](const std::string& text) { notices.push_back(text); };
  }

  void declare(const std::string& name, const std::vector<Dimension>& dimensions) {
    inputs.push_back({name, Scalar::f32, dimensions});
  }

  Graph bound() {
    Builder b;
    bind_inputs(b, inputs, options);
    refuse_unused_dims(b, inputs);
    return std::move(b).finish();
  }

  // Of the graph's inputs.
  std::vector<Shape> shapes() {
    std::vector<Shape> result;
    for (const Boundary& input : bound().inputs) result.push_back(input.port.shape);
    return result;
  }

  std::vector<std::string> extents() {
    std::vector<std::string> result;
    for (const Boundary& input : bound().inputs) result.push_back(extents_of(input.port).text());
    return result;
  }

  void expect_error(const std::string& text) {
    EXPECT_THAT([&] { shapes(); }, testing::ThrowsMessage<Error>(HasSubstr(text)));
  }

  const Dimension batch{.symbol = "batch"};
  const Dimension open;
  std::vector<DeclaredInput> inputs;
  ImportOptions options;
  std::vector<std::string> notices;
};

TEST_F(Inputs, LoneDynamicBatchIsOneWithANotice) {
  declare("image", {batch, {3}});
  EXPECT_THAT(shapes(), ElementsAre(Shape{1, 3}));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("\"image\" has a dynamic batch")));
}

TEST_F(Inputs, OtherDynamicDimensionsNeedAShape) {
  declare("image", {batch, {3}, open});
  expect_error("dynamic shape batch x 3 x ?; fix it with an option like --shape image=1x3x1");
  options.shapes["image"] = fixed({2, 3, 7});
  EXPECT_THAT(shapes(), ElementsAre(Shape{2, 3, 7}));
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(Inputs, DimFixesASymbolInEveryInput) {
  const Dimension length{.symbol = "length"};
  declare("ids", {batch, length});
  declare("mask", {length, length});
  expect_error("an option like --dim batch=1 --dim length=1 or --shape ids=1x1");
  options.dims["length"] = {5, 5};
  EXPECT_THAT(shapes(), ElementsAre(Shape{1, 5}, Shape{5, 5}));
  options.shapes["ids"] = fixed({1, 6});
  expect_error("the shape 1x6, but the model declares batch x 5 (--dim length=5)");
}

TEST_F(Inputs, DimNeedsANameFromTheModel) {
  options.dims["size"] = {5, 5};
  declare("image", {open});
  expect_error("the model names no dimension");
  declare("mask", {batch});
  expect_error(R"("size", which is no dimension of an input; the model has "batch")");
}

TEST_F(Inputs, OpenDimensionShowsTheRangeToAdd) {
  declare("ids", {batch, {.symbol = "length"}});
  expect_error("leave it to run time with one like --dim length=1..512");
  options.dims["lenght"] = {1, 8};
  expect_error(R"(--dim names "lenght", which is no dimension)");
  inputs.front().dimensions->back() = open;
  expect_error("leave it to run time with one like --shape ids=1x1..512");
}

TEST_F(Inputs, RangesBecomeDimensionsInOrderOfAppearance) {
  declare("ids", {{.symbol = "rows"}, {.symbol = "columns"}});
  declare("mask", {batch, {.symbol = "rows"}});
  options.dims = {{"columns", {0, 4}}, {"rows", {1, 9}}};
  options.given_shapes = {{2, 3}, {5, 2}};
  EXPECT_THAT(extents(), ElementsAre("rows x columns", "5 x rows"));
  EXPECT_THAT(shapes(), ElementsAre(Shape{9, 4}, Shape{5, 9}));
  EXPECT_EQ(bound().dims.front().name, "rows");
}

TEST_F(Inputs, RangeInAShapeTakesTheModelsNameOrItsPosition) {
  const Dimension unknown{.symbol = "?"};
  declare("mask", {batch});
  declare("image", {batch, {224}, open, unknown, unknown});
  declare("other", {batch});
  options.shapes["image"] = {{1, 4}, {8, 300}, {2, 2}, {1, 3}, {1, 3}};
  options.shapes["other"] = {{1, 5}};
  EXPECT_THAT(extents(), ElementsAre("batch", "batch x image_1 x 2 x image_3 x image_4", "other_0"));
  options.dims["batch"] = {1, 5};
  expect_error("the shape 1..4x8..300x2x1..3x1..3, but the model declares 1..5 (--dim batch=1..5) x 224");
}

TEST_F(Inputs, SymbolCarriesToOtherInputs) {
  declare("mask", {batch});
  declare("image", {batch, {3}});
  options.shapes["image"] = fixed({4, 3});
  EXPECT_THAT(shapes(), ElementsAre(Shape{4}, Shape{4, 3}));
}

TEST_F(Inputs, ShapeCannotChangeWhatIsFixed) {
  declare("image", {batch, {3}});
  options.shapes["image"] = fixed({1, 4});
  expect_error("the shape 1x4, but the model declares batch x 3");
  options.shapes["image"] = fixed({3});
  expect_error("the shape 3, but");
}

TEST_F(Inputs, UnknownNameListsTheRealOnes) {
  declare("image", {});
  declare("mask", {});
  options.shapes["input"] = fixed({1});
  expect_error(R"(--shape names "input", which is not an input; the model has "image", "mask")");
}

TEST_F(Inputs, GivenShapesSkipConstantsAndFillOnlyWhatIsOpen) {
  declare("rate", {{1}});
  declare("audio", {open, {2}});
  declare("gain", {open});
  options.constants.emplace("rate", Array::of_reals(Scalar::f32, {1}, {8000}));
  options.shapes["gain"] = fixed({5});
  options.given_shapes = {{7, 9}, {6}};
  EXPECT_THAT(shapes(), ElementsAre(Shape{7, 2}, Shape{5}));
}

TEST_F(Inputs, ConstantMustHaveTheDeclaredType) {
  declare("rate", {});
  options.constants.emplace("rate", Array::of_integers(Scalar::i64, {}, {8000}));
  expect_error("int64 values, but the model declares float32");
}

TEST_F(Inputs, OpenRankComesFromTheArray) {
  inputs.push_back({"x"});
  expect_error("has no declared shape");
  options.given_shapes = {{2, 2}};
  EXPECT_THAT(shapes(), ElementsAre(Shape{2, 2}));
}

}  // namespace
}  // namespace weir
