#include "weir/lower/claim_paces.h"

#include <numeric>

#include "weir/support/overloaded.h"

namespace weir {
namespace {

// Each function returns false if something keeps no pace. `period` is that of the loops and branches around it.
class PaceFinder {
 public:
  explicit PaceFinder(const std::vector<Claim>& claims) : claims_(claims) {}

  bool declare(const std::string& name, Interval range, std::optional<Pace> pace) {
    ranges_[name] = range;
    paces_[name] = pace.value_or(Pace());
    return pace.has_value();
  }

  bool follow(const Block& block, int64_t period) {
    const Overloaded one{[&](const For& loop) { return follow_loop(loop, period); },
                         [&](const If& branch) { return follow_branch(branch, period); },
                         [&](const Call& call) { return follow_claim(call, period); },
                         [&](const Let& let) { return declare(let.name, range(let.value), pace(let.value)); },
                         [](const auto& /*other*/) { return false; }};
    return std::ranges::all_of(block, [&](const Stmt& stmt) { return std::visit(one, stmt); });
  }

  std::map<size_t, ClaimPace> found() && { return std::move(found_); }

 private:
  Interval range(const Expr& e) const { return bounds(e, ranges_); }
  std::optional<Pace> pace(const Expr& e) const { return pace_of(e, ranges_, paces_); }

  bool follow_loop(const For& loop, int64_t period) {
    const std::optional<Pace> ends = stretched(common_pace(pace(loop.begin), pace(loop.end)), period);
    return ends && declare(loop.variable, {range(loop.begin).min, range(loop.end).max - 1}, ends) &&
           follow(loop.body, ends->period);
  }

  bool follow_branch(const If& branch, int64_t period) {
    const Interval truth = range(branch.condition);
    const std::optional<Pace> turns = stretched(pace(branch.condition), period);
    return turns && (truth.max == 0 || follow(branch.then, turns->period)) &&
           (truth.min == 1 || follow(branch.otherwise, turns->period));
  }

  bool follow_claim(const Call& call, int64_t period) {
    const auto argument = [&](size_t i) { return std::get<Expr>(call.arguments[i]); };
    const auto number = static_cast<size_t>(argument(0).value().integer);
    const Claim& claim = claims_[number];
    std::optional<Pace> rows = stretched(pace(argument(2)), period);
    if (claim.source != nullptr) {
      const Interval steps{range(argument(1)).min, range(argument(1)).max + claim.steps - 1};
      if (claim.source->needs.over(steps).empty()) return true;
      const std::optional<Pace> needs = claim.source->needs.pace_in(steps);
      std::optional<Pace> y = pace(argument(1));
      y = needs && y ? stretched(y, y->period * (needs->period / std::gcd(needs->period, y->shift))) : std::nullopt;
      if (!needs || !y) return false;
      rows = common_pace(rows, Pace{y->period, y->shift / needs->period * needs->shift});
    }
    const std::optional<Pace> index = rows ? stretched(pace(argument(3)), rows->period) : std::nullopt;
    rows = index ? stretched(rows, index->period) : std::nullopt;
    if (!rows || !index) return false;
    found_[number] = {*rows, index->shift != 0};
    return index->shift == 0 || index->shift * claim.unit == rows->shift * claim.layout.bytes;
  }

  const std::vector<Claim>& claims_;
  Ranges ranges_;
  Paces paces_;
  std::map<size_t, ClaimPace> found_;
};

}  // namespace

std::optional<std::map<size_t, ClaimPace>> paces_of_claims(const For& loop, Interval steps,
                                                           const std::vector<Claim>& claims) {
  PaceFinder finder(claims);
  finder.declare(loop.variable, steps, Pace{1, 1});
  return finder.follow(loop.body, 1) ? std::optional(std::move(finder).found()) : std::nullopt;
}

}  // namespace weir
