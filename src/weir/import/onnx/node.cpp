#include "weir/import/onnx/node.h"

namespace weir::onnx {

namespace {

std::vector<std::optional<Tensor>> without_sequences(const OptionalItems& items) {
  std::vector<std::optional<Tensor>> tensors(items.size());
  for (size_t k = 0; k < items.size(); ++k) {
    if (items[k] && std::holds_alternative<Tensor>(*items[k])) tensors[k] = std::get<Tensor>(*items[k]);
  }
  return tensors;
}

}  // namespace

Tensors tensors_in(const Items& items) {
  Tensors tensors;
  for (const Item& item : items) {
    if (!std::holds_alternative<Tensor>(item)) fail("a sequence is not supported here, only a tensor");
    tensors.push_back(std::get<Tensor>(item));
  }
  return tensors;
}

Node::Node(Builder& builder, OptionalItems inputs, Attributes attributes, int64_t opset, size_t output_count,
           const ImportOptions& options, ops::Noise& noise)
    : Operands(builder, without_sequences(inputs)),
      opset(opset),
      output_count(output_count),
      options(options),
      noise(noise),
      items_(std::move(inputs)),
      attributes_(std::move(attributes)) {}

const Item& Node::item(size_t k) {
  if (!has_input(k) && (k >= items_.size() || !items_[k])) fail("input {} is missing", k);
  return *items_[k];
}

const Tensors& Node::sequence_input(size_t k) {
  if (!std::holds_alternative<Tensors>(item(k))) fail("input {} must be a sequence", k);
  return std::get<Tensors>(item(k));
}

Items Node::items_from(size_t k) {
  Items items;
  for (; k < items_.size(); ++k) items.push_back(item(k));
  return items;
}

int64_t Node::integer(const std::string& name, std::optional<int64_t> fallback) {
  return fallback ? find<int64_t>(name).value_or(*fallback) : required<int64_t>(name);
}

double Node::real(const std::string& name, double fallback) { return find<double>(name).value_or(fallback); }

bool Node::flag(const std::string& name, bool fallback) { return integer(name, fallback ? 1 : 0) != 0; }

std::vector<int64_t> Node::integers(const std::string& name) {
  return find<std::vector<int64_t>>(name).value_or(std::vector<int64_t>{});
}

std::vector<int64_t> Node::integers_or_input(const std::string& name, int64_t since, size_t k) {
  if (opset < since) return integers(name);
  return has_input(k) ? integers_input(k) : std::vector<int64_t>{};
}

Extents Node::extents_or_input(const std::string& name, int64_t since, size_t k, std::optional<Interval> range) {
  if (opset < since) return integers(name);
  return has_input(k) ? extents_input(k, range) : Extents();
}

void Node::require_zero(const std::string& name) {
  if (const int64_t value = integer(name, 0); value != 0) fail("{} = {} is not supported", name, value);
}

Attributes Node::take_attributes() {
  Attributes unread = attributes_;
  std::erase_if(unread, [&](const auto& attribute) { return !read_.insert(attribute.first).second; });
  return unread;
}

void Node::refuse_unread_attributes() const {
  for (const auto& [name, value] : attributes_) {
    // ONNX leaves names that start with two underscores to tools, for their own notes.
    if (!read_.contains(name) && !name.starts_with("__")) fail("the attribute \"{}\" is not supported", name);
  }
}

const Attribute* Node::look_up(const std::string& name) {
  read_.insert(name);
  const auto found = attributes_.find(name);
  return found == attributes_.end() ? nullptr : &found->second;
}

}  // namespace weir::onnx
