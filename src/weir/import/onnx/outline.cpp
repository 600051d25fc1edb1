#include "weir/import/onnx/outline.h"

#include <onnx.pb.h>

#include <algorithm>
#include <optional>

#include "weir/support/files.h"

namespace weir::onnx {
namespace {

// A shorter message is left as it is.
constexpr size_t kLeastOutlined = 4096;

// Protobuf's parser refuses deeper messages.
constexpr int kDeepestMessage = 100;

enum class Message { model, function, graph, node, attribute, tensor };

struct Nesting {
  Message outer;
  uint64_t field;
  Message inner;
};

// These are all the ways from a model to a dense tensor.
constexpr Nesting kNestings[] = {
    {Message::model, schema::Model::kGraphFieldNumber, Message::graph},
    {Message::model, schema::Model::kFunctionsFieldNumber, Message::function},
    {Message::function, schema::Function::kNodeFieldNumber, Message::node},
    {Message::function, schema::Function::kDefaultsFieldNumber, Message::attribute},
    {Message::graph, schema::Graph::kNodeFieldNumber, Message::node},
    {Message::graph, schema::Graph::kInitializerFieldNumber, Message::tensor},
    {Message::node, schema::Node::kAttributeFieldNumber, Message::attribute},
    {Message::attribute, schema::Attribute::kGraphFieldNumber, Message::graph},
    {Message::attribute, schema::Attribute::kTensorFieldNumber, Message::tensor},
};

// The low three bits of a field's tag. The rest is its number.
enum WireType : uint64_t { kVarint = 0, kEightBytes = 1, kCounted = 2, kFourBytes = 5 };

struct WireField {
  uint64_t number = 0;
  std::string_view whole;
  std::string_view counted;  // the bytes of a string, a message or a packed list
};

// Seven bits to a byte, the lowest first. Each byte but the last has its top bit set.
std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// The bytes that are left of a field after its tag, and after the number that it may start with.
std::optional<uint64_t> take_length(std::string_view& bytes, uint64_t type) {
  switch (type) {
    case kVarint: return take_varint(bytes) ? std::optional<uint64_t>(0) : std::nullopt;
    case kEightBytes: return 8;
    case kCounted: return take_varint(bytes);
    case kFourBytes: return 4;
    default: return std::nullopt;
  }
}

// Nothing if the message is damaged or has a group, which protobuf's parser is then left to judge.
std::optional<std::vector<WireField>> wire_fields(std::string_view bytes) {
  std::vector<WireField> fields;
  while (!bytes.empty()) {
    const std::string_view from_tag = bytes;
    const std::optional<uint64_t> tag = take_varint(bytes);
    if (!tag) return std::nullopt;
    const std::optional<uint64_t> length = take_length(bytes, *tag % 8);
    if (!length || *length > bytes.size()) return std::nullopt;
    fields.push_back({*tag / 8, from_tag.substr(0, from_tag.size() - bytes.size() + *length),
                      bytes.substr(0, *tag % 8 == kCounted ? *length : 0)});
    bytes.remove_prefix(*length);
  }
  return fields;
}

// A packed list of floats has the same bytes as their raw data.
bool holds_elements(const WireField& field) {
  return field.number == schema::Tensor::kRawDataFieldNumber || field.number == schema::Tensor::kFloatDataFieldNumber;
}

std::string outline_of(std::string_view bytes, Message kind, const char* file, int depth) {
  const auto fields = bytes.size() >= kLeastOutlined && depth < kDeepestMessage ? wire_fields(bytes) : std::nullopt;
  if (!fields) return std::string(bytes);
  const bool has_one_run = kind == Message::tensor && std::ranges::count_if(*fields, holds_elements) == 1;
  std::string out;
  for (const WireField& field : *fields) {
    const auto* nesting = std::ranges::find_if(
        kNestings, [&](const Nesting& it) { return it.outer == kind && it.field == field.number; });
    if (has_one_run && holds_elements(field) && !field.counted.empty()) {
      schema::Tensor place;
      place.set_data_offset(field.counted.data() - file);
      place.set_data_length(field.counted.size());
      out += place.SerializeAsString();
    } else if (nesting != std::end(kNestings) && !field.counted.empty()) {
      const std::string inner = outline_of(field.counted, nesting->inner, file, depth + 1);
      append_varint(out, field.number * 8 + kCounted);
      append_varint(out, inner.size());
      out += inner;
    } else {
      out += field.whole;
    }
  }
  return out;
}

}  // namespace

bool parse_outline(std::span<const std::byte> file, schema::Model& model) {
  const std::string_view bytes = as_text(file);
  return bytes.size() <= INT32_MAX && model.ParseFromString(outline_of(bytes, Message::model, bytes.data(), 0));
}

}  // namespace weir::onnx
