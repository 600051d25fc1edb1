#include "weir/driver/plans.h"

#include <fmt/ranges.h>

#include "weir/driver/backend.h"
#include "weir/driver/budget.h"
#include "weir/driver/model.h"
#include "weir/driver/threading.h"
#include "weir/plan/from_schedule.h"
#include "weir/plan/search.h"
#include "weir/support/files.h"

namespace weir {
namespace {

std::vector<Draft> scheduled_drafts(const Graph& graph, const Options& options) {
  if (!options.cascade || !options.tuning.empty())
    fail("--schedule states the plan, so --no-cascade and --tuning cannot");
  const std::vector<std::byte> file = read_file(options.schedule);
  return in_file(options.schedule, [&] {
    const Schedule schedule = parse_schedule(as_text(file));
    const Backend& backend = backend_for(options.target);
    if (std::ranges::count(backend.form_names, schedule.form) == 0)
      fail("it is for the form {}, and the target {} has {}", schedule.form, options.target.name,
           fmt::join(backend.form_names, ", "));
    return from_schedule(backend.form(graph, schedule.form, options), schedule, options.target, options.io,
                         threading_for(options));
  });
}

}  // namespace

std::vector<Draft> drafts_of(const Form& form, const Options& options) {
  if (options.cascade) return search_cascades(form, options.target, options.io);
  return {without_cascades(form, options.target, options.io)};
}

Front plans_for(const Graph& graph, const Options& options) {
  if (!options.schedule.empty()) return {scheduled_drafts(graph, options), options.target, options.io};
  Front front = backend_for(options.target).search(graph, options);
  if (options.threads == 1) return front;
  return shared_among_threads(choose_plan(graph, front, options), threading_for(options), options.target);
}

const Plan& choose_plan(const Graph& graph, Front& front, const Options& options) {
  if (options.least_ram) return front.smallest();
  if (!options.ram) return front.balanced();
  const Plan* plan = front.fastest_within(*options.ram);
  if (plan == nullptr) fail_budget(*options.ram, graph, front.smallest(), options);
  return *plan;
}

bool is_within_budget(const Plan& plan, Front& front, const Options& options) {
  return plan.ram <= (options.least_ram ? front.smallest().ram : options.ram.value_or(INT64_MAX));
}

}  // namespace weir
