// What must hold for any expression, with the interpreter as the judge.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/ir/random_expr.h"
#include "weir/interpreter/interpreter.h"
#include "weir/interpreter/tabulate.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/ir/text.h"
#include "weir/ir/widen.h"

namespace weir {
namespace {

// Random bits hold every kind of float, and a few small values make operands equal now and then.
Array random_array(Scalar type) {
  std::mt19937 random(static_cast<unsigned>(type));
  std::vector<std::byte> bytes(kElements * size_of(type));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(type == Scalar::boolean ? random() % 2 : random());
  for (int k = 0; k < kElements; k += 2) {
    const Expr plain = integer(type, k % 8 == 0 ? lowest(type) : k % 7 - 3);
    store_value(type, plain.value(), &bytes[k * size_of(type)]);
  }
  return {type, {kElements}, std::move(bytes)};
}

Module module_with_data() {
  Module module;
  for (const Scalar type : kScalars) module.constants.push_back({buffer_for(type), random_array(type)});
  return module;
}

Ranges random_ranges() {
  const int i = pick(-8, 8);
  const int j = pick(-8, 8);
  return {{"i", {i, i + pick(0, 7)}}, {"j", {j, j + pick(0, 4)}}};
}

// A table of `e` with a row for each j and a column for each i. A vector fills its row at once.
Module tabulation(const Expr& e, const Ranges& ranges) {
  const Interval i = ranges.at("i");
  const Interval j = ranges.at("j");
  const Store store{"table", {variable("j") - j.min, variable("i") - i.min}, e};
  const For row{"i", i.min, e.type().lanes > 1 ? i.min + 1 : i.max + 1, {store}};
  Module module = module_with_data();
  module.functions.push_back(
      {"main", {Buffer{"table", e.type().scalar, {j.size(), i.size()}}}, {For{"j", j.min, j.max + 1, {row}}}});
  return module;
}

Array values_of(const Expr& e, const Ranges& ranges) {
  const Shape shape{ranges.at("j").size(), ranges.at("i").size()};
  std::vector<Storage> arguments{Storage(element_count(shape) * size_of(e.type().scalar))};
  interpret(tabulation(e, ranges), arguments);
  return arguments[0].read(0, e.type().scalar, shape);
}

// Bit for bit, but for which NaN comes out.
bool same_values(const Array& a, const Array& b) {
  if (!is_float(a.type()) || a.type() != b.type()) return a == b;
  return std::ranges::equal(a.reals(), b.reals(), [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  });
}

// RC_PARAMS="max_success=100000" in the environment makes a long run.
void check_law(const std::function<void(const Expr&, const Ranges&)>& law) {
  constexpr int kExpressionsPerCase = 10;
  EXPECT_TRUE(rc::check([&] {
    for (int count = pick(1, 2 * kExpressionsPerCase); count > 0; --count) {
      const Expr e = random_expr();
      const Ranges ranges = random_ranges();
      RC_LOG() << to_text(e) << "\n";
      for (const auto& [name, range] : ranges) RC_LOG() << name << " in " << range.min << ".." << range.max + 1 << "\n";
      law(e, ranges);
    }
  }));
}

TEST(Laws, TextGivesBackTheSameExpression) {
  check_law([](const Expr& scalar, const Ranges& ranges) {
    const Expr e = widen(scalar, {"i", pick({1, 3})});
    const Module module = parse_module(to_text(tabulation(e, ranges)));
    const For& row = std::get<For>(std::get<For>(module.functions[0].body[0]).body[0]);
    RC_ASSERT(std::get<Store>(row.body[0]).value == e);
  });
}

TEST(Laws, SimplifyKeepsValues) {
  check_law([](const Expr& e, const Ranges& ranges) {
    const Expr simpler = simplify(e, ranges);
    RC_LOG() << "became " << to_text(simpler) << "\n";
    RC_ASSERT(same_values(values_of(simpler, ranges), values_of(e, ranges)));
  });
}

TEST(Laws, BoundsHoldEveryValue) {
  check_law([](const Expr& e, const Ranges& ranges) {
    if (is_float(e.type().scalar)) return;
    const auto [least, most] = std::ranges::minmax(values_of(e, ranges).integers());
    RC_ASSERT(bounds(e, ranges).contains({least, most}));
  });
}

TEST(Laws, ALowerBoundIsNeverAboveTheValue) {
  check_law([](const Expr& e, const Ranges& ranges) {
    if (e.reads_data()) return;
    const Expr low = lower_bound_in(e, "i", ranges);
    RC_ASSERT(!uses(low, "j"));
    RC_ASSERT(std::ranges::min(values_of(less_equal(low, e), ranges).integers()) == 1);
  });
}

TEST(Laws, ALinearFormHasTheSameValuesAndItsStride) {
  check_law([](const Expr& e, const Ranges& ranges) {
    if (e.reads_data()) return;
    RC_ASSERT(values_of(to_expr(linear(e)), ranges) == values_of(e, ranges));
    if (const std::optional<int64_t> stride = stride_in(e, "i")) {
      RC_ASSERT(values_of(substitute(e, {{"i", variable("i") + 1}}), ranges) == values_of(e + *stride, ranges));
    }
  });
}

TEST(Laws, WidenEqualsTheScalarSteps) {
  check_law([](const Expr& e, const Ranges& ranges) {
    const Expr wide = widen(e, {"i", static_cast<int>(ranges.at("i").size())});
    RC_LOG() << "became " << to_text(wide) << "\n";
    RC_ASSERT(same_values(values_of(wide, ranges), values_of(e, ranges)));
    RC_ASSERT(same_values(values_of(simplify(wide, ranges), ranges), values_of(e, ranges)));
  });
}

TEST(Laws, TabulateAgreesWithTheInterpreter) {
  const Module data = module_with_data();
  const Arrays arrays = [&](const std::string& name) -> const Array& {
    return std::ranges::find(data.constants, name, &Constant::name)->data;
  };
  check_law([&](const Expr& e, const Ranges& ranges) {
    const Interval i = ranges.at("i");
    const Interval j = ranges.at("j");
    const Expr shifted = substitute(e, {{"i", variable("i") + i.min}, {"j", variable("j") + j.min}});
    RC_ASSERT(same_values(tabulate({{"j", j.size()}, {"i", i.size()}}, shifted, arrays), values_of(e, ranges)));

    // An axis that nothing follows makes the box several batches, and moves the place where it is cut.
    const int64_t repeats = *rc::gen::inRange(1, 700);
    const Array expected = values_of(e, ranges).reshaped({j.size(), i.size()});
    const int64_t place = *rc::gen::inRange(0, 3);
    std::vector<Axis> axes{{"j", j.size()}, {"i", i.size()}};
    axes.insert(axes.begin() + place, {"repeat", repeats});
    const Array large = tabulate(axes, shifted, arrays);
    std::vector<std::byte> last;
    const Bytes run = element_count(shape_of({axes.begin() + place + 1, axes.end()})) * size_of(large.type());
    for (Bytes end = run * repeats; end <= std::ssize(large.bytes()); end += run * repeats)
      last.insert(last.end(), large.bytes().begin() + end - run, large.bytes().begin() + end);
    RC_ASSERT(same_values(Array(large.type(), expected.shape(), last), expected));
  });
}

}  // namespace
}  // namespace weir
