// The emulated boards that stand in for microcontrollers, and the tools that build for them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weir/target/target.h"

namespace weir {

// A program, and the Debian packages that provide it.
struct Tool {
  std::string program;
  std::string packages;
};

// Throws an Error that says what to install, unless all are on the PATH.
void require_tools(const std::vector<Tool>& tools, const Target& target);

struct Architecture {
  Tool compiler;
  std::string library_flag;  // picks the C library
  Tool nm;
  Tool emulator;

  // Assembly. `reset` readies the processor and calls `start`; every exception calls `trap(pc, return_address)` and
  // then retries the instruction. It also has `semihost`, `stack_pointer`, `read_clock` and `one_instruction`.
  std::string_view start_up;

  // C. ILLEGAL_INSTRUCTION is 16 bits that trap, and `instructions_at` turns a reading of the clock into a count.
  std::string_view definitions;
};

struct Board {
  Architecture architecture;
  std::vector<std::string> emulator_flags;
  std::vector<std::string> macros;  // that the architecture's code needs
  uint32_t reset_address = 0;
  uint32_t memory_address = 0;  // of the largest memory, which holds code, weights and data alike
  Bytes memory_size = 0;
};

// Null for a target that is no microcontroller.
const Board* board_for(const Target& target);

}  // namespace weir
