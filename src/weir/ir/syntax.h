// What the printer and the parser of the text form must agree on.
#pragma once

#include <array>
#include <string_view>

#include "weir/ir/module.h"

namespace weir::syntax {

// The number on a file's first line. It grows when older parsers would misread the text.
constexpr int kVersion = 1;

// Limits that keep every recursion over a parsed module inside the stack.
constexpr int kDeepestNesting = 256;  // of blocks, brackets and prefixes together
constexpr int kTallestTree = 1024;    // a + b + c is 3 tall
constexpr int kMostLanes = 256;
constexpr size_t kMostTileAxes = 8;  // Each becomes a loop.

constexpr int kMostStages = 16;

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;        // Higher binds tighter. Comparisons bind tighter than & and |, which also join conditions.
  bool swapped = false;  // a > b is read as b < a.
};

constexpr int kComparison = 3;
constexpr int kPrefix = 7;

constexpr std::array<Infix, 15> kInfixes{{
    {"|", Op::bit_or, 1},
    {"&", Op::bit_and, 2},
    {"==", Op::equal, kComparison},
    {"!=", Op::not_equal, kComparison},
    {"<", Op::less, kComparison},
    {"<=", Op::less_equal, kComparison},
    {">", Op::less, kComparison, true},
    {">=", Op::less_equal, kComparison, true},
    {"<<", Op::shift_left, 4},
    {">>", Op::shift_right, 4},
    {"+", Op::add, 5},
    {"-", Op::sub, 5},
    {"*", Op::mul, 6},
    {"/", Op::div, 6},
    {"%", Op::mod, 6},
}};

// By the value of Loop.
constexpr std::array<std::string_view, 7> kLoopKinds{"serial", "parallel", "unrolled", "vector",
                                                     "reduce", "grid",     "threads"};

// By the value of Memory.
constexpr std::array<std::string_view, 3> kMemories{"global", "private", "workgroup"};

// The word that starts the definition of a function, and the one that starts a call of it.
constexpr std::string_view defining_word(const Function& it) {
  return it.kernel ? "kernel" : it.task ? "task" : "func";
}
constexpr std::string_view calling_word(const Function& it) { return it.kernel ? "launch" : it.task ? "fork" : "call"; }

// As names these need backquotes. Any other keyword is known by where it stands.
constexpr std::array<std::string_view, 10> kReserved{"in",  "else", "true",     "false",   "inf",
                                                     "nan", "cast", "saturate", "bitcast", "broadcast"};

// The bits of a double that tell NaNs apart, and those of the usual NaN.
constexpr uint64_t kPayloadMask = (uint64_t{1} << 52) - 1;
constexpr uint64_t kUsualPayload = uint64_t{1} << 51;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Written with their result's type: cast<f32>(x).
constexpr bool is_conversion(Op op) {
  return op == Op::cast || op == Op::saturate || op == Op::bitcast || op == Op::broadcast;
}

// The operands from this one on have one type, so a bare number among them takes it from the others.
constexpr size_t first_peer(Op op) { return op == Op::select || op == Op::lane || op == Op::dot ? 1 : 0; }

}  // namespace weir::syntax
