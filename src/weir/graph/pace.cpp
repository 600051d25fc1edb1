#include "weir/graph/pace.h"

#include <numeric>

namespace weir {
namespace {

// These keep the products of periods and shifts inside an int64_t.
constexpr int64_t kLongestPeriod = 1 << 24;
constexpr int64_t kLargestShift = INT32_MAX;

// Whoever uses runs looks at each step of their periods.
constexpr int64_t kLongestRunPeriod = 1 << 12;
constexpr int64_t kMostStepsInPeriods = 1 << 17;

std::optional<Pace> times(std::optional<Pace> pace, int64_t factor) {
  if (!pace || !Interval{-kLargestShift, kLargestShift}.contains({factor, factor})) return std::nullopt;
  pace->shift *= factor;
  return std::abs(pace->shift) <= kLargestShift ? pace : std::nullopt;
}

std::optional<Pace> pace_of_sum(std::optional<Pace> a, std::optional<Pace> b) {
  a = b ? stretched(a, b->period) : std::nullopt;
  b = a ? stretched(b, a->period) : std::nullopt;
  if (!a || !b) return std::nullopt;
  return times(Pace{a->period, a->shift + b->shift}, 1);
}

std::optional<Pace> pace_of_quotient(std::optional<Pace> dividend, int64_t divisor) {
  if (!dividend || divisor <= 0 || divisor > kLargestShift) return std::nullopt;
  dividend = stretched(dividend, dividend->period * (divisor / std::gcd(divisor, dividend->shift)));
  if (dividend) dividend->shift /= divisor;
  return dividend;
}

std::optional<Pace> in_place(std::optional<Pace> pace) {
  if (pace) pace->shift = 0;
  return pace;
}

// Of an operation on integers that does not wrap, if it can pass its operands' movement on.
std::optional<Pace> moving_pace(const Expr& e, const Ranges& ranges, const Paces& paces) {
  const auto pace = [&](size_t i) { return pace_of(e.arg(i), ranges, paces); };
  const Interval a = bounds(e.arg(0), ranges);
  const Interval b = bounds(e.args().back(), ranges);
  switch (e.op()) {
    case Op::cast: return pace(0);
    case Op::negate: return times(pace(0), -1);
    case Op::abs: return a.min >= 0 ? pace(0) : times(a.max <= 0 ? pace(0) : std::nullopt, -1);
    case Op::add: return pace_of_sum(pace(0), pace(1));
    case Op::sub: return pace_of_sum(pace(0), times(pace(1), -1));
    case Op::mul: return a.min == a.max ? times(pace(1), a.min) : times(b.min == b.max ? pace(0) : std::nullopt, b.min);
    case Op::div: return b.min == b.max ? pace_of_quotient(pace(0), b.min) : std::nullopt;
    case Op::mod:
      if (b.min != b.max || b.min <= 0) return std::nullopt;
      return floor_div(a.min, b.min) == floor_div(a.max, b.min) ? pace(0) : in_place(pace_of_quotient(pace(0), b.min));
    case Op::min:
    case Op::max:
      if (a.max <= b.min || b.max <= a.min) return pace((a.max <= b.min) == (e.op() == Op::min) ? 0 : 1);
      return common_pace(pace(0), pace(1));
    case Op::select: {
      if (a.min == a.max) return pace(a.min != 0 ? 1 : 2);
      const std::optional<Pace> condition = pace(0);
      return condition ? stretched(common_pace(pace(1), pace(2)), condition->period) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Pace> stretched(std::optional<Pace> pace, int64_t period) {
  if (!pace || period > kLongestPeriod) return std::nullopt;
  const int64_t longer = std::lcm(pace->period, period);
  return longer > kLongestPeriod ? std::nullopt : times(Pace{longer, pace->shift}, longer / pace->period);
}

std::optional<Pace> common_pace(std::optional<Pace> a, std::optional<Pace> b) {
  return a && b && a->shift * b->period == b->shift * a->period ? stretched(a, b->period) : std::nullopt;
}

std::optional<Pace> pace_of(const Expr& e, const Ranges& ranges, const Paces& paces) {
  const Scalar type = e.type().scalar;
  const Interval range = is_float(type) ? Interval() : bounds(e, ranges);
  if (range.min == range.max) return Pace();
  if (e.op() == Op::variable) return paces.contains(e.name()) ? paces.at(e.name()) : Pace();

  // Bounds that span the type are those of a result that might wrap.
  if (!range.empty() && !e.args().empty() && type != Scalar::boolean && type != Scalar::u64 &&
      range != Interval{lowest(type), highest(type)}) {
    if (const std::optional<Pace> pace = moving_pace(e, ranges, paces)) return pace;
  }
  // Anything repeats itself if its operands do.
  std::optional<Pace> all = Pace();
  for (const Expr& arg : e.args()) {
    if (all) all = common_pace(all, pace_of(arg, ranges, paces));
  }
  return all;
}

std::optional<std::vector<SteadyRun>> steady_runs(int64_t steps,
                                                  const std::function<std::optional<Pace>(Interval)>& pace_in) {
  std::vector<SteadyRun> runs;
  int64_t in_periods = 0;
  for (int64_t begin = 0; begin < steps; begin = runs.back().steps.max + 1) {
    SteadyRun run{{begin, begin}};
    const auto reaches = [&](int64_t last) {
      std::optional<Pace> pace = last < steps ? pace_in({begin, last}) : std::nullopt;
      if (pace && pace->period > last - begin) pace = Pace{last - begin + 1};
      if (!pace || pace->period > kLongestRunPeriod) return false;
      run = {{begin, last}, *pace};
      return true;
    };
    int64_t leap = reaches(steps - 1) ? 0 : 1;
    while (leap > 0 && reaches(run.steps.max + leap)) leap *= 2;
    for (leap /= 2; leap > 0; leap /= 2) reaches(run.steps.max + leap);
    in_periods += run.pace.period;
    if (in_periods > kMostStepsInPeriods) return std::nullopt;
    runs.push_back(run);
  }
  return runs;
}

}  // namespace weir
