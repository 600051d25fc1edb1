// IR text as tokens, and a cursor over them. Every Error from here starts with "line:column: ".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weir/support/error.h"

namespace weir::syntax {

struct Token {
  // Any stray byte is a symbol that no rule accepts, so scanning never fails: errors come in reading order, and a
  // newer version is refused by its number whatever tokens it has.
  enum Kind : uint8_t { word, quoted_name, number, string, symbol, end };

  Kind kind = end;
  std::string_view text;  // Points into the source, and has its quotes, so only words and symbols match a keyword.

  bool is_name() const { return kind == word || kind == quoted_name; }
};

// What the text starts with, after any byte order mark, blanks and comments. Empty if that is no word.
std::string_view first_word(std::string_view source);

class Tokens {
 public:
  explicit Tokens(std::string_view source);

  const Token& peek(size_t ahead = 0) const;
  const Token& next();
  bool at(std::string_view text) const { return peek().text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);

  // What a name or a string stands for, without quotes and escapes.
  std::string contents(const Token& token) const;

  // Calls `item` for each item of a list with commas between, up to and including `close`.
  template <typename Item>
  void list(std::string_view close, Item item) {
    while (!accept(close)) {
      item();
      if (!accept(",") && !at(close)) expected(fmt::format("`,` or `{}`", close));
    }
  }

  // Runs one level of a recursive rule.
  template <typename Rule>
  auto nested(Rule rule) {
    descend();
    auto result = rule();
    --depth_;
    return result;
  }

  // Runs `body`, which knows nothing of the text, and puts the token's position before any Error from it.
  template <typename Body>
  auto blaming(const Token& token, Body body) const {
    try {
      return body();
    } catch (const Error& error) {
      reject(token, error.what());
    }
  }

  [[noreturn]] void reject(const Token& token, std::string_view cause) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  void descend();

  std::string_view source_;
  std::vector<Token> tokens_;  // The last is `end`.
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace weir::syntax
