// The name of each operation, and the operands that it takes.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "weir/ir/expr.h"
#include "weir/support/error.h"

namespace weir {
namespace {

enum class Takes { other, anything, numbers, integers, bits, floats, i32, boolean };

struct Signature {
  std::string_view name;
  size_t operands = 0;
  Takes takes = Takes::other;
};

// In the order of Op.
constexpr auto kSignatures = std::to_array<Signature>({
    {"constant"},
    {"variable"},
    {"load"},
    {"total"},
    {"add", 2, Takes::numbers},
    {"sub", 2, Takes::numbers},
    {"mul", 2, Takes::numbers},
    {"div", 2, Takes::numbers},
    {"mod", 2, Takes::integers},
    {"quotient", 2, Takes::integers},
    {"min", 2, Takes::anything},
    {"max", 2, Takes::anything},
    {"shift_left", 2, Takes::integers},
    {"shift_right", 2, Takes::integers},
    {"bit_and", 2, Takes::bits},
    {"bit_or", 2, Takes::bits},
    {"bit_xor", 2, Takes::bits},
    {"equal", 2, Takes::anything},
    {"not_equal", 2, Takes::anything},
    {"less", 2, Takes::anything},
    {"less_equal", 2, Takes::anything},
    {"logical_not", 1, Takes::boolean},
    {"select"},
    {"negate", 1, Takes::numbers},
    {"abs", 1, Takes::numbers},
    {"floor", 1, Takes::floats},
    {"ceil", 1, Takes::floats},
    {"round", 1, Takes::floats},
    {"sqrt", 1, Takes::floats},
    {"exp", 1, Takes::floats},
    {"log", 1, Takes::floats},
    {"tanh", 1, Takes::floats},
    {"erf", 1, Takes::floats},
    {"log1p", 1, Takes::floats},
    {"expm1", 1, Takes::floats},
    {"sin", 1, Takes::floats},
    {"cos", 1, Takes::floats},
    {"tan", 1, Takes::floats},
    {"asin", 1, Takes::floats},
    {"acos", 1, Takes::floats},
    {"atan", 1, Takes::floats},
    {"sinh", 1, Takes::floats},
    {"cosh", 1, Takes::floats},
    {"asinh", 1, Takes::floats},
    {"acosh", 1, Takes::floats},
    {"atanh", 1, Takes::floats},
    {"atan2", 2, Takes::floats},
    {"fmod", 2, Takes::floats},
    {"pow", 2, Takes::floats},
    {"fma", 3, Takes::floats},
    {"leading_zeros", 1, Takes::i32},
    {"mul_high", 2, Takes::i32},
    {"shift_round", 2, Takes::i32},
    {"cast"},
    {"saturate"},
    {"bitcast"},
    {"broadcast"},
    {"vector"},
    {"interleave"},
    {"lane"},
    {"dot"},
    {"sum_lanes", 1, Takes::numbers},
    {"min_lanes", 1, Takes::numbers},
    {"max_lanes", 1, Takes::numbers},
});
static_assert(kSignatures.size() == static_cast<size_t>(Op::max_lanes) + 1);

bool admits(Takes takes, Scalar type) {
  if (is_half(type)) return false;
  switch (takes) {
    case Takes::other: return false;
    case Takes::anything: return true;
    case Takes::numbers: return type != Scalar::boolean;
    case Takes::integers: return is_integer(type);
    case Takes::bits: return !is_float(type);
    case Takes::floats: return is_float(type);
    case Takes::i32: return type == Scalar::i32;
    case Takes::boolean: return type == Scalar::boolean;
  }
  return false;
}

std::optional<Type> result_type(Op op, const std::vector<Expr>& args) {
  if (args.empty()) return std::nullopt;
  const Type first = args.front().type();
  const Type last = args.back().type();
  const bool alike = std::ranges::all_of(args, [&](const Expr& arg) { return arg.type() == first; });
  const auto provided = [](bool holds, Type type) { return holds ? std::optional(type) : std::nullopt; };
  const Signature& signature = kSignatures[static_cast<size_t>(op)];
  const bool regular = args.size() == signature.operands && alike && admits(signature.takes, first.scalar);
  switch (op) {
    case Op::select:
      return provided(args.size() == 3 && first.scalar == Scalar::boolean && args[1].type() == last &&
                          (first.lanes == 1 || first.lanes == last.lanes),
                      last);
    case Op::vector:
      return provided(args.size() > 1 && alike && first.lanes == 1, {first.scalar, static_cast<int>(args.size())});
    case Op::interleave:
      return provided(args.size() > 1 && args.size() <= 4 && alike && first.lanes > 1,
                      {first.scalar, first.lanes * static_cast<int>(args.size())});
    case Op::lane: {
      const int64_t index = as_integer(args.back()).value_or(-1);
      return provided(args.size() == 2 && last == Scalar::i32 && index >= 0 && index < first.lanes, first.scalar);
    }
    case Op::dot:
      if (args.size() == 3 && alike && first == Scalar::f32) return first;
      return provided(args.size() == 3 && args[1].type().lanes == last.lanes && last.lanes % first.lanes == 0 &&
                          size_of(args[1].type()) == size_of(last) &&
                          std::ranges::all_of(args, [](const Expr& arg) { return is_integer(arg.type().scalar); }),
                      first);
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: return provided(regular, {Scalar::boolean, first.lanes});
    case Op::sum_lanes:
    case Op::min_lanes:
    case Op::max_lanes: return provided(regular, first.scalar);
    default: return provided(regular, first);
  }
}

bool converts(Op op, Type from, Type to) {
  switch (op) {
    case Op::cast: return from.lanes == to.lanes;
    case Op::saturate: return from.lanes == to.lanes && is_integer(from.scalar) && is_integer(to.scalar);
    case Op::bitcast:
      return size_of(from) == size_of(to) && from.scalar != Scalar::boolean && to.scalar != Scalar::boolean;
    case Op::broadcast: return from.scalar == to.scalar && to.lanes > from.lanes && to.lanes % from.lanes == 0;
    default: return false;
  }
}

}  // namespace

std::string_view name_of(Op op) { return kSignatures[static_cast<size_t>(op)].name; }

std::optional<Op> op_named(std::string_view name) {
  for (size_t i = 0; i < kSignatures.size(); ++i) {
    if (kSignatures[i].name == name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

Expr apply(Op op, std::vector<Expr> args) {
  if (const std::optional<Type> type = result_type(op, args)) return {op, *type, std::move(args)};
  std::vector<std::string> types;
  types.reserve(args.size());
  for (const Expr& arg : args) types.push_back(name_of(arg.type()));
  fail("{} does not take ({})", name_of(op), fmt::join(types, ", "));
}

Expr convert(Op op, Type type, Expr operand) {
  if (!converts(op, operand.type(), type)) {
    fail("{} does not turn {} into {}", name_of(op), name_of(operand.type()), name_of(type));
  }
  return {op, type, {std::move(operand)}};
}

}  // namespace weir
