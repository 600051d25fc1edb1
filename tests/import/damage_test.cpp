// A damaged file gives a graph or an Error: never a crash, and never another exception.
#include <gtest/gtest.h>
#include <onnx.pb.h>
#include <tflite_generated.h>

#include "weir/import/import.h"
#include "weir/support/error.h"

namespace weir {
namespace {

using File = std::vector<std::byte>;

File file_of(const void* data, size_t size) {
  const auto* bytes = static_cast<const std::byte*>(data);
  return {bytes, bytes + size};
}

// One strided convolution.
File onnx_file() {
  using namespace onnx;
  schema::Model model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(13);
  schema::Graph& graph = *model.mutable_graph();
  graph.add_input()->set_name("x");
  graph.add_output()->set_name("y");
  schema::TensorType& type = *graph.mutable_input(0)->mutable_type()->mutable_tensor_type();
  type.set_data_type(schema::FLOAT);
  for (const int extent : {1, 1, 9}) type.mutable_shape()->add_dim()->set_extent(extent);

  schema::Tensor& weights = *graph.add_initializer();
  weights.set_name("w");
  weights.set_data_type(schema::FLOAT);
  for (const int extent : {1, 1, 2}) weights.add_dims(extent);
  weights.set_raw_data(std::string(8, '?'));

  schema::Node& node = *graph.add_node();
  node.set_op_type("Conv");
  node.add_input("x");
  node.add_input("w");
  node.add_output("y");
  schema::Attribute& strides = *node.add_attribute();
  strides.set_name("strides");
  strides.set_kind(schema::Attribute::INTEGERS);
  strides.add_integers(2);

  const std::string text = model.SerializeAsString();
  return file_of(text.data(), text.size());
}

// One int8 convolution.
File tflite_file() {
  using namespace tflite::schema;
  ModelT model;
  model.version = 3;
  model.codes.emplace_back(std::make_unique<OperatorCodeT>())->code = Builtin::CONV_2D;
  model.buffers.push_back(std::make_unique<BufferT>());
  model.buffers.emplace_back(std::make_unique<BufferT>())->data = {1, 2, 3, 4};

  SubgraphT& graph = *model.subgraphs.emplace_back(std::make_unique<SubgraphT>());
  for (const std::vector<int32_t>& shape : {std::vector{1, 4, 4, 1}, {1, 2, 2, 1}, {1, 4, 4, 1}}) {
    TensorT& tensor = *graph.tensors.emplace_back(std::make_unique<TensorT>());
    tensor.shape = shape;
    tensor.type = TensorType::INT8;
    tensor.quantization = std::make_unique<QuantizationT>();
    tensor.quantization->scales = {0.25F};
    tensor.quantization->zero_points = {0};
  }
  graph.tensors[1]->buffer = 1;
  graph.inputs = {0};
  graph.outputs = {2};

  OperatorT& op = *graph.operators.emplace_back(std::make_unique<OperatorT>());
  op.inputs = {0, 1, -1};
  op.outputs = {2};
  ConvOptionsT options;
  options.stride_x = options.stride_y = 1;
  op.options.Set(std::move(options));

  flatbuffers::FlatBufferBuilder builder;
  FinishModelBuffer(builder, Model::Pack(builder, &model));
  return file_of(builder.GetBufferPointer(), builder.GetSize());
}

bool imports(ModelFormat format, const File& file) {
  try {
    import_model(format, Array(Scalar::u8, {std::ssize(file)}, file), {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

class Damage : public testing::TestWithParam<ModelFormat> {
 protected:
  const File whole = GetParam() == ModelFormat::onnx ? onnx_file() : tflite_file();
};

TEST_P(Damage, CutOffFileKeepsItsFormatAndIsRefused) {
  ASSERT_TRUE(imports(GetParam(), whole));
  for (ptrdiff_t size = 0; size < std::ssize(whole); ++size) {
    const File cut(whole.begin(), whole.begin() + size);
    EXPECT_FALSE(imports(GetParam(), cut)) << size;
    EXPECT_TRUE(size < 8 || model_format(cut) == GetParam()) << size;
  }
}

TEST_P(Damage, AnyByteMayBeWrong) {
  for (size_t position = 0; position < whole.size(); ++position) {
    for (const int value : {0, 1, 3, 0x7f, 0x80, 0xff}) {
      File file = whole;
      file[position] = static_cast<std::byte>(value);
      EXPECT_NO_THROW(imports(GetParam(), file)) << position << " = " << value;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, Damage, testing::Values(ModelFormat::onnx, ModelFormat::tflite));

TEST(ModelFormat, OtherFilesHaveNone) {
  for (const std::string text : {"", "\x08", "function main() {}", "\x93NUMPY\x01", "PK\x03\x04 a zip file"}) {
    EXPECT_EQ(model_format(file_of(text.data(), text.size())), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace weir
