// Cores that issue one instruction at a time, so that cycles here are instructions.

#include "weir/target/builtin.h"

namespace weir {

Target single_issue(const std::string& name, std::vector<std::string> cflags, int registers) {
  return {
      .name = name,
      .machine = name,
      .cflags = std::move(cflags),
      .microcontroller = true,
      .scalar_registers = registers,
      .single_issue = true,
      .unroll = 4,
      .call_cycles = 30,
      .memories = {{"memory", INT64_MAX, 0}},
  };
}

Target cortex_m0() { return single_issue("cortex-m0", {"-mcpu=cortex-m0", "-mthumb"}, 8); }
Target riscv32() { return single_issue("riscv32", {"-march=rv32imac", "-mabi=ilp32"}, 20); }

}  // namespace weir
