#include "weir/ir/function_builder.h"

#include <utility>

#include "weir/support/error.h"

namespace weir {
namespace {

// Each allocation is still empty, and takes in the statements that follow it.
Block with_locals_closed(Block block) {
  for (size_t k = block.size(); k-- > 0;) {
    auto* local = std::get_if<Allocate>(&block[k]);
    if (local == nullptr) continue;
    const auto rest = block.begin() + static_cast<ptrdiff_t>(k) + 1;
    local->body.assign(std::make_move_iterator(rest), std::make_move_iterator(block.end()));
    block.erase(rest, block.end());
  }
  return block;
}

}  // namespace

FunctionBuilder::FunctionBuilder(std::string name) : function_{std::move(name)} {}

Elements FunctionBuilder::parameter(std::string name, Scalar type, const Extents& shape, bool read_only) {
  function_.parameters.emplace_back(Buffer{name, type, {shape.begin(), shape.end()}, read_only});
  return {std::move(name), type};
}

Elements FunctionBuilder::input(std::string name, Scalar type, const Extents& shape) {
  return parameter(std::move(name), type, shape, true);
}

Elements FunctionBuilder::output(std::string name, Scalar type, const Extents& shape) {
  return parameter(std::move(name), type, shape, false);
}

Elements FunctionBuilder::local(std::string name, Scalar type, const Shape& shape) {
  block_.emplace_back(
      Allocate{{.name = name, .type = type, .shape = {shape.begin(), shape.end()}, .memory = Memory::registers}});
  return {std::move(name), type};
}

Expr FunctionBuilder::let(std::string name, const Expr& value) {
  block_.emplace_back(Let{name, value});
  return variable(std::move(name), value.type());
}

void FunctionBuilder::set(const Expr& element, const Operand& value) {
  ensure(element.op() == Op::load, "only an element of a buffer is set");
  block_.emplace_back(Store{element.name(), element.args(), value.beside(element)});
}

void FunctionBuilder::loop(std::string name, const Expr& begin, const Expr& end, const LoopBody& body, Loop kind) {
  Block steps = block_of([&] { body(variable(name)); });
  block_.emplace_back(For{std::move(name), begin, end, std::move(steps), kind});
}

void FunctionBuilder::parallel(std::string name, const Extent& steps, const LoopBody& body) {
  // Its count must be a constant, for threads and workgroups to divide.
  const auto if_inside = [&](const Expr& step) { when(less(step, steps), [&] { body(step); }); };
  loop(std::move(name), 0, steps.bound(), steps.is_fixed() ? body : LoopBody(if_inside), Loop::parallel);
}

void FunctionBuilder::when(const Expr& condition, const Statements& then, const Statements& otherwise) {
  If branch{condition, block_of(then), block_of(otherwise)};
  block_.emplace_back(std::move(branch));
}

Block FunctionBuilder::block_of(const Statements& statements) {
  Block outer = std::exchange(block_, {});
  statements();
  return with_locals_closed(std::exchange(block_, std::move(outer)));
}

Function FunctionBuilder::finish() && {
  function_.body = with_locals_closed(std::move(block_));
  return std::move(function_);
}

}  // namespace weir
