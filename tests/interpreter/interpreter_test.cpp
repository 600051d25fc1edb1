#include <gmock/gmock.h>

#include "tests/interpreter/harness.h"
#include "weir/ir/text.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr std::string_view kCallees = R"(
  const nines: i32[2] = [9, 9]
  func copy(from: const i32[2], to: i32[2]) { to[0 : 2] = from[0 : 2] }
  func copy_one(at: i32, from: const i32[2], to: i32[2]) { to[at] = from[at] }
  func copy_on(from: const i32[2], to: i32[2]) { call copy(from, to) }
  func pick_row(row: i32, table: const rows i32[2, 2], to: i32[2]) { to[0 : 2] = table[row, 0 : 2] }
)";

// x is 0, 1, ..., 7, and y starts as zeros.
Outcome run(const std::string& body) {
  return run_on_ramps(
      parse_module(fmt::format("{} func main(x: const i32[8], y: i32[4]) {{ y[0 : 4] = 0 {} }}", kCallees, body)));
}

std::vector<int64_t> y_after(const std::string& body) { return run(body).outputs[0].integers(); }

std::string trap_of(const std::string& body) {
  return error_of([&] { run(body); });
}

TEST(Interpreter, RunsLoopsBranchesAndLets) {
  EXPECT_THAT(y_after("for i in 1..4 { let a = x[2 * i] if a < 4 { y[i] = -a } else { y[i] = a } }"),
              ElementsAre(0, -2, 4, 6));
}

TEST(Interpreter, EvaluatesBoundsAndLetsOnce) {
  EXPECT_THAT(y_after("y[0] = 3 let old = y[0] for i in 0..y[0] { y[i] = old - 2 }"), ElementsAre(1, 1, 1, 0));
}

TEST(Interpreter, MovesLanesAbout) {
  EXPECT_THAT(y_after("y[0 : 4] = dot(x[4 : 4], cast<i16x8>(x[0 : 8]), i16x8(10000))"),
              ElementsAre(10004, 50005, 90006, 130007));
  EXPECT_THAT(y_after("y[0 : 4] = broadcast<i32x4>(x[5 : 2])"), ElementsAre(5, 6, 5, 6));
  EXPECT_THAT(y_after("let v = x[1 : 3] y[0 : 4] = vector(sum_lanes(v), min_lanes(v), max_lanes(v), lane(v, 1))"),
              ElementsAre(6, 1, 3, 2));
  EXPECT_THAT(y_after("y[0 : 4] = select(x[0 : 4] % 2 == 0, x[4 : 4], -1)"), ElementsAre(4, -1, 6, -1));
  EXPECT_THAT(y_after("y[0 : 2] = bitcast<i32x2>(cast<i16x4>(x[1 : 4]))"), ElementsAre(0x20001, 0x40003, 0, 0));
}

TEST(Interpreter, OnlyAScalarConditionGuards) {
  EXPECT_THAT(y_after("y[0] = select(x[0] > 0, x[8], 5)"), ElementsAre(5, 0, 0, 0));
  EXPECT_THAT(trap_of("y[0 : 2] = select(x[0 : 2] > 9, x[7 : 2], 5)"), HasSubstr("reading x[7 : 2]"));
}

TEST(Interpreter, ViewsSeeTheSameBytesAsAnotherType) {
  EXPECT_THAT(y_after("view bytes: u8[2, 4] = y[1] bytes[1, 1] = 2"), ElementsAre(0, 0, 512, 0));
  EXPECT_THAT(y_after("view reals: f32[1] = y reals[0] = 1.0"), ElementsAre(0x3f800000, 0, 0, 0));
}

TEST(Interpreter, AGuardedPlaceLeavesItsIndexAlone) {
  EXPECT_THAT(y_after("for i in 0..2 { call copy(i > 0 ? x[9 * i - 5] : nines, y[2 * i]) }"), ElementsAre(9, 9, 4, 5));
}

TEST(Interpreter, ARowThatIsNotReadNeedNotFit) {
  EXPECT_THAT(y_after("call pick_row(1, [x[8], x[3]], y)"), ElementsAre(3, 4, 0, 0));
  EXPECT_THAT(y_after("call pick_row(1, [y, x[3]], y)"), ElementsAre(3, 4, 0, 0));
  EXPECT_THAT(trap_of("call pick_row(0, [x[7], x[3]], y)"), HasSubstr("past the end of the buffer that it lies in"));
}

TEST(Interpreter, TrapsNameEachCallAndTheStatement) {
  EXPECT_EQ(trap_of("call copy_one(2, x, y)"),
            "function main, `call copy_one(2, x, y)`: function copy_one, `to[at] = from[at]`: "
            "reading from[2]: it is outside the shape 2");
}

TEST(Interpreter, TrapsAccessesOutOfBounds) {
  EXPECT_THAT(trap_of("y[-1] = 0"), HasSubstr("writing y[-1]: it is outside the shape 4"));
  EXPECT_THAT(trap_of("y[1 : 4] = 0"), HasSubstr("writing y[1 : 4]: it is outside"));
  EXPECT_THAT(trap_of("view v: i32[2, 2] = y v[0, 2] = 0"), HasSubstr("outside the shape 2x2"));
  EXPECT_THAT(trap_of("view v: i32[2] = y call copy(x, v[1])"), HasSubstr("past the end"));
  EXPECT_THAT(trap_of("call copy(x[-1], y)"), HasSubstr("the place x[-1] is outside"));
  EXPECT_THAT(trap_of("call copy(x[9], y)"), HasSubstr("the place x[9] is outside"));
}

TEST(Interpreter, TrapsAnArgumentThatIsTooSmallOrMissing) {
  const Module module = parse_module("func main(y: i32[2]) { y[1] = 0 }");
  std::vector<Storage> arguments;
  EXPECT_THAT(error_of([&] { interpret(module, arguments); }), HasSubstr("takes 1 argument(s), not 0"));
  arguments.emplace_back(7);
  EXPECT_THAT(error_of([&] { interpret(module, arguments); }), HasSubstr("past the end"));
  EXPECT_THAT(error_of([&] { interpret(parse_module("func main(n: i32) {}"), arguments); }),
              HasSubstr("n must be a plain buffer"));
}

TEST(Interpreter, TrapsReadsOfUnwrittenBytes) {
  EXPECT_THAT(trap_of("allocate t: i32[1] { view v: u8[3] = t v[0 : 3] = 1 y[0] = t[0] }"),
              HasSubstr("byte 3 is read, but nothing wrote it"));
  EXPECT_THAT(trap_of("for i in 0..2 { allocate t: i32[1] in private { if i == 0 { t[0] = 1 } y[i] = t[0] } }"),
              HasSubstr("nothing wrote it"));
}

TEST(Interpreter, TrapsMisalignedViews) {
  EXPECT_THAT(trap_of("view bytes: u8[16] = y view v: i32[1] = bytes[2] v[0] = 0"), HasSubstr("byte 2 is misaligned"));
}

TEST(Interpreter, TrapsOperandsThatHaveNoResult) {
  EXPECT_THAT(trap_of("y[0] = x[1] << 32"), HasSubstr("a shift of i32 by 32"));
  EXPECT_THAT(trap_of("y[0] = shift_round(x[1], -1)"), HasSubstr("a shift of i32 by -1"));
  EXPECT_THAT(trap_of("let a = i8(1) >> 8"), HasSubstr("a shift of i8 by 8"));
  EXPECT_THAT(trap_of("y[0] = mul_high(x[1] << 31, -2147483648)"), HasSubstr("mul_high overflows"));
}

TEST(Interpreter, TrapsImpossibleAllocations) {
  EXPECT_THAT(trap_of("allocate t: i32[x[0] - 1] {}"), HasSubstr("negative extent"));
  EXPECT_THAT(trap_of("allocate t: i32[65536, 65536] {}"), HasSubstr("too large"));
}

TEST(Interpreter, JudgesOverlapByTheBytesThatACallTouches) {
  EXPECT_THAT(trap_of("call copy(y, y[1])"), HasSubstr("the arguments from and to of copy overlap"));
  EXPECT_THAT(trap_of("call copy_on(y[1], y)"), HasSubstr("of copy_on overlap"));
  EXPECT_THAT(trap_of("call pick_row(0, [y[1], x], y)"), HasSubstr("the arguments table and to"));
  EXPECT_THAT(y_after("y[0] = 7 call copy_one(0, y, y[1]) call copy(y, y[2])"), ElementsAre(7, 7, 7, 7));
}

TEST(Interpreter, TrapsStepsThatDependOnEachOther) {
  EXPECT_THAT(trap_of("for vector i in 0..3 { y[i + 1] = y[i] }"), HasSubstr("steps i = 0 and i = 1 depend"));
  EXPECT_THAT(trap_of("for vector i in 0..3 { y[i] = y[i + 1] }"), HasSubstr("steps i = 0 and i = 1 depend"));
  EXPECT_THAT(trap_of("for parallel i in 0..2 { call copy(x, y[i]) }"), HasSubstr("depend on each other"));
  EXPECT_THAT(trap_of("for parallel i in 0..2 { for vector j in 0..2 { y[i + j] = 1 } }"), HasSubstr("steps i = 0"));
  EXPECT_THAT(trap_of("for parallel i in 0..3 { let a = y[0] if i == 2 { y[0] = a } }"), HasSubstr("and i = 2"));
}

TEST(Interpreter, LetsIndependentStepsShareWhatNoneWrites) {
  EXPECT_THAT(y_after(R"(
    y[0] = 5
    for round in 0..2 {
      for parallel i in 1..4 { allocate t: i32[1] { t[0] = y[0] * i  y[i] = y[i] + t[0] } }
    })"),
              ElementsAre(5, 10, 20, 30));
}

TEST(Interpreter, CountsCallsStoresAndBytes) {
  const Statistics statistics = run(R"(
    allocate a: i32[3] {
      allocate hidden: i32[100] in private { call copy(x, hidden) }
      for i in 1..3 { allocate b: i32[2 * i] { call copy(x, b) } }
    })")
                                    .statistics;
  EXPECT_THAT(statistics.calls, ElementsAre(Pair("copy", 3), Pair("main", 1)));
  EXPECT_THAT(statistics.stored, ElementsAre(Pair("copy", 4), Pair("main", 4)));
  EXPECT_EQ(statistics.peak_allocated, 12 + 16);
}

}  // namespace
}  // namespace weir
