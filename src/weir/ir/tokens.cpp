#include "weir/ir/tokens.h"

#include <algorithm>
#include <charconv>

#include "weir/ir/syntax.h"
#include "weir/support/files.h"

namespace weir::syntax {
namespace {

constexpr std::array<std::string_view, 7> kPairs{"..", "==", "!=", "<=", ">=", "<<", ">>"};
constexpr size_t kLongestEcho = 40;

std::string_view skip_blanks(std::string_view text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with("//")) return text;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

// Takes all that clings to a number, so that 12ab is one bad number and not a number and a name.
size_t number_length(std::string_view text) {
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool point = c == '.' && !text.substr(length).starts_with("..");
    const bool exponent_sign = (c == '+' || c == '-') && (text[length - 1] == 'e' || text[length - 1] == 'E');
    if (!is_word_character(c) && !point && !exponent_sign) break;
  }
  return length;
}

// Nothing if the quote is not closed on its line.
std::optional<size_t> quoted_length(std::string_view text) {
  for (size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == text[0]) return i + 1;
    if (text[i] == '\\') ++i;
  }
  return std::nullopt;
}

Token scan(std::string_view rest) {
  const char first = rest[0];
  if (is_digit(first)) return {Token::number, rest.substr(0, number_length(rest))};
  if (is_word_character(first)) return {Token::word, {rest.begin(), std::ranges::find_if_not(rest, is_word_character)}};
  if (first == '"' || first == '`') {
    const std::optional<size_t> length = quoted_length(rest);
    if (length) return {first == '"' ? Token::string : Token::quoted_name, rest.substr(0, *length)};
    return {Token::symbol, rest.substr(0, rest.find('\n'))};
  }
  return {Token::symbol, rest.substr(0, std::ranges::count(kPairs, rest.substr(0, 2)) > 0 ? 2 : 1)};
}

std::string description(const Token& token) {
  if (token.kind == Token::end) return "the end of the text";
  const char first = token.text[0];
  if (token.kind == Token::symbol && (first == '"' || first == '`')) return "a quote that is not closed on its line";
  if (first < ' ' || first > '~') return fmt::format("the byte 0x{:02x}", static_cast<uint8_t>(first));
  return fmt::format("`{}`", token.text.substr(0, kLongestEcho));
}

}  // namespace

std::string_view first_word(std::string_view source) {
  const std::string_view text = skip_blanks(without_byte_order_mark(source));
  return {text.begin(), std::ranges::find_if_not(text, is_word_character)};
}

Tokens::Tokens(std::string_view source) : source_(without_byte_order_mark(source)) {
  std::string_view rest = skip_blanks(source_);
  while (!rest.empty()) {
    tokens_.push_back(scan(rest));
    rest = skip_blanks(rest.substr(tokens_.back().text.size()));
  }
  tokens_.push_back({Token::end, rest});
}

const Token& Tokens::peek(size_t ahead) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }

const Token& Tokens::next() {
  const Token& token = peek();
  ++position_;
  return token;
}

bool Tokens::accept(std::string_view text) {
  if (!at(text)) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) expected(fmt::format("`{}`", text));
}

std::string Tokens::contents(const Token& token) const {
  if (token.kind == Token::word) return std::string(token.text);
  const std::string_view text = token.text.substr(1, token.text.size() - 2);
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\';
    if (escaped) ++i;
    if (!escaped || text[i] == '\\' || text[i] == token.text[0]) {
      bytes += text[i];
    } else {
      const char* digits = text.data() + i + 1;
      uint8_t byte = 0;
      if (text[i] != 'x' || i + 2 >= text.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
        reject({Token::symbol, text.substr(i - 1)}, "a backslash must be followed by \\, the quote, or xHH");
      }
      bytes += static_cast<char>(byte);
      i += 2;
    }
  }
  return bytes;
}

void Tokens::descend() {
  if (++depth_ > kDeepestNesting) reject(peek(), fmt::format("nested more than {} deep", kDeepestNesting));
}

void Tokens::reject(const Token& token, std::string_view cause) const {
  const std::string_view before = source_.substr(0, token.text.data() - source_.data());
  const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0
  fail("{}:{}: {}", std::ranges::count(before, '\n') + 1, before.size() - line_start + 1, cause);
}

void Tokens::expected(std::string_view what) const {
  reject(peek(), fmt::format("expected {}, but found {}", what, description(peek())));
}

}  // namespace weir::syntax
