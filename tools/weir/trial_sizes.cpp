#include "trial_sizes.h"

#include <algorithm>
#include <random>

#include "weir/support/error.h"

namespace weir {
namespace {

constexpr int64_t kAttempts = 2048;

enum class Aim { highest, lowest, between };

// Each attempt strays further from its aim. Every other one moves all dimensions alike, which keeps equal ones equal.
std::map<std::string, int64_t> attempt_at(Aim aim, int64_t attempt, const std::vector<Dim>& dims,
                                          std::mt19937& random) {
  const auto shared_draw = static_cast<int64_t>(random());
  const bool alike = attempt % 2 == 1;
  std::map<std::string, int64_t> values;
  for (const Dim& dim : dims) {
    const Interval range = bounds(dim.size, {});
    const int64_t draw = alike ? shared_draw : static_cast<int64_t>(random());
    const int64_t distance = alike ? attempt / 2 : draw % (attempt + 1);
    const int64_t value = aim == Aim::highest  ? range.max - distance
                          : aim == Aim::lowest ? range.min + distance
                                               : range.min + 1 + draw % std::max<int64_t>(range.size() - 2, 1);
    values[dim.name] = std::clamp(value, range.min, range.max);
  }
  return values;
}

std::optional<DimValues> nearest_to(Aim aim, const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
                                    std::mt19937& random) {
  for (int64_t attempt = 0; attempt < kAttempts; ++attempt) {
    const DimValues values(dims, {}, attempt_at(aim, attempt, dims, random));
    if (std::ranges::none_of(requirements, [&](const Requirement& it) { return values.breaks(it); })) return values;
  }
  return std::nullopt;
}

}  // namespace

std::vector<DimValues> trial_sizes(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
                                   uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<DimValues> trials;
  for (const Aim aim : {Aim::highest, Aim::lowest, Aim::between}) {
    const std::optional<DimValues> found = nearest_to(aim, dims, requirements, random);
    if (found && std::ranges::count(trials, found->values(), &DimValues::values) == 0) trials.push_back(*found);
  }
  if (trials.empty())
    fail("none of the sizes that were tried meets the model's requirements; give some with --at or --input");
  return trials;
}

}  // namespace weir
