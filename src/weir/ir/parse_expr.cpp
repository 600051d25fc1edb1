#include "weir/ir/parse_expr.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "weir/ir/syntax.h"
#include "weir/support/half.h"
#include "weir/support/parse_real.h"

namespace weir::syntax {
namespace {

template <typename Number>
std::optional<Number> read(std::string_view text) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<Type> type_named(std::string_view name) {
  const size_t cross = name.find('x');
  const std::optional<Scalar> scalar = scalar_named(name.substr(0, cross));
  const std::optional<int> lanes = cross == std::string_view::npos ? 1 : read<int>(name.substr(cross + 1));
  if (!scalar || !lanes || *lanes < 1 || *lanes > kMostLanes) return std::nullopt;
  return Type(*scalar, *lanes);
}

bool is_truth(const Token& token) { return token.text == "true" || token.text == "false"; }

Scalar natural_type(const Token& literal) {
  if (is_truth(literal)) return Scalar::boolean;
  return std::ranges::all_of(literal.text, is_digit) ? Scalar::i32 : Scalar::f32;
}

std::optional<Value> read_integer(const std::string& text, Scalar type) {
  if (type == Scalar::u64) {
    const std::optional<uint64_t> bits = read<uint64_t>(text);
    return bits ? std::optional(Value{static_cast<int64_t>(*bits)}) : std::nullopt;
  }
  const std::optional<int64_t> value = read<int64_t>(text);
  if (!value || *value < lowest(type) || *value > highest(type)) return std::nullopt;
  return Value{.integer = *value};
}

// An f32 is read as one, since going through a double would round twice.
std::optional<Value> read_real(const std::string& text, Scalar type) {
  const std::optional<double> value =
      type == Scalar::f32 ? std::optional<double>(parse_real<float>(text)) : parse_real<double>(text);
  if (!value) return std::nullopt;
  const double held = is_half(type) ? half_value(type, half_bits(type, *value)) : *value;
  return std::isinf(held) == std::isinf(*value) ? std::optional(Value{.real = held}) : std::nullopt;
}

Value nan_with(uint64_t payload, bool negative) {
  const auto nan = std::bit_cast<double>(std::bit_cast<uint64_t>(HUGE_VAL) | payload);
  return {.real = negative ? -nan : nan};
}

bool is_leaf(Op op) { return op == Op::constant || op == Op::variable || op == Op::load || op == Op::total; }

}  // namespace

Expr ExprParser::expression(std::optional<Type> wanted) { return typed(infix(0), wanted); }

Access ExprParser::access() {
  const Token& name = tokens_.peek();
  Access result{buffer_name(), {}, symbol(name).type};
  tokens_.expect("[");
  while (!tokens_.at("]") && !tokens_.at(":")) {
    const Term term = infix(0);
    result.index.push_back(typed(term, Scalar::i32));
    result.height = std::max(result.height, term.height);
    if (!tokens_.accept(",")) break;
  }
  if (tokens_.accept(":")) result.type.lanes = static_cast<int>(count(1, kMostLanes));
  tokens_.expect("]");
  return result;
}

std::string ExprParser::buffer_name() {
  if (!tokens_.peek().is_name()) tokens_.expected("a buffer");
  const Token& name = tokens_.next();
  if (!symbol(name).is_buffer) tokens_.reject(name, fmt::format("{} is not a buffer", name.text));
  return tokens_.contents(name);
}

Type ExprParser::type() {
  const std::optional<Type> named = type_named(tokens_.peek().text);
  if (!named) tokens_.expected("a type such as f32 or i16x8");
  tokens_.next();
  return *named;
}

Value ExprParser::number(Scalar type) { return value_of(literal(), type); }

int64_t ExprParser::count(int64_t least, int64_t most) {
  const std::optional<int64_t> value = read<int64_t>(tokens_.peek().text);
  if (!value || *value < least || *value > most) tokens_.expected(fmt::format("a number from {} to {}", least, most));
  tokens_.next();
  return *value;
}

ExprParser::Term ExprParser::infix(int least_precedence) {
  Term left = tokens_.nested([this] { return prefixed(); });
  for (;;) {
    const auto* rule = std::ranges::find(kInfixes, tokens_.peek().text, &Infix::symbol);
    if (rule == kInfixes.end() || rule->precedence < least_precedence) return left;
    const Token& at = tokens_.next();
    Term right = infix(rule->precedence + 1);
    if (rule->swapped) std::swap(left, right);
    left = operation(at, rule->op, {left, right});
  }
}

ExprParser::Term ExprParser::prefixed() {
  if (at_literal()) return {.bare = literal()};
  if (!tokens_.at("-") && !tokens_.at("!")) return primary();
  const Token& at = tokens_.next();
  return operation(at, at.text == "-" ? Op::negate : Op::logical_not, {infix(kPrefix)});
}

ExprParser::Term ExprParser::primary() {
  if (tokens_.accept("(")) {
    Term inner = infix(0);
    tokens_.expect(")");
    return inner;
  }
  if (!tokens_.peek().is_name()) tokens_.expected("an expression");
  const std::optional<Op> op = op_named(tokens_.peek().text);
  if (op && is_conversion(*op)) return conversion(*op);
  if (tokens_.peek(1).text != "(") return named();
  return type_named(tokens_.peek().text) ? typed_constant() : call();
}

ExprParser::Term ExprParser::named() {
  const Token& name = tokens_.peek();
  if (!symbol(name).is_buffer && tokens_.peek(1).text != "[") {
    return {symbol(name).size.value_or(variable(tokens_.contents(tokens_.next()), symbol(name).type))};
  }
  Access place = access();
  return above(name, place.height, load(place.type, std::move(place.buffer), std::move(place.index)));
}

ExprParser::Term ExprParser::typed_constant() {
  const Type wanted = type();
  tokens_.expect("(");
  if (!at_literal()) tokens_.expected(fmt::format("a number (to convert, write cast<{}>)", name_of(wanted)));
  const Value value = number(wanted.scalar);
  tokens_.expect(")");
  return {constant(wanted, value)};
}

ExprParser::Term ExprParser::conversion(Op op) {
  const Token& at = tokens_.next();
  tokens_.expect("<");
  const Type to = type();
  tokens_.expect(">");
  tokens_.expect("(");
  const Term term = infix(0);
  tokens_.expect(")");
  const Expr operand = typed(term, std::nullopt);
  return above(at, term.height, tokens_.blaming(at, [&] { return convert(op, to, operand); }));
}

ExprParser::Term ExprParser::call() {
  const Token& at = tokens_.next();
  const std::optional<Op> op = op_named(at.text);
  if (!op || is_leaf(*op)) tokens_.reject(at, fmt::format("there is no operation {}", at.text));
  std::vector<Term> operands;
  tokens_.expect("(");
  tokens_.list(")", [&] { operands.push_back(infix(0)); });
  return operation(at, *op, operands);
}

ExprParser::Term ExprParser::operation(const Token& at, Op op, const std::vector<Term>& operands) const {
  // Where all are bare, one real makes them all real: 1 / 3.0.
  std::optional<Type> peers;
  for (size_t i = first_peer(op); i < operands.size(); ++i) {
    if (!operands[i].bare) {
      peers = operands[i].expr.type();
      break;
    }
    if (is_float(natural_type(operands[i].bare->token))) peers = Scalar::f32;
  }
  std::vector<Expr> args;
  int height = 0;
  for (const Term& term : operands) {
    args.push_back(typed(term, args.size() < first_peer(op) ? std::nullopt : peers));
    height = std::max(height, term.height);
  }
  return above(at, height, tokens_.blaming(at, [&] { return weir::apply(op, std::move(args)); }));
}

// A long sum is a tall tree though nothing in its text nests.
ExprParser::Term ExprParser::above(const Token& at, int height, Expr expr) const {
  if (height >= kTallestTree) {
    tokens_.reject(at, fmt::format("an expression more than {} operations deep; split it with let", kTallestTree));
  }
  return {std::move(expr), height + 1};
}

bool ExprParser::at_literal() const {
  const Token& token = tokens_.peek(tokens_.at("-") ? 1 : 0);
  return token.kind == Token::number || token.text == "inf" || token.text == "nan" || is_truth(tokens_.peek());
}

ExprParser::Literal ExprParser::literal() {
  if (!at_literal()) tokens_.expected("a number");
  const bool negative = tokens_.accept("-");
  Literal result{tokens_.next(), negative, kUsualPayload};
  if (result.token.text == "nan" && tokens_.accept("(")) {
    result.payload = count(1, kPayloadMask);
    tokens_.expect(")");
  }
  return result;
}

Value ExprParser::value_of(const Literal& literal, Scalar type) const {
  const std::string text = fmt::format("{}{}", literal.negative ? "-" : "", literal.token.text);
  if (type == Scalar::boolean && is_truth(literal.token)) return {text == "true" ? 1 : 0};
  if (is_float(type) && literal.token.text == "nan") return nan_with(literal.payload, literal.negative);
  const std::optional<Value> value = is_float(type) ? read_real(text, type) : read_integer(text, type);
  if (!value) tokens_.reject(literal.token, fmt::format("{} is not a value of type {}", text, name_of(type)));
  return *value;
}

Expr ExprParser::typed(const Term& term, std::optional<Type> wanted) const {
  if (!term.bare) return term.expr;
  const Type chosen = wanted.value_or(natural_type(term.bare->token));
  return constant(chosen, value_of(*term.bare, chosen.scalar));
}

const Symbol& ExprParser::symbol(const Token& name) const {
  const Symbol* found = scope_.find(tokens_.contents(name));
  if (found == nullptr) tokens_.reject(name, fmt::format("{} is not declared", name.text));
  return *found;
}

}  // namespace weir::syntax
