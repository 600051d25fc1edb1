// Cores that issue one instruction at a time, so that cycles here are instructions.

#include "weir/target/builtin.h"

namespace weir {
namespace {

Target single_issue(const std::string& name, std::vector<std::string> cflags, int registers) {
  return {
      .name = name,
      .machine = name,
      .cflags = std::move(cflags),
      .registers = registers,
      .call_cycles = 20,
      .memories = {{"memory", INT64_MAX, 0}},
  };
}

}  // namespace

Target cortex_m0() { return single_issue("cortex-m0", {"-mcpu=cortex-m0", "-mthumb"}, 7); }
Target riscv32() { return single_issue("riscv32", {"-march=rv32imac", "-mabi=ilp32"}, 24); }
Target cortex_m4() { return single_issue("cortex-m4", {"-mcpu=cortex-m4", "-mthumb"}, 11); }
Target cortex_m55() { return single_issue("cortex-m55", {"-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard"}, 11); }

}  // namespace weir
