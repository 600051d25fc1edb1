// The half of the parser that reads types, numbers and expressions.
#pragma once

#include "weir/ir/expr.h"
#include "weir/ir/scope.h"
#include "weir/ir/tokens.h"

namespace weir::syntax {

struct Symbol {
  Type type;
  bool is_buffer = false;
  Index shape;
  std::optional<Expr> size;  // if it is one of a graph's sizes
};

// buffer[index] or buffer[index : lanes]
struct Access {
  std::string buffer;
  Index index;
  Type type;
  int height = 0;  // of the tallest index
};

class ExprParser {
 public:
  ExprParser(Tokens& tokens, const Scope<Symbol>& scope) : tokens_(tokens), scope_(scope) {}

  // A bare number takes the type `wanted`. Without one it is an i32, or an f32 if it has a point or an exponent.
  Expr expression(std::optional<Type> wanted = std::nullopt);

  Access access();
  std::string buffer_name();
  Type type();
  Value number(Scalar type);
  int64_t count(int64_t least, int64_t most);

 private:
  // A number whose type is not known yet.
  struct Literal {
    Token token;
    bool negative = false;
    uint64_t payload = 0;  // of a NaN
  };

  struct Term {
    Expr expr;
    int height = 1;
    std::optional<Literal> bare;  // If set, `expr` is not.
  };

  Term infix(int least_precedence);
  Term prefixed();
  Term primary();
  Term named();
  Term typed_constant();
  Term conversion(Op op);
  Term call();
  Term operation(const Token& at, Op op, const std::vector<Term>& operands) const;
  Term above(const Token& at, int height, Expr expr) const;

  bool at_literal() const;
  Literal literal();
  Value value_of(const Literal& literal, Scalar type) const;
  Expr typed(const Term& term, std::optional<Type> wanted) const;
  const Symbol& symbol(const Token& name) const;

  Tokens& tokens_;
  const Scope<Symbol>& scope_;
};

}  // namespace weir::syntax
