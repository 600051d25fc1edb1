#include "weir/plan/pareto.h"

#include <algorithm>
#include <utility>

namespace weir {

Fronts::Fronts(Form form, const FrontPolicy& policy)
    : form_(std::move(form)), policy_(policy), fronts_(form_.graph->parts.size() + 1) {
  fronts_[0].emplace_back();
}

const std::vector<Fronts::Point>& Fronts::settled(size_t parts) {
  for (; settled_ <= parts; ++settled_) {
    std::vector<Point> points = std::exchange(fronts_[settled_], {});
    std::ranges::stable_sort(points, {}, [](const Point& point) { return std::pair(point.bytes, point.cycles); });
    std::vector<Point>& kept = fronts_[settled_];
    for (Point& point : points) {
      if (kept.empty() || point.cycles < kept.back().cycles * (1 - policy_.least_gain))
        kept.push_back(std::move(point));
    }
    while (kept.size() > policy_.most_points)
      kept.erase(kept.begin() + static_cast<ptrdiff_t>(policy_.most_points / 2));
  }
  return fronts_[parts];
}

void Fronts::offer(size_t begin, const Candidate& candidate, Bytes margin) {
  const Bytes bytes = candidate->price.bytes + margin;
  const std::vector<Point>& before = settled(begin);
  std::vector<Point>& after = fronts_[begin + parts_in(candidate->cascade)];
  for (size_t i = 0; i < before.size(); ++i) {
    // Of the points that this cascade outgrows, only the fastest matters.
    if (i + 1 < before.size() && before[i + 1].bytes <= bytes) continue;
    after.push_back({std::max(before[i].bytes, bytes), before[i].cycles + candidate->price.cycles, candidate, i});
  }
}

std::vector<Draft> Fronts::drafts(double spacing) {
  std::vector<Draft> result;
  double least = 0;
  for (const Point& point : settled(fronts_.size() - 1)) {
    if (static_cast<double>(point.bytes) < least) continue;
    least = static_cast<double>(point.bytes) * spacing;
    Draft& draft = result.emplace_back(Draft{form_, {}, point.cycles});
    size_t end = fronts_.size() - 1;
    for (const Point* at = &point; end > 0; at = &fronts_[end][at->previous]) {
      draft.cascades.push_back(*at->last);
      end -= parts_in(at->last->cascade);
    }
    std::ranges::reverse(draft.cascades);
  }
  return result;
}

}  // namespace weir
