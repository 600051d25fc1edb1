// Statements in C. CUDA and OpenCL differ from it only in a few, which their printers override.
#pragma once

#include "weir/emit/c_expr.h"

namespace weir {

class CStatementPrinter {
 public:
  CStatementPrinter(const Target& target, CHelpers& helpers, CScope& scope)
      : scope_(scope), expr_(target, helpers, scope) {}
  CStatementPrinter(const CStatementPrinter&) = delete;
  virtual ~CStatementPrinter() = default;

 protected:
  virtual std::string print(const For& loop);
  virtual std::string print(const View& view);
  virtual std::string print(const Allocate& outermost);
  virtual std::string print(const Call& call) = 0;
  static std::string print(const Break& stop);
  virtual std::string print(const Refuse& refuse);
  virtual std::string print(const Barrier& barrier);
  virtual std::string print(const Shuffle& shuffle);
  virtual std::string print(const Intrinsic& intrinsic);
  std::string print(const If& branch);
  std::string print(const Let& let);
  std::string print(const Store& store) const;
  static std::string print(const Comment& comment);

  // "const float"
  virtual std::string element_type(const Buffer& buffer) const;
  virtual std::string_view before_array(const Allocate& /*allocate*/) const { return ""; }

  // These put a name in scope, and return it, or its declaration, as C spells it.
  std::string bind(const Buffer& buffer);
  std::string declare(const Parameter& parameter);

  std::string statements(const Block& block);

  // For each parameter that the function does not use, a statement that says so.
  static std::string unused_parameters(const Function& function);

  CScope& scope() const { return scope_; }
  const CExprPrinter& expr() const { return expr_; }

 private:
  std::string braced(const Block& block);

  CScope& scope_;
  CExprPrinter expr_;
};

}  // namespace weir
