#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "weir/ir/intrinsics.h"
#include "weir/ir/syntax.h"
#include "weir/ir/text.h"

namespace weir {
namespace {

constexpr int64_t kLongestList = 16;
constexpr size_t kBytesPerLine = 56;
constexpr size_t kLongestQuote = 120;

void append_hex(std::string& text, uint8_t byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  text += kDigits[byte / 16];
  text += kDigits[byte % 16];
}

std::string quote(std::string_view bytes, char mark) {
  std::string text(1, mark);
  for (const char c : bytes) {
    if (c == mark || c == '\\') {
      text += {'\\', c};
    } else if (c >= ' ' && c <= '~') {
      text += c;
    } else {
      text += "\\x";
      append_hex(text, static_cast<uint8_t>(c));
    }
  }
  return text + mark;
}

std::string name_text(const std::string& name) {
  const bool plain = !name.empty() && !syntax::is_digit(name[0]) &&
                     std::ranges::all_of(name, syntax::is_word_character) &&
                     std::ranges::count(syntax::kReserved, name) == 0;
  return plain ? name : quote(name, '`');
}

std::string nan_text(double value) {
  const uint64_t payload = std::bit_cast<uint64_t>(value) & syntax::kPayloadMask;
  const std::string text = std::signbit(value) ? "-nan" : "nan";
  return payload == syntax::kUsualPayload ? text : fmt::format("{}({})", text, payload);
}

// The fewest digits that read back as the same value.
std::string number_text(Scalar type, Value value) {
  if (type == Scalar::boolean) return value.integer != 0 ? "true" : "false";
  if (type == Scalar::u64) return std::to_string(static_cast<uint64_t>(value.integer));
  if (!is_float(type)) return std::to_string(value.integer);
  if (std::isnan(value.real)) return nan_text(value.real);
  const std::string text =
      type == Scalar::f64 ? fmt::to_string(value.real) : fmt::to_string(static_cast<float>(value.real));
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

// Whether a list of numbers is short, and keeps every bit.
bool suits_list(const Array& data) {
  if (data.size() > kLongestList) return false;
  if (is_float(data.type())) return std::ranges::none_of(data.reals(), [](double x) { return std::isnan(x); });
  return Array::of_integers(data.type(), data.shape(), data.integers()) == data;
}

bool is_constant(const Expr& e) { return e.op() == Op::constant; }

class Printer {
 public:
  std::string take() { return std::move(text_); }

  void print(const Module& module) {
    write("weir ", std::to_string(syntax::kVersion), "\n", module.constants.empty() ? "" : "\n");
    for (const Constant& constant : module.constants) print(constant);
    for (const Function& function : module.functions) {
      write("\n");
      print(function);
      write("\n");
    }
  }

  void print(const Array& data) { suits_list(data) ? print_numbers(data) : print_hex(data.bytes()); }

  void print(const Function& function) {
    calling_words_[function.name] = syntax::calling_word(function);
    element_lanes_.clear();
    write(function.external ? "extern " : "", syntax::defining_word(function), " ", name_text(function.name), "(");
    print_list(function.parameters);
    write(")");
    if (!function.symbol.empty()) write(" packed ", name_text(function.symbol));
    if (function.external) return;
    if (function.workspace) write(" workspace ", std::to_string(*function.workspace));
    print_block(function.body);
  }

  // In parentheses unless it binds at least as tightly as `precedence`.
  void print(const Expr& e, int precedence = 0) {
    const auto* infix = std::ranges::find(syntax::kInfixes, e.op(), &syntax::Infix::op);
    if (infix != syntax::kInfixes.end()) return print_infix(e, *infix, precedence);
    switch (e.op()) {
      case Op::constant: return print_constant(e);
      case Op::variable: return write(name_text(e.name()));
      case Op::load: return print_access(e.name(), e.args(), e.type().lanes);
      case Op::total: return write("total");
      case Op::logical_not: return print_prefix("!", e);
      case Op::negate: return is_constant(e.arg(0)) ? print_call(e) : print_prefix("-", e);
      default: return print_call(e);
    }
  }

  template <typename... Cases>
  void print(const std::variant<Cases...>& choice) {
    std::visit([this](const auto& chosen) { this->print(chosen); }, choice);
  }

 private:
  template <typename... Pieces>
  void write(const Pieces&... pieces) {
    (text_.append(pieces), ...);
  }

  template <typename Item>
  void print_list(const std::vector<Item>& items) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) write(", ");
      print(items[i]);
    }
  }

  void print_constant(const Expr& e) {
    const std::string number = number_text(e.type().scalar, e.value());
    if (e.type() == Scalar::i32 || e.type() == Scalar::f32 || e.type() == Scalar::boolean) return write(number);
    write(name_of(e.type()), "(", number, ")");
  }

  void print_operand(const Expr& e, size_t i, int precedence) {
    const size_t first = syntax::first_peer(e.op());
    const bool bare = is_constant(e.arg(i)) && i >= first &&
                      !std::all_of(e.args().begin() + static_cast<int>(first), e.args().end(), is_constant);
    if (bare) return write(number_text(e.arg(i).type().scalar, e.arg(i).value()));
    print(e.arg(i), precedence);
  }

  void print_infix(const Expr& e, const syntax::Infix& infix, int precedence) {
    const bool enclosed = infix.precedence < precedence;
    const bool chains = infix.precedence != syntax::kComparison;
    if (enclosed) write("(");
    print_operand(e, 0, chains ? infix.precedence : infix.precedence + 1);
    write(" ", infix.symbol, " ");
    print_operand(e, 1, infix.precedence + 1);
    if (enclosed) write(")");
  }

  void print_prefix(std::string_view symbol, const Expr& e) {
    write(symbol);
    print(e.arg(0), syntax::kPrefix);
  }

  void print_call(const Expr& e) {
    write(name_of(e.op()));
    if (syntax::is_conversion(e.op())) write("<", name_of(e.type()), ">");
    write("(");
    for (size_t i = 0; i < e.args().size(); ++i) {
      if (i > 0) write(", ");
      print_operand(e, i, 0);
    }
    write(")");
  }

  void print_access(const std::string& buffer, const Index& index, int lanes) {
    const auto known = element_lanes_.find(buffer);
    write(name_text(buffer), "[");
    print_list(index);
    if (lanes != (known == element_lanes_.end() ? 1 : known->second)) write(" : ", std::to_string(lanes));
    write("]");
  }

  void print(const Buffer& buffer) {
    element_lanes_[buffer.name] = buffer.type.lanes;
    write(name_text(buffer.name), ": ", buffer.read_only ? "const " : "", buffer.row_table ? "rows " : "");
    write(buffer.tensor ? "tensor " : "", name_of(buffer.type), "[");
    print_list(buffer.shape);
    write("]");
    if (buffer.memory != Memory::global) write(" in ", syntax::kMemories[static_cast<size_t>(buffer.memory)]);
  }

  void print(const ScalarParameter& parameter) { write(name_text(parameter.name), ": ", name_of(parameter.type)); }

  void print(const Place& place) {
    if (place.guard) {
      print(place.guard->condition);
      write(" ? ");
    }
    write(name_text(place.buffer));
    if (place.index != Expr()) {
      write("[");
      print(place.index);
      write("]");
    }
    if (place.guard) write(" : ", name_text(place.guard->otherwise));
  }

  void print(const std::vector<Place>& rows) {
    write("[");
    print_list(rows);
    write("]");
  }

  void print_block(const Block& block) {
    write(" {\n");
    indent_ += "  ";
    for (const Stmt& stmt : block) {
      write(indent_);
      print(stmt);
      write("\n");
    }
    indent_.resize(indent_.size() - 2);
    write(indent_, "}");
  }

  void print(const For& loop) {
    write("for ");
    if (loop.kind != Loop::serial) write(syntax::kLoopKinds[static_cast<size_t>(loop.kind)], " ");
    write(name_text(loop.variable), " in ");
    print(loop.begin);
    write("..");
    print(loop.end);
    if (loop.stages != 1) write(" stages ", std::to_string(loop.stages));
    print_block(loop.body);
  }

  void print(const If& branch) {
    write("if ");
    print(branch.condition);
    print_block(branch.then);
    if (branch.otherwise.empty()) return;
    write(" else");
    if (branch.otherwise.size() > 1 || !std::holds_alternative<If>(branch.otherwise[0])) {
      return print_block(branch.otherwise);
    }
    write(" ");
    print(branch.otherwise[0]);
  }

  void print(const Let& let) {
    write("let ", name_text(let.name), " = ");
    print(let.value);
  }

  void print(const View& view) {
    write("view ");
    print(view.buffer);
    write(" = ");
    print(view.place);
  }

  void print(const Allocate& allocate) {
    write("allocate ");
    print(allocate.buffer);
    print_block(allocate.body);
  }

  void print(const Store& store) {
    print_access(store.buffer, store.index, store.value.type().lanes);
    write(" = ");
    print(store.value);
  }

  void print(const Call& call) {
    const auto word = calling_words_.find(call.function);
    write(word == calling_words_.end() ? "call" : word->second, " ", name_text(call.function), "(");
    print_list(call.arguments);
    write(")");
  }

  void print(const Comment& comment) { write("comment ", quote(comment.text, '"')); }

  void print(const Break& /*stop*/) { write("break"); }
  void print(const Refuse& refuse) { write("refuse " + quoted_text(refuse.reason)); }
  void print(const Barrier& /*barrier*/) { write("barrier"); }

  void print(const Shuffle& shuffle) {
    write("shuffle ", name_of(shuffle.combine), " ", name_text(shuffle.buffer), " ", std::to_string(shuffle.distance));
  }

  void print(const Slice& slice) { print_access(slice.buffer, slice.index, slice.type.lanes); }

  void print(const Intrinsic& intrinsic) {
    write(traits_of(intrinsic.primitive).name, "(");
    print_list(intrinsic.slices);
    if (!intrinsic.slices.empty() && !intrinsic.values.empty()) write(", ");
    print_list(intrinsic.values);
    write(")");
  }

  void print_numbers(const Array& data) {
    write("[");
    for (int64_t i = 0; i < data.size(); ++i) write(i > 0 ? ", " : "", number_text(data.type(), data.at(i)));
    write("]");
  }

  void print_hex(std::span<const std::byte> bytes) {
    write("hex");
    for (size_t start = 0; start < bytes.size(); start += kBytesPerLine) {
      write("\n  \"");
      for (const std::byte byte : bytes.subspan(start, std::min(kBytesPerLine, bytes.size() - start))) {
        append_hex(text_, static_cast<uint8_t>(byte));
      }
      write("\"");
    }
  }

  void print(const Constant& constant) {
    const Array& data = constant.data;
    write(fmt::format("const {}: {}[{}] = ", name_text(constant.name), name_of(data.type()),
                      fmt::join(data.shape(), ", ")));
    print(data);
    write("\n");
  }

  std::string text_;
  std::string indent_;
  std::map<std::string, std::string_view> calling_words_;
  std::map<std::string, int> element_lanes_;  // No name hides another, so the latest buffer of a name is the one meant.
};

template <typename Item>
std::string printed(const Item& item) {
  Printer printer;
  printer.print(item);
  return printer.take();
}

}  // namespace

std::string to_text(const Expr& e) { return printed(e); }
std::string to_text(const Function& function) { return printed(function); }
std::string to_text(const Module& module) { return printed(module); }
std::string to_text(const Array& data) { return printed(data); }
std::string quoted_text(std::string_view bytes) { return quote(bytes, '"'); }

std::string location_text(const Function& function, const Stmt& stmt) {
  const std::string text = printed(stmt);
  std::string line = text.substr(0, text.find(" {\n"));
  if (line.size() > kLongestQuote) line = line.substr(0, kLongestQuote) + "...";
  return fmt::format("function {}, `{}`", function.name, line);
}

}  // namespace weir
