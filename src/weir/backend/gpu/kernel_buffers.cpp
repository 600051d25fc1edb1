#include "weir/backend/gpu/kernel_buffers.h"

#include <algorithm>

#include "weir/graph/evaluate.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/formula.h"

namespace weir::gpu {
namespace {

bool is_fixed(const Index& index, const Shape& shape) {
  return std::ranges::all_of(index, [](const Expr& e) { return as_integer(simplify(e)).has_value(); }) &&
         as_integer(simplify(in_bounds(index, shape))) == 1;
}

const PackedConstant* packed_named(const Piece& piece, const std::string& name) {
  if (piece.analysis == nullptr) return nullptr;
  const PartAnalysis& analysis = *piece.analysis;
  const auto packed = std::ranges::find(analysis.packed, name, &PackedConstant::name);
  if (packed != analysis.packed.end()) return &*packed;
  if (!analysis.product) return nullptr;
  for (const Factor& factor : analysis.product->factors) {
    if (factor.packed && factor.packed->name == name) return &*factor.packed;
  }
  return nullptr;
}

}  // namespace

std::string KernelBuffers::temporary(const std::string& stem, Type type, const Shape& shape) {
  const std::string name = stem + std::to_string(temporaries_.size());
  return temporaries_.emplace_back(Buffer{name, type, {shape.begin(), shape.end()}}).name;
}

const std::string& KernelBuffers::tile(const Piece& piece) {
  std::string& name = tiles_[&piece];
  if (name.empty()) name = temporary("tile", graph_.tensors[piece.tensor].type, without_ones(shape_of(piece.frame)));
  return name;
}

std::string KernelBuffers::output(const Tensor& tensor) { return parameter("y", tensor.type, tensor.shape, tensor.id); }

std::string KernelBuffers::parameter(const std::string& name, Scalar type, const Shape& shape,
                                     std::variant<TensorId, Array> argument) {
  kernel_.function.parameters.emplace_back(Buffer{name, type, {shape.begin(), shape.end()}, name != "y"});
  kernel_.arguments.push_back(std::move(argument));
  return name;
}

Expr KernelBuffers::global_load(const Piece& reader, const Expr& read, const Expr& fill) {
  const PackedConstant* packed = packed_named(reader, read.name());
  const Tensor* tensor = packed == nullptr ? &graph_.tensors[tensor_of(read)] : nullptr;
  const Shape shape = tensor != nullptr ? tensor->shape : shape_of(packed->axes);
  // A weight that every thread shares goes into the instruction.
  if ((tensor == nullptr || tensor->data) && is_fixed(read.args(), shape)) {
    const Expr element = tensor != nullptr ? read : substitute(packed->element, bound(packed->axes, read.args()));
    return constant(read.type(), evaluate(graph_, {}, element).at(0));
  }
  std::string& name = parameters_[{tensor != nullptr ? nullptr : &reader, read.name()}];
  if (name.empty()) {
    name = (tensor == nullptr || tensor->data ? "w" : "x") + std::to_string(kernel_.arguments.size());
    if (tensor != nullptr) parameter(name, tensor->type, shape, tensor->id);
    if (tensor == nullptr) parameter(name, read.type().scalar, shape, evaluate(graph_, packed->axes, packed->element));
  }
  return select(in_bounds(read.args(), shape), load(read.type(), name, read.args()), fill);
}

// The clamp changes no index that matters, and the simplifier drops it wherever it can see that.
Expr KernelBuffers::tile_load(const Piece& piece, const Index& position) {
  Index index;
  for (size_t axis = 0; axis < piece.frame.size(); ++axis) {
    const Span& span = piece.frame[axis];
    if (span.extent > 1) index.push_back(clamp(position[axis] - to_expr(span.origin), 0, span.extent - 1));
  }
  return load(graph_.tensors[piece.tensor].type, tile(piece), std::move(index));
}

Expr KernelBuffers::local(const Piece& piece, Expr e, bool in_term, const Bindings& bindings) {
  for (const Read& read : piece.analysis->reads) {
    const Piece* source = read.in_term == in_term ? source_of(launch_, read) : nullptr;
    if (read.padding && source != nullptr && source->fill == read.padding->arg(2))
      e = replace(e, *read.padding, read.load);
  }
  const std::function<Expr(const Expr&)> placed = [&](const Expr& node) {
    if (!node.reads_data()) return substitute(node, bindings);
    std::vector<Expr> args;
    for (const Expr& arg : node.args()) args.push_back(placed(arg));
    if (node.op() != Op::load) return with_args(node, std::move(args));
    const Piece* source = source_of(launch_, piece, node, in_term);
    return source != nullptr ? tile_load(*source, args)
                             : global_load(piece, with_args(node, args), constant(node.type(), {}));
  };
  return placed(e);
}

LaunchKernel KernelBuffers::finish(Block body) && {
  for (auto buffer = temporaries_.rbegin(); buffer != temporaries_.rend(); ++buffer)
    body = {Allocate{*buffer, std::move(body)}};
  kernel_.function.body = loops_over(launch_.grid, std::move(body), Loop::grid);
  kernel_.function.kernel = true;
  return std::move(kernel_);
}

}  // namespace weir::gpu
