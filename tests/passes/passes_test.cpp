// Every pass keeps a module's results. tests/lit shows what each one does to the text.
#include "weir/passes/passes.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/interpreter/harness.h"
#include "weir/ir/text.h"

namespace weir {
namespace {

Module after(std::string_view pass, const Module& module, const std::string& target = "x86-avx2") {
  return run_verified(*std::ranges::find(cpu_passes(), pass, &Pass::name), module, target_named(target));
}

// Each pass alone and all in turn, on both targets. Going through the text shows that it can hold each result.
void expect_passes_keep_results(const std::string& text) {
  const Module original = parse_module(text);
  const std::vector<Array> expected = run_on_ramps(original).outputs;
  const auto expect_same = [&](const Module& module) {
    const std::string printed = to_text(module);
    const std::string error = error_of([&] {
      if (run_on_ramps(parse_module(printed)).outputs != expected) fail("the results differ");
    });
    EXPECT_EQ(error, "no error") << text << "\nbecame\n" << printed;
  };
  for (const char* target : {"c", "x86-avx2"}) {
    Module module = original;
    for (const Pass& pass : cpu_passes()) {
      SCOPED_TRACE(fmt::format("{} for {}", pass.name, target));
      expect_same(after(pass.name, original, target));
      module = after(pass.name, module, target);
      expect_same(module);
    }
  }
}

TEST(Passes, KeepVectorLoopsOfEveryExtent) {
  for (int extent = 0; extent <= 19; ++extent) {
    for (const std::string& end : {std::to_string(extent + 3), fmt::format("n[{}]", extent + 3)}) {
      expect_passes_keep_results(fmt::format(R"(
        func main(x: const f32[64], n: const i32[32], y: f32[{0}], z: i8[2, {0}]) {{
          for vector i in 3..{1} {{
            let at = i - 3
            let uniform = x[5]
            let v = x[i] * uniform - x[2 * at]
            let inside = at >= 2
            y[at] = select(inside, x[at - 2], v * v)
            z[0, at] = saturate<i8>(cast<i32>(v) * 9)
            z[1, at] = cast<i8>(x[cast<i32>(v) % 7])
          }}
        }})",
                                             extent, end));
    }
  }
}

// Both views name the same bytes, which the arguments of a plain call could not.
TEST(Passes, KeepParallelLoopsInTheEntry) {
  expect_passes_keep_results(R"(
    func main(x: const f32[8], y: f32[8]) {
      view pairs: f32[4, 2] = y
      allocate bias: f32[1] in private {
        bias[0] = x[7]
        for row in 0..4 {
          let scale = x[row]
          for parallel t in 0..2 {
            pairs[row, t] = x[2 * row + t] * scale
            y[2 * row + t] = y[2 * row + t] + bias[0]
          }
        }
      }
    })");
}

TEST(Passes, KeepAVectorLoopThatOverwritesItsBound) {
  expect_passes_keep_results(R"(
    func main(x: const i32[16], y: i32[16]) {
      for i in 0..16 { y[i] = 11 }
      for vector i in 0..y[0] { y[i] = x[i] }
    })");
}

TEST(Passes, KeepNamesApartWhenBlocksOpen) {
  expect_passes_keep_results(R"(
    const t: i32[2] = [3, 4]
    func main(x: const i32[16], y: i32[16]) {
      for vector i in 0..16 { let a = x[i] * x[i]  y[i] = a }
      for unrolled i in 0..3 {
        view row: i32[4] = y[4 * i]
        for unrolled j in 0..i + 1 { let a = row[j] + t[1]  row[j] = a * a }
      }
      if 1 < 2 { let a = y[1]  let a_1 = y[2]  y[0] = a - a_1 }
      allocate b: i32[1] { let a = y[3]  b[0] = a  y[4] = b[0] }
      allocate b: i32[1] { let a = y[5]  y[6] = a }
      for a in x[7]..x[7] + 1 { y[a] = a }
      for i in 2..3 { let a = i  y[a] = 1 }
      for i in 9..11 { let a = y[i]  y[i] = a + i }
    })");
}

TEST(Passes, KeepArithmeticOnNamedDataThatWraps) {
  expect_passes_keep_results(R"(
    const far: i32[2] = [-2000000000, 2000000000]
    func main(y: i32[2]) {
      let a = far[0]
      let b = far[1]
      let c = b
      let d = a + 1
      y[0] = select(d < c, 1, 0)
      y[1] = b * 4 / 4
    })");
  expect_passes_keep_results(R"(
    const far: i32[3] = [-2000000000, 2000000000, 0]
    func main(x: const i32[4], y: i32[2]) {
      for vector i in 0..2 { let a = far[i]  let b = far[i + 1]  y[i] = select(a < b, x[i + 1], 7) }
    })");
}

TEST(Passes, KeepGuardsAroundWhatCouldTrap) {
  expect_passes_keep_results(R"(
    const zero: i32[1] = [0]
    func copy(from: const i32[1], to: i32[1]) { to[0] = from[0] }
    func main(x: const i32[4], y: i32[3, 40], z: i32[8]) {
      for i in 0..40 {
        y[0, i] = select(i < 4, x[i] * x[i], 0) + select(i < 3, x[i], i / 3 * (i / 3))
        y[1, i] = select(i < 31, (1 << i) / (1 << i), 0)
        y[2, i] = select(i < 4, x[i], 1) * select(i < 4, x[i], 1)
      }
      for i in 0..8 { call copy(i < 4 ? x[x[i] + x[i] - i] : zero, z[i]) }
    })");
}

TEST(Passes, KeepWorkspacesThatAreThereAlready) {
  expect_passes_keep_results(R"(
    func widen(x: const i8[3], workspace: u8[3]) {
      allocate wide: i64[1] {
        for i in 0..3 { wide[0] = cast<i64>(x[i]) + 1  workspace[i] = cast<u8>(wide[0]) }
      }
    }
    func main(x: const i8[3], workspace: u8[3], y: u8[3]) {
      call widen(x, workspace)
      for parallel i in 0..3 { allocate t: u8[i + 1, 2] { t[i, 1] = workspace[i]  y[i] = t[i, 1] } }
    })");
}

// Buffers that are filled, viewed, and later mixed into y, in nested allocations, loops, branches and calls.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  std::string text() {
    const std::string inner = block(2, {});
    may_call_ = true;
    return fmt::format("func inner(y: i32[1]) {{ {} }}\nfunc main(y: i32[1]) {{ y[0] = 1 {} }}", inner, block(4, {}));
  }

 private:
  std::string block(int depth, std::vector<std::string> buffers) {
    std::string text;
    for (int count = 0; count < 3; ++count) text += statement(depth, buffers) + "\n";
    return text;
  }

  std::string statement(int depth, std::vector<std::string>& buffers) {
    const std::string name = fmt::format("n{}", ++names_);
    const auto any = [&] { return buffers[random_() % buffers.size()]; };
    switch (depth > 0 ? random_() % 8 : 4 + random_() % 4) {
      case 0: return fmt::format("for {} in 0..2 {{ {} }}", name, block(depth - 1, buffers));
      case 1:
        return fmt::format("if y[0] % 2 == 0 {{ {} }} else {{ {} }}", block(depth - 1, buffers), block(0, buffers));
      case 2:
      case 3: return allocation(name, depth, buffers);
      case 4: return may_call_ ? "call inner(y)" : "";
      default: break;
    }
    if (buffers.empty()) return "";
    if (random_() % 3 > 0) return fmt::format("y[0] = y[0] * 31 + {0}[0]  {0}[0] = y[0] + 7", any());
    std::string view = fmt::format("view {}: i32[1] = y[0] % 3 == 0 ? {} : {}", name, any(), any());
    buffers.push_back(name);
    return view;
  }

  std::string allocation(const std::string& name, int depth, std::vector<std::string> buffers) {
    const std::string before = block(0, buffers);
    buffers.push_back(name);
    return fmt::format("allocate {0}: i32[{1}] {{ {2} for i in 0..{1} {{ {0}[i] = y[0] + i }} {3} }}", name,
                       1 + random_() % 12, before, block(depth - 1, buffers));
  }

  std::mt19937 random_;
  int names_ = 0;
  bool may_call_ = false;
};

TEST(Arena, KeepsRandomProgramsInNoMoreThanTheirNestedPeak) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Module module = parse_module(RandomProgram(seed).text());
    const Module merged = after("workspace", after("arena", module, "c"), "c");
    const Outcome before = run_on_ramps(module);
    const Outcome now = run_on_ramps(merged);
    const std::optional<Bytes> nested = after("workspace", module, "c").functions.back().workspace;
    ASSERT_TRUE(now.outputs == before.outputs) << to_text(module);
    ASSERT_EQ(now.statistics.peak_allocated, 0);
    ASSERT_GE(nested, before.statistics.peak_allocated);
    ASSERT_LE(merged.functions.back().workspace, nested) << to_text(module);
  }
}

TEST(Share, NamesEachLevelOfATreeThatDoublesInSize) {
  Expr e = load(Scalar::f32, "x", {0});
  for (int level = 0; level < 40; ++level) e = e * e;
  Module module = parse_module("func main(x: f32[1]) {}");
  module.functions[0].body = {Store{"x", {0}, e}};
  EXPECT_EQ(after("share", module).functions[0].body.size(), 40);
}

}  // namespace
}  // namespace weir
