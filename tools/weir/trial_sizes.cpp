#include "trial_sizes.h"

#include <algorithm>
#include <random>

#include "weir/support/error.h"

namespace weir {
namespace {

constexpr int64_t kAttempts = 2048;

enum class Aim { highest, lowest, between };

// Each attempt strays further from its aim.
int64_t value_near(Aim aim, int64_t attempt, Interval range, std::mt19937& random) {
  const auto draw = static_cast<int64_t>(random());
  if (aim == Aim::between) return range.min + 1 + draw % std::max<int64_t>(range.size() - 2, 1);
  const int64_t distance = draw % (attempt / 2 + 1);
  return aim == Aim::highest ? range.max - distance : range.min + distance;
}

// Every other attempt gives all dimensions one value, as far as their bounds allow, since some may have to be equal.
std::map<std::string, int64_t> attempt_at(Aim aim, int64_t attempt, const std::vector<Dim>& dims,
                                          std::mt19937& random) {
  std::map<std::string, int64_t> values;
  if (dims.empty()) return values;
  const int64_t common = value_near(aim, attempt, bounds(dims[random() % dims.size()].size, {}), random);
  for (const Dim& dim : dims) {
    const Interval range = bounds(dim.size, {});
    values[dim.name] =
        std::clamp(attempt % 2 == 1 ? common : value_near(aim, attempt, range, random), range.min, range.max);
  }
  return values;
}

}  // namespace

std::vector<DimValues> trial_sizes(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
                                   uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<DimValues> trials;
  for (const Aim aim : {Aim::highest, Aim::lowest, Aim::between}) {
    for (int64_t attempt = 0; attempt < kAttempts; ++attempt) {
      const DimValues values(dims, {}, attempt_at(aim, attempt, dims, random));
      const auto is_broken = [&](const Requirement& requirement) { return values.breaks(requirement); };
      if (std::ranges::any_of(requirements, is_broken) ||
          std::ranges::count(trials, values.values(), &DimValues::values) > 0)
        continue;
      trials.push_back(values);
      break;
    }
  }
  if (trials.empty())
    fail("none of the sizes that were tried meets the model's requirements; give some with --at or --input");
  return trials;
}

}  // namespace weir
