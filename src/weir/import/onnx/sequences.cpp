// ONNX's sequences, which PyTorch writes for lists of tensors. They are gone by the end of the import.
#include "weir/import/onnx/scope.h"
#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

// Input k as a position from 0 to `last`, which is the default. A negative one counts from the sequence's end.
int64_t sequence_position(Node& node, size_t k, int64_t last) {
  const int64_t length = std::ssize(node.sequence_input(0));
  const int64_t given = node.has_input(k) ? node.integer_input(k) : last;
  const int64_t position = given < 0 ? given + length : given;
  if (position < 0 || position > last) fail("a sequence of {} tensors has no position {}", length, given);
  return position;
}

Items empty_sequence(Node& node) {
  node.ignore({"dtype"});
  return {Item(Tensors())};
}

Items construct_sequence(Node& node) { return {Item(node.all_inputs())}; }

Items sequence_length(Node& node) {
  return {node.builder.constant(Array::of_integers(Scalar::i64, {}, {std::ssize(node.sequence_input(0))}))};
}

Items sequence_at(Node& node) {
  const Tensors& sequence = node.sequence_input(0);
  if (!node.has_input(1)) fail("input 1 is missing");
  return {sequence[sequence_position(node, 1, std::ssize(sequence) - 1)]};
}

Items sequence_insert(Node& node) {
  Tensors sequence = node.sequence_input(0);
  sequence.insert(sequence.begin() + sequence_position(node, 2, std::ssize(sequence)), node.input(1));
  return {Item(sequence)};
}

Items sequence_erase(Node& node) {
  Tensors sequence = node.sequence_input(0);
  sequence.erase(sequence.begin() + sequence_position(node, 1, std::ssize(sequence) - 1));
  return {Item(sequence)};
}

// Input 1 lists the pieces' sizes, or is a scalar: the size of all but a shorter last one.
Items split_to_sequence(Node& node) {
  const Tensor& x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const size_t along = ops::axis_in(axis, x.rank());
  const Extent& extent = x.extents[along];
  const bool is_listed = node.has_input(1) && node.input(1).rank() > 0;
  Extents sizes = is_listed ? node.extents_input(1, Interval{0, extent.bound()}) : Extents();
  if (!is_listed) {
    const int64_t size = node.has_input(1) ? node.integer_input(1) : 1;
    if (size < 1) fail("the pieces cannot have a size of {}", size);
    if (!extent.is_fixed()) fail("an axis of {} would give a sequence whose length is known only at run time", extent);
    sizes.assign(extent.bound() / size, size);
    if (extent % size != 0) sizes.push_back(extent % size);
  }
  Tensors pieces = ops::split(node.builder, x, along, sizes);
  if (!node.flag("keepdims", true) && !node.has_input(1)) {
    for (Tensor& piece : pieces) piece = ops::squeeze(node.builder, piece, {axis});
  }
  return {Item(pieces)};
}

Items concat_from_sequence(Node& node) {
  Tensors pieces = node.sequence_input(0);
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis")) {
    for (Tensor& piece : pieces) piece = ops::unsqueeze(node.builder, piece, {axis});
  }
  return {ops::concatenate(node.builder, pieces, axis)};
}

// The body gets one tensor of each sequence, and the inputs that are tensors as they are.
Items sequence_map(Node& node) {
  const auto body = node.required<Subgraph>("body");
  const size_t length = node.sequence_input(0).size();
  Items results(body.graph->outputs.size(), Tensors());
  for (size_t position = 0; position < length; ++position) {
    Items inputs = node.items_from(0);
    for (Item& input : inputs) {
      const auto* sequence = std::get_if<Tensors>(&input);
      if (sequence == nullptr) continue;
      if (sequence->size() != length) fail("its sequences have {} and {} tensors", length, sequence->size());
      input = Tensor((*sequence)[position]);
    }
    const Tensors outputs = import_graph(body, node.builder, tensors_in(inputs));
    for (size_t k = 0; k < outputs.size(); ++k) std::get<Tensors>(results[k]).push_back(outputs[k]);
  }
  return results;
}

constexpr Operator kSequenceOperators[] = {
    with_sequences("ConcatFromSequence", concat_from_sequence),
    with_sequences("SequenceAt", sequence_at),
    with_sequences("SequenceConstruct", construct_sequence),
    with_sequences("SequenceEmpty", empty_sequence),
    with_sequences("SequenceErase", sequence_erase),
    with_sequences("SequenceInsert", sequence_insert),
    with_sequences("SequenceLength", sequence_length),
    with_sequences("SequenceMap", sequence_map),
    with_sequences("SplitToSequence", split_to_sequence),
};

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace weir::onnx
