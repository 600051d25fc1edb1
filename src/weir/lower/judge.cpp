#include "weir/lower/judge.h"

#include <numeric>
#include <tuple>
#include <utility>

#include "weir/interpreter/interpreter.h"
#include "weir/ir/trip_count.h"
#include "weir/lower/claim_paces.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// A loop of at most so many steps, or such a part of a longer one, takes less time to run than to reason about.
constexpr int64_t kShortLoop = 256;
constexpr int64_t kFewSteps = 32;

// A leap runs four periods, so over fewer than these it saves little.
constexpr int64_t kLeastPeriods = 8;

using Shadows = std::map<std::string, Shadow>;  // by buffer

// A claim, at one step or at several.
struct Touch {
  size_t claim = 0;
  Interval rows;
  Interval bytes;  // in the first plane
};

using SeeTouch = std::function<void(const Touch&)>;

Touch touch_of(const std::vector<Value>& arguments, const std::vector<Claim>& claims) {
  const auto number = static_cast<size_t>(arguments[0].integer);
  const Claim& claim = claims[number];
  const int64_t y = arguments[1].integer;
  const int64_t first = arguments[2].integer;
  Interval rows{first, first + claim.rows - 1};
  if (claim.source != nullptr) {
    const Interval given = std::exchange(rows, {});
    for (int64_t step = y; step < y + claim.steps; ++step)
      rows = hull(rows, intersect(given, claim.source->needs[step]));
  }
  const Bytes address = arguments[3].integer * claim.unit + (rows.min - first) * claim.layout.bytes;
  return {number, rows, {address, address + rows.size() * claim.layout.bytes - 1}};
}

Stretch stretch_of(const Touch& touch, const Claim& claim, int64_t plane) {
  const Bytes before = plane * claim.layout.count * claim.layout.bytes;
  return {before + touch.bytes.min, touch.bytes.size(), claim.owner, before + touch.rows.min * claim.layout.bytes};
}

// False if a write leaves the memory, or a read does not find its rows.
bool carry_out(Claim::Access access, const Touch& touch, const Claim& claim, Shadows& shadows) {
  Shadow& shadow = shadows[claim.buffer];
  for (int64_t plane = 0; plane < claim.layout.planes; ++plane) {
    const Stretch stretch = stretch_of(touch, claim, plane);
    if (access == Claim::Access::grant) shadow.grant(stretch);
    if (access == Claim::Access::write && !shadow.write(stretch)) return false;
    if (access == Claim::Access::read && !shadow.holds(stretch)) return false;
  }
  return true;
}

std::string owner_text(int64_t owner, int64_t row) {
  if (owner == kScratchOwner) return "scratch";
  return owner < 0 ? fmt::format("the sums of t{}", -2 - owner) : fmt::format("row {} of t{}", row, owner);
}

void widen(std::map<size_t, Touch>& reaches, const Touch& touch) {
  Touch& reach = reaches[touch.claim];
  reach = {touch.claim, hull(reach.rows, touch.rows), hull(reach.bytes, touch.bytes)};
}

Function external_with(const std::string& name, size_t scalars) {
  Function function{.name = name, .external = true};
  for (size_t i = 0; i < scalars; ++i) function.parameters.emplace_back(ScalarParameter{"x" + std::to_string(i)});
  return function;
}

class Judge {
 public:
  Judge(const std::vector<Claim>& claims, const std::vector<Constant>& tables) : claims_(claims) {
    for (const Constant& table : tables) tables_.emplace(table.name, &table);
  }

  void judge_all(Block block) {
    for (const std::string& name : free_variables(block)) block.insert(block.begin(), Let{name, 0});
    Module module;
    Externals externals;
    hand_over_long_loops(block, module, externals);
    run(
        std::move(block), [&](const Touch& touch) { require(touch); }, std::move(module), std::move(externals));
  }

 private:
  std::set<std::string> free_variables(const Block& block) const {
    std::set<std::string> names = names_used_in(block);
    std::erase_if(names, [&](const std::string& name) { return tables_.contains(name); });
    walk(block, [&](const Stmt& stmt) {
      if (const auto* loop = std::get_if<For>(&stmt)) names.erase(loop->variable);
      if (const auto* let = std::get_if<Let>(&stmt)) names.erase(let->name);
    });
    return names;
  }

  // Each becomes a call that gives `cover` its ends, and the values of the variables from outside it.
  void hand_over_long_loops(Block& block, Module& module, Externals& externals) {
    for (Stmt& stmt : block) {
      const auto* loop = std::get_if<For>(&stmt);
      if (loop == nullptr || most_between(loop->begin, loop->end, {}) <= kShortLoop) {
        for_each_block(stmt, [&](Block& inner) { hand_over_long_loops(inner, module, externals); });
        continue;
      }
      const std::set<std::string> outer = free_variables({stmt});
      Call call{"long_loop" + std::to_string(externals.size()), {loop->begin, loop->end}};
      for (const std::string& name : outer) call.arguments.emplace_back(variable(name));
      module.functions.push_back(external_with(call.function, call.arguments.size()));
      externals[call.function] = [this, outer, kept = *loop](const std::vector<Value>& values) {
        Bindings bindings;
        for (const std::string& name : outer) bindings.emplace(name, values[2 + bindings.size()].integer);
        cover(bound(kept, bindings), {values[0].integer, values[1].integer - 1});
        return Reply();
      };
      stmt = std::move(call);
    }
  }

  // A task's band comes from a table, and only as numbers do its ends show where a pace changes.
  For bound(For loop, const Bindings& bindings) const {
    substitute(loop.body, bindings);
    const auto looked_up = [&](const Expr& e) {
      const Interval index = e.op() == Op::load ? bounds(e.arg(0), {}) : Interval();
      return index.min == index.max ? constant(e.type(), tables_.at(e.name())->data.at(index.min)) : e;
    };
    walk(loop.body, [&](Stmt& stmt) { for_each_expr(stmt, [&](Expr& e) { e = transform(e, looked_up); }); });
    return loop;
  }

  void run(Block block, const SeeTouch& see, Module module = {}, Externals externals = {}) const {
    for (const std::string& name : names_used_in(block)) {
      if (const auto table = tables_.find(name); table != tables_.end()) module.constants.push_back(*table->second);
    }
    module.functions.push_back(external_with(kClaim, 4));
    module.functions.push_back({.name = "audit", .body = std::move(block)});
    externals[kClaim] = [&](const std::vector<Value>& arguments) {
      if (const Touch touch = touch_of(arguments, claims_); !touch.rows.empty()) see(touch);
      return Reply();
    };
    std::vector<Storage> none;
    interpret(module, none, externals);
  }

  void run(const For& loop, Interval steps, const SeeTouch& see) const {
    run({For{loop.variable, steps.min, steps.max + 1, loop.body}}, see);
  }

  void require(const Touch& touch) {
    const Claim& claim = claims_[touch.claim];
    if (carry_out(claim.access, touch, claim, shadows_)) return;
    const char* fault = claim.access == Claim::Access::write ? "leaves its memory" : "is not there when it is read";
    throw std::logic_error(fmt::format("internal error: the plan is wrong: {} {} at byte {} of {}",
                                       owner_text(claim.owner, touch.rows.min), fault, touch.bytes.min, claim.buffer));
  }

  void cover(const For& loop, Interval steps) {
    if (steps.size() <= kFewSteps) return run(loop, steps, [&](const Touch& touch) { require(touch); });
    if (const std::optional<std::map<size_t, ClaimPace>> paces = paces_of_claims(loop, steps, claims_)) {
      if (leap(loop, steps, *paces)) return;
    } else {
      // Most loops change their pace only near their ends.
      for (int64_t margin = kFewSteps; margin < steps.size() / 4; margin *= 4) {
        const Interval middle{steps.min + margin, steps.max - margin};
        if (!paces_of_claims(loop, middle, claims_)) continue;
        for (const Interval part : {Interval{steps.min, middle.min - 1}, middle, {middle.max + 1, steps.max}})
          cover(loop, part);
        return;
      }
    }
    cover(loop, {steps.min, steps.min + steps.size() / 2 - 1});
    cover(loop, {steps.min + steps.size() / 2, steps.max});
  }

  // False, with no effect, unless the steps are shown to be right without running them all.
  bool leap(const For& loop, Interval steps, const std::map<size_t, ClaimPace>& paces) {
    const int64_t period = longest_period(paces);
    if (period > steps.size() / kLeastPeriods) return false;

    std::map<size_t, Touch> opening;
    run(loop, {steps.min, steps.min + period - 1}, [&](const Touch& touch) { widen(opening, touch); });
    std::map<size_t, Touch> reaches = opening;
    std::vector<Touch> last_writes;
    run(loop, {steps.max - period + 1, steps.max}, [&](const Touch& touch) {
      widen(reaches, touch);
      if (writes(touch) && !paces.at(touch.claim).sweeps) last_writes.push_back(touch);
    });
    if (!lie_apart(reaches, paces)) return false;

    Shadows shadows = shadows_;
    bool right = true;
    const auto attempt = [&](Claim::Access access, const Touch& touch) {
      right = right && carry_out(access, touch, claims_[touch.claim], shadows);
    };
    run(loop, {steps.min, steps.min + 2 * period - 1},
        [&](const Touch& touch) { attempt(claims_[touch.claim].access, touch); });
    for (const auto& [number, reach] : reaches) {
      if (!writes(reach) || !paces.at(number).sweeps) continue;
      // A sweep leaves no gaps if its first period has none, and reaches to where its second begins.
      right = right && opening[number].rows.size() >= std::abs(paces.at(number).rows.shift);
      attempt(Claim::Access::read, opening[number]);
      attempt(Claim::Access::write, reach);
    }
    for (const Touch& touch : last_writes) attempt(Claim::Access::write, touch);
    for (const auto& [number, reach] : reaches) {
      if (!writes(reach) && paces.at(number).sweeps) attempt(Claim::Access::read, reach);
    }
    if (right) shadows_ = std::move(shadows);
    return right;
  }

  bool writes(const Touch& touch) const { return claims_[touch.claim].access == Claim::Access::write; }

  // Of any one owner. The period of all together, with their rings of different sizes, can be far longer.
  int64_t longest_period(const std::map<size_t, ClaimPace>& paces) const {
    std::map<int64_t, int64_t> periods;
    int64_t longest = 1;
    for (const auto& [number, pace] : paces) {
      int64_t& period = periods.try_emplace(claims_[number].owner, 1).first->second;
      period = std::lcm(period, pace.rows.period);
      if (period > INT32_MAX) return period;
      longest = std::max(longest, period);
    }
    return longest;
  }

  // Whether bytes that are written are touched only by claims of the same owner that move in the same way.
  bool lie_apart(const std::map<size_t, Touch>& reaches, const std::map<size_t, ClaimPace>& paces) const {
    std::map<std::tuple<int64_t, bool, int64_t, int64_t>, int64_t> parties;
    Shadows territories;
    const auto mark_all = [&](bool written, Claim::Access access) {
      return std::ranges::all_of(reaches, [&](const auto& entry) {
        if (writes(entry.second) != written) return true;
        const auto [rows, sweeps] = paces.at(entry.first);
        const int64_t common = std::gcd(rows.period, rows.shift);
        Claim claim = claims_[entry.first];
        const std::tuple party(claim.owner, sweeps, rows.period / common, rows.shift / common);
        claim.owner = parties.try_emplace(party, std::ssize(parties)).first->second;
        for (int64_t plane = 0; plane < claim.layout.planes; ++plane) {
          Stretch stretch = stretch_of(entry.second, claim, plane);
          stretch.position = stretch.address;
          if (access == Claim::Access::grant) territories[claim.buffer].grant(stretch);
          if (access == Claim::Access::read && !territories[claim.buffer].holds(stretch)) return false;
        }
        return true;
      });
    };
    // Writers take their bytes, and must still have them after one another, and after the readers have taken theirs.
    return mark_all(true, Claim::Access::grant) && mark_all(true, Claim::Access::read) &&
           mark_all(false, Claim::Access::grant) && mark_all(true, Claim::Access::read);
  }

  const std::vector<Claim>& claims_;
  std::map<std::string, const Constant*> tables_;
  Shadows shadows_;
};

}  // namespace

void judge(Block block, const std::vector<Claim>& claims, const std::vector<Constant>& tables) {
  Judge(claims, tables).judge_all(std::move(block));
}

}  // namespace weir
