#include "weir/ir/parse.h"

#include <algorithm>
#include <charconv>

#include "weir/ir/intrinsics.h"
#include "weir/ir/parse_expr.h"
#include "weir/ir/parse_tiles.h"
#include "weir/ir/syntax.h"
#include "weir/ir/text.h"

namespace weir {
namespace {

using syntax::Token;

class Parser {
 public:
  explicit Parser(syntax::Tokens& tokens) : tokens_(tokens) {}

  Module module() {
    if (tokens_.accept("weir")) version();
    while (tokens_.peek().kind != Token::end) {
      if (tokens_.accept("const")) {
        module_.constants.push_back(constant());
      } else if (tokens_.accept("kernel")) {
        module_.functions.push_back(function(false));
        module_.functions.back().kernel = true;
      } else if (tokens_.accept("task")) {
        module_.functions.push_back(function(false));
        module_.functions.back().task = true;
      } else if (tokens_.at("func") || tokens_.at("extern")) {
        module_.functions.push_back(function());
      } else {
        tokens_.expected("`func`, `kernel`, `task` or `const`");
      }
    }
    return std::move(module_);
  }

  Function function() {
    const bool external = tokens_.accept("extern");
    tokens_.expect("func");
    Function result = function(external);
    if (external && tokens_.accept("packed")) result.symbol = tokens_.contents(new_name());
    return result;
  }

  void declare_size(const Expr& size) { scope_.declare(size.name(), {.type = Scalar::i32, .size = size}); }

  Array array(Scalar type, const Shape& shape) {
    const Token& data = tokens_.peek();
    std::vector<std::byte> bytes = tokens_.accept("hex") ? hex_strings() : numbers(type);
    return tokens_.blaming(data, [&] { return Array(type, shape, std::move(bytes)); });
  }

 private:
  void version() {
    const Token& at = tokens_.peek();
    const int64_t found = exprs_.count(1, INT32_MAX);
    if (found <= syntax::kVersion) return;
    tokens_.reject(at, fmt::format("this is version {} of the text form, and this Weir reads up to version {}; "
                                   "use a newer Weir",
                                   found, syntax::kVersion));
  }

  const Token& new_name() {
    if (!tokens_.peek().is_name()) tokens_.expected("a name");
    const Token& name = tokens_.next();
    if (std::ranges::count(syntax::kReserved, name.text) > 0) {
      tokens_.reject(name, fmt::format("{} is a keyword; as a name it needs backquotes", name.text));
    }
    return name;
  }

  std::string declare(const Token& token, syntax::Symbol symbol) {
    std::string name = tokens_.contents(token);
    tokens_.blaming(token, [&] { scope_.declare(name, symbol); });
    return name;
  }

  Scalar scalar_type() {
    if (!scalar_named(tokens_.peek().text)) tokens_.expected("a scalar type such as f32");
    return exprs_.type().scalar;
  }

  Constant constant() {
    const Token& name = new_name();
    tokens_.expect(":");
    const Scalar type = scalar_type();
    Shape shape;
    tokens_.expect("[");
    tokens_.list("]", [&] { shape.push_back(exprs_.count(0, INT32_MAX)); });
    tokens_.expect("=");
    return {declare(name, {type, true, {shape.begin(), shape.end()}}), array(type, shape)};
  }

  std::vector<std::byte> numbers(Scalar type) {
    std::vector<std::byte> bytes;
    tokens_.expect("[");
    tokens_.list("]", [&] {
      const size_t offset = bytes.size();
      bytes.resize(offset + size_of(type));
      store_value(type, exprs_.number(type), &bytes[offset]);
    });
    return bytes;
  }

  std::vector<std::byte> hex_strings() {
    std::vector<std::byte> bytes;
    while (tokens_.peek().kind == Token::string) {
      const std::string_view text = tokens_.next().text;
      for (size_t i = 1; i + 1 < text.size(); i += 2) {
        const char* pair = text.data() + i;
        uint8_t byte = 0;
        if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) {
          tokens_.reject({Token::string, text.substr(i)}, "expected two hexadecimal digits");
        }
        bytes.push_back(std::byte{byte});
      }
    }
    return bytes;
  }

  Function function(bool external) {
    Function result{.name = tokens_.contents(new_name()), .external = external};
    scope_.nest([&] {
      tokens_.expect("(");
      tokens_.list(")", [&] { result.parameters.push_back(parameter()); });
      if (external) return;
      if (tokens_.accept("workspace")) result.workspace = exprs_.count(0, INT64_MAX);
      result.body = block();
    });
    return result;
  }

  Parameter parameter() {
    const Token& name = new_name();
    tokens_.expect(":");
    if (!tokens_.at("const") && !tokens_.at("rows") && !tokens_.at("tensor") && tokens_.peek(1).text != "[") {
      const Scalar type = scalar_type();
      return ScalarParameter{declare(name, {type}), type};
    }
    return declared(name, unnamed_buffer());
  }

  // [const] [rows | tensor] f32[2, 3] [in private | in workgroup]
  Buffer unnamed_buffer() {
    Buffer buffer;
    buffer.read_only = tokens_.accept("const");
    buffer.row_table = tokens_.accept("rows");
    buffer.tensor = !buffer.row_table && tokens_.accept("tensor");
    buffer.type = exprs_.type();
    tokens_.expect("[");
    tokens_.list("]", [&] { buffer.shape.push_back(exprs_.expression(Scalar::i32)); });
    if (tokens_.accept("in")) {
      const auto* memory = std::find(syntax::kMemories.begin() + 1, syntax::kMemories.end(), tokens_.peek().text);
      if (memory == syntax::kMemories.end()) tokens_.expected("`private` or `workgroup`");
      tokens_.next();
      buffer.memory = static_cast<Memory>(memory - syntax::kMemories.begin());
    }
    return buffer;
  }

  Buffer declared(const Token& name, Buffer buffer) {
    buffer.name = declare(name, {buffer.type, true, buffer.shape});
    return buffer;
  }

  Block block() {
    Block body;
    tokens_.expect("{");
    scope_.nest([&] { add_statements(body); });
    tokens_.expect("}");
    return body;
  }

  void add_statements(Block& body) {
    while (!tokens_.at("}")) body.push_back(statement());
  }

  Stmt statement() {
    return tokens_.nested([this]() -> Stmt {
      if (tokens_.peek().is_name() && tokens_.peek(1).text == "[") return store();
      if (tokens_.accept("for")) return loop();
      if (tokens_.accept("if")) return branch();
      if (tokens_.accept("let")) return let();
      if (tokens_.accept("view")) return view();
      if (tokens_.accept("allocate")) return allocate();
      if (tokens_.at("call") || tokens_.at("launch") || tokens_.at("fork")) return call();
      if (tokens_.accept("break")) return Break{};
      if (tokens_.accept("refuse")) return Refuse{comment().text};
      if (tokens_.accept("barrier")) return Barrier{};
      if (tokens_.accept("shuffle")) return shuffle();
      if (tokens_.accept("comment")) return comment();
      if (tokens_.accept("tile")) return tile();
      if (tokens_.accept("copy")) return tiles_.copy();
      if (tokens_.accept("reduce")) return tiles_.reduce();
      if (tokens_.accept("dot")) return tiles_.dot();
      if (const std::optional<Primitive> primitive = primitive_named(tokens_.peek().text)) return intrinsic(*primitive);
      tokens_.expected("a statement or `}`");
    });
  }

  Loop loop_kind() {
    const auto* kind = std::ranges::find(syntax::kLoopKinds, tokens_.peek().text);
    if (kind == syntax::kLoopKinds.end() || tokens_.peek(1).text == "in") return Loop::serial;
    tokens_.next();
    return static_cast<Loop>(kind - syntax::kLoopKinds.begin());
  }

  For loop() { return loops(loop_kind()); }

  // i in 0..4, j in 0..8 { ... }
  For loops(Loop kind) {
    std::vector<const Token*> names{&new_name()};
    while (tokens_.accept(",")) names.push_back(&new_name());
    tokens_.expect("in");
    if (names.size() > 1 || tokens_.peek(1).text == "{") return loops_over_tile(names, kind);
    For result{.kind = kind};
    result.begin = exprs_.expression(Scalar::i32);
    tokens_.expect("..");
    result.end = exprs_.expression(Scalar::i32);
    if (tokens_.accept("stages")) result.stages = exprs_.count(1, syntax::kMostStages);
    scope_.nest([&] {
      result.variable = declare(*names[0], {Scalar::i32});
      result.body = tokens_.accept(",") ? Block{tokens_.nested([&] { return loops(kind); })} : block();
    });
    return result;
  }

  // i, j in t { ... }
  For loops_over_tile(const std::vector<const Token*>& names, Loop kind) {
    const Token& at = tokens_.peek();
    if (!at.is_name()) tokens_.expected("a range such as 0..8, or a tile");
    const Shape shape = tiles_.whole().shape;
    if (shape.size() != names.size()) tokens_.reject(at, fmt::format("{} has {} axes", at.text, shape.size()));
    std::vector<Axis> axes;
    Block body;
    scope_.nest([&] {
      for (const Token* name : names) axes.push_back({declare(*name, {Scalar::i32}), shape[axes.size()]});
      body = block();
    });
    return std::get<For>(std::move(loops_over(axes, std::move(body), kind).front()));
  }

  If branch() {
    If result{exprs_.expression(), block()};
    if (!tokens_.accept("else")) return result;
    if (tokens_.at("if")) {
      result.otherwise.push_back(statement());
    } else {
      result.otherwise = block();
    }
    return result;
  }

  Let let() {
    const Token& name = new_name();
    tokens_.expect("=");
    const Expr value = exprs_.expression();
    return {declare(name, {value.type()}), value};
  }

  View view() {
    const Token& name = new_name();
    tokens_.expect(":");
    Buffer buffer = unnamed_buffer();
    tokens_.expect("=");
    Place start = place();
    return {declared(name, std::move(buffer)), std::move(start)};
  }

  Allocate allocate() {
    const Token& name = new_name();
    tokens_.expect(":");
    Allocate result;
    scope_.nest([&] { result = {declared(name, unnamed_buffer()), block()}; });
    return result;
  }

  // An allocation that holds the rest of its block.
  Allocate tile() {
    const Token& name = new_name();
    tokens_.expect(":");
    const Buffer buffer = unnamed_buffer();
    const std::optional<Expr> value =
        tokens_.accept("=") ? std::optional(exprs_.expression(buffer.type)) : std::nullopt;
    Allocate result{declared(name, buffer)};
    if (value) result.body.push_back(tiles_.fill(name, *value));
    add_statements(result.body);
    return result;
  }

  Store store() {
    syntax::Access target = exprs_.access();
    tokens_.expect("=");
    const Token& at = tokens_.peek();
    const Expr value = exprs_.expression(target.type);
    if (value.type() != target.type) {
      tokens_.reject(at, fmt::format("the value is {}, but this store to {} takes {}", name_of(value.type()),
                                     target.buffer, name_of(target.type)));
    }
    return {std::move(target.buffer), std::move(target.index), value};
  }

  // A condition may start with a load, which looks like a place until the token after it.
  bool at_guard() const {
    if (!tokens_.peek().is_name() || tokens_.peek(1).text == "(") return true;
    const syntax::Symbol* symbol = scope_.find(tokens_.contents(tokens_.peek()));
    if (symbol == nullptr || !symbol->is_buffer) return true;
    size_t ahead = 1;
    for (int open = 0; tokens_.peek(ahead).kind != Token::end; ++ahead) {
      const std::string_view text = tokens_.peek(ahead).text;
      if (open == 0 && text != "[") break;
      open += (text == "[" ? 1 : 0) - (text == "]" ? 1 : 0);
    }
    const std::string_view after = tokens_.peek(ahead).text;
    return after == "?" || std::ranges::count(syntax::kInfixes, after, &syntax::Infix::symbol) > 0;
  }

  Place unguarded_place() {
    Place result{exprs_.buffer_name()};
    if (tokens_.accept("[")) {
      result.index = exprs_.expression(Scalar::i32);
      tokens_.expect("]");
    }
    return result;
  }

  Place place() {
    if (!at_guard()) return unguarded_place();
    const Token& start = tokens_.peek();
    const Expr condition = exprs_.expression();
    if (!tokens_.accept("?")) tokens_.reject(start, "expected a place: buffer, buffer[index] or c ? a[index] : b");
    Place result = unguarded_place();
    tokens_.expect(":");
    result.guard = {condition, exprs_.buffer_name()};
    return result;
  }

  // x[3] is a load or a place, as the parameter says.
  Argument argument(const Parameter& parameter) {
    if (const auto* scalar = std::get_if<ScalarParameter>(&parameter)) return exprs_.expression(scalar->type);
    if (!std::get<Buffer>(parameter).row_table) return place();
    std::vector<Place> rows;
    tokens_.expect("[");
    tokens_.list("]", [&] { rows.push_back(place()); });
    return rows;
  }

  Call call() {
    const std::string_view word = tokens_.next().text;
    const Token& name = new_name();
    const Function* callee = find_function(module_, tokens_.contents(name));
    if (callee == nullptr) tokens_.reject(name, fmt::format("no function {} is defined above", name.text));
    if (word != syntax::calling_word(*callee)) {
      tokens_.reject(name, fmt::format("{} takes `{}`", name.text, syntax::calling_word(*callee)));
    }
    const size_t wanted = callee->parameters.size();
    const auto miscounted = [&] { tokens_.reject(name, fmt::format("{} takes {} argument(s)", name.text, wanted)); };
    Call result{callee->name};
    tokens_.expect("(");
    tokens_.list(")", [&] {
      if (result.arguments.size() == wanted) miscounted();
      result.arguments.push_back(argument(callee->parameters[result.arguments.size()]));
    });
    if (result.arguments.size() != wanted) miscounted();
    return result;
  }

  Shuffle shuffle() {
    const std::optional<Op> combine = op_named(tokens_.peek().text);
    if (!combine) tokens_.expected("`add`, `min` or `max`");
    tokens_.next();
    return {*combine, exprs_.buffer_name(), exprs_.count(1, INT32_MAX)};
  }

  Intrinsic intrinsic(Primitive primitive) {
    Intrinsic result{primitive};
    tokens_.next();
    tokens_.expect("(");
    tokens_.list(")", [&] {
      if (result.slices.size() == traits_of(primitive).slices) return result.values.push_back(exprs_.expression());
      syntax::Access access = exprs_.access();
      result.slices.push_back({std::move(access.buffer), std::move(access.index), access.type});
    });
    return result;
  }

  Comment comment() {
    if (tokens_.peek().kind != Token::string) tokens_.expected("a string");
    return {tokens_.contents(tokens_.next())};
  }

  syntax::Tokens& tokens_;
  Scope<syntax::Symbol> scope_;
  syntax::ExprParser exprs_{tokens_, scope_};
  syntax::TileParser tiles_{tokens_, scope_, exprs_};
  Module module_;
};

}  // namespace

Array syntax::parse_array(Tokens& tokens, Scalar type, const Shape& shape) { return Parser(tokens).array(type, shape); }
Function syntax::parse_function(Tokens& tokens, const std::vector<Expr>& sizes) {
  Parser parser(tokens);
  for (const Expr& size : sizes) parser.declare_size(size);
  return parser.function();
}

Module parse_module(std::string_view text) {
  syntax::Tokens tokens(text);
  return Parser(tokens).module();
}

bool looks_like_module(std::string_view text) {
  const std::string_view word = syntax::first_word(text);
  return word == "weir" || word == "const" || word == "func" || word == "kernel" || word == "task" || word == "extern";
}

}  // namespace weir
