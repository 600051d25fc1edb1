#include "weir/plan/pareto.h"

#include <algorithm>

namespace weir {
namespace {

// A larger plan must be this much faster to be worth keeping.
constexpr double kLeastGain = 0.0005;

}  // namespace

void Fronts::settle(size_t begin) {
  std::vector<Point>& points = fronts_[begin];
  std::ranges::stable_sort(points, {}, [](const Point& point) { return std::pair(point.bytes, point.cycles); });
  std::vector<Point> kept;
  for (Point& point : points) {
    if (kept.empty() || point.cycles < kept.back().cycles * (1 - kLeastGain)) kept.push_back(std::move(point));
  }
  points = std::move(kept);
}

void Fronts::offer(size_t begin, const Choice& choice, Bytes margin) {
  const Bytes bytes = choice->price.bytes + margin;
  const std::vector<Point>& before = fronts_[begin];
  std::vector<Point>& after = fronts_[begin + choice->cascade.slots.size()];
  for (size_t i = 0; i < before.size(); ++i) {
    // Of the points that this cascade outgrows, only the fastest matters.
    if (i + 1 < before.size() && before[i + 1].bytes <= bytes) continue;
    after.push_back({std::max(before[i].bytes, bytes), before[i].cycles + choice->price.cycles, choice, i});
  }
}

std::vector<Draft> Fronts::drafts(double spacing) {
  settle(fronts_.size() - 1);
  std::vector<Draft> result;
  double least = 0;
  for (const Point& point : fronts_.back()) {
    if (static_cast<double>(point.bytes) < least) continue;
    least = static_cast<double>(point.bytes) * spacing;
    Draft& draft = result.emplace_back(Draft{.cycles = point.cycles});
    size_t end = fronts_.size() - 1;
    for (const Point* at = &point; end > 0; at = &fronts_[end][at->previous]) {
      draft.cascades.push_back(*at->last);
      end -= at->last->cascade.slots.size();
    }
    std::ranges::reverse(draft.cascades);
  }
  return result;
}

}  // namespace weir
