#include "weir/plan/deepen.h"

#include <algorithm>

#include "weir/plan/loop_choice.h"
#include "weir/plan/search.h"

namespace weir {

std::optional<Draft> add_smaller_drafts(Front& front, const Form& form, const Target& target, Io io) {
  const std::vector<Draft> drafts = search_below(front.ceiling(), form, target, io);
  front.add(drafts);
  return drafts.empty() ? std::nullopt : std::optional(std::ranges::min(drafts, {}, priced_bytes));
}

void add_drafts_with_loops(Front& front, const Form& form, const Target& target, Io io) {
  const auto add = [&](const std::vector<StripeLoop>& loops) {
    return add_smaller_drafts(front, form_of(with_loops(*form.graph, loops), form.name), target, io);
  };
  const std::vector<std::vector<StripeLoop>> sets = choose_loops(*form.graph, io);
  std::optional<Draft> smallest;
  for (const std::vector<StripeLoop>& loops : sets) smallest = add(loops);
  if (!smallest) return;
  if (const std::optional<std::vector<StripeLoop>> narrower = narrowed_at_peak(sets.back(), *smallest)) add(*narrower);
}

}  // namespace weir
