// Writes a function statement by statement, so that the C++ reads like the IR:
//
//   FunctionBuilder f("rectify");                          func rectify(x: const f32[8], y: f32[8]) {
//   const Elements x = f.input("x", Scalar::f32, {8});
//   const Elements y = f.output("y", Scalar::f32, {8});
//   f.loop("i", 0, 8, [&](const Expr& i) {                   for i in 0..8 {
//     const Expr value = f.let("value", x(i));                 let value = x[i]
//     f.set(y(i), max(value, 0));                              y[i] = max(value, 0.0)
//   });                                                      }
//   Function rectify = std::move(f).finish();              }
//
// An Expr is a formula and not a value: `x(i)` loads anew wherever it is used, and only `let` holds on to a result.
#pragma once

#include "weir/ir/extent.h"
#include "weir/ir/module.h"

namespace weir {

// Calling it with an index gives the load of one element of a buffer.
struct Elements {
  std::string buffer;
  Scalar type = Scalar::f32;

  template <typename... Indices>
  Expr operator()(const Indices&... index) const {
    return load(type, buffer, {Expr(index)...});
  }
};

class FunctionBuilder {
 public:
  using Statements = std::function<void()>;
  using LoopBody = std::function<void(const Expr& variable)>;

  explicit FunctionBuilder(std::string name);

  // Each adds a parameter. An input is read-only. Open extents are for Builder::call, which makes them bounds.
  Elements input(std::string name, Scalar type, const Extents& shape);
  Elements output(std::string name, Scalar type, const Extents& shape);

  // These last until the end of the block. A local is a private buffer.
  Elements local(std::string name, Scalar type, const Shape& shape);
  Expr let(std::string name, const Expr& value);

  // Stores to the element that `element` would load.
  void set(const Expr& element, const Operand& value);

  void loop(std::string name, const Expr& begin, const Expr& end, const LoopBody& body, Loop kind = Loop::serial);
  void parallel(std::string name, const Extent& steps, const LoopBody& body);
  void when(
      const Expr& condition, const Statements& then, const Statements& otherwise = [] {});

  Function finish() &&;

 private:
  Elements parameter(std::string name, Scalar type, const Extents& shape, bool read_only);
  Block block_of(const Statements& statements);

  Function function_;
  Block block_;  // The next statement goes here.
};

}  // namespace weir
