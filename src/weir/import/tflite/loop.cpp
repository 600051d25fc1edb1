#include "weir/import/tflite/loop.h"

#include <algorithm>

#include "weir/graph/routine.h"
#include "weir/import/tflite/counters.h"
#include "weir/import/tflite/lists.h"
#include "weir/import/tflite/model.h"
#include "weir/import/tflite/nested.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

bool draws_noise(const schema::ModelT& model, const schema::WhileOptionsT& options) {
  for (const int32_t index : reached_from(model, {options.condition, options.body}, false)) {
    for (const auto& node : subgraph_at(model, index).operators) {
      const Operator* op = find_operator(model, *node);
      if (std::ranges::any_of(random_operators(), [&](const Operator& row) { return &row == op; })) return true;
    }
  }
  return false;
}

// The values that the body hands on as they are, such as weights, are not carried, so constants stay constants.
class WhileLoop {
 public:
  WhileLoop(Node& node, const schema::WhileOptionsT& options, const Tensors& initial)
      : node_(node),
        b_(node.builder),
        options_(options),
        body_(subgraph_at(node.context.model, options.body)),
        counters_(b_, node.context, options, initial),
        variables_(node, {options.body}),
        values_(initial) {
    for (size_t k = 0; k < initial.size(); ++k) {
      if (!counters_.hands_on(k)) carried_.push_back(k);
    }
  }

  Tensors build() {
    if (!node_.context.variables.assigned_in({options_.condition}).empty()) fail("its condition assigns a variable");
    const std::optional<Extent> steps = counters_.steps();
    if (!steps) return until_false();
    if (*steps == 0) return values_;
    stack_lists(*steps);
    shape_lists();
    return counted(*steps, carried_of(values_));
  }

 private:
  Tensors carried_of(const Tensors& all) const {
    Tensors carried;
    for (const size_t k : carried_) carried.push_back(all[k]);
    return variables_.appended_to(carried);
  }

  Tensors all_with(const Tensors& carried) const {
    const Tensors own = variables_.taken_from(carried);
    Tensors all = values_;
    for (size_t k = 0; k < carried_.size(); ++k) all[carried_[k]] = own[k];
    return all;
  }

  // Carrying a list costs its whole length in each step. So the body gets a list of one item, which it overwrites
  // whatever the position, and the scan stacks those.
  void stack_lists(const Extent& steps) {
    std::erase_if(carried_, [&](size_t k) {
      Tensor& list = values_[k];
      if (steps.is_fixed() && !is_list(body_, body_.inputs[k])) return false;
      if (list.rank() == 0 || list.extents[0] != steps || !counters_.fills_in_order(k)) return false;
      Extents one = list.extents;
      one[0] = 1;
      list = ops::filled(b_, one, integer(list.type, 0));
      stacked_.push_back(k);
      return true;
    });
  }

  // What is carried needs its shape before the first step.
  void shape_lists() {
    std::optional<Tensors> forms;
    for (const size_t k : carried_) {
      if (!is_list(body_, body_.inputs[k]) || !is_blank(values_[k])) continue;
      if (!forms) forms = forms_given_by(node_, options_.body, values_);
      values_[k] = with_items_like(b_, values_[k], (*forms)[k]);
    }
  }

  Tensors next_values(const Tensors& carried) const {
    const Tensors before = all_with(carried);
    Tensors next = build_inside(node_, options_.body, before);
    // An extent may come back as another formula, such as the batch of another input.
    for (const size_t k : carried_) {
      if (!next[k].extents.is_fixed() || !before[k].extents.is_fixed())
        next[k] = ops::conformed(b_, next[k], before[k].extents, fmt::format("after each step, its value {}", k));
    }
    return next;
  }

  Tensor goes_on(const Tensors& values) const {
    const Tensor truth = build_inside(node_, options_.condition, values)[0];

    if (truth.type != Scalar::boolean || truth.extents.product() != 1) fail("its condition must be one bool");
    return ops::reshape(b_, truth, {});
  }

  // A scan of so many steps, or else a loop whose condition is its last value. If it draws noise, it also carries the
  // number of the step.
  Tensors repeated(const std::optional<Extent>& steps, Tensors initial, const Builder::Step& step) const {
    const int64_t own = std::ssize(initial);
    const auto run = [&](const Builder::Step& each) {
      return steps ? b_.scan(*steps, initial, {}, each) : b_.loop(kEndless, initial, own - 1, each);
    };
    if (!draws_noise(node_.context.model, options_)) return run(step);
    initial.push_back(ops::filled(b_, {}, integer(Scalar::u32, 0)));
    Tensors results = run([&](const Tensors& carried, const Tensors&) {
      Tensors next = node_.context.noise.in_step(carried.back(), [&] {
        return step({carried.begin(), carried.end() - 1}, {});
      });
      next.insert(next.begin() + own, ops::unary(b_, carried.back(), [](const Expr& number) { return number + 1; }));
      return next;
    });
    results.erase(results.begin() + own);
    return results;
  }

  Tensors counted(const Extent& steps, const Tensors& initial) const {
    const Tensors results = repeated(steps, initial, [&](const Tensors& carried, const Tensors&) {
      const Tensors next = next_values(carried);
      Tensors outputs = carried_of(next);
      for (const size_t k : stacked_) outputs.push_back(ops::squeeze(b_, next[k], {0}));
      return outputs;
    });
    Tensors all = all_with({results.begin(), results.begin() + std::ssize(initial)});
    for (size_t k = 0; k < stacked_.size(); ++k) all[stacked_[k]] = results[initial.size() + k];
    return all;
  }

  // The condition is carried behind the other values.
  Tensors until_false() {
    const Tensor first = goes_on(values_);
    if (first.data && first.data->at(0).integer == 0) return values_;
    shape_lists();
    const Tensors initial = carried_of(values_);
    Tensors tested = initial;
    tested.push_back(first);
    const auto step = [&](const Tensors& carried, const Tensors&) {
      const Tensors next = next_values({carried.begin(), carried.end() - 1});
      Tensors outputs = carried_of(next);
      outputs.push_back(goes_on(next));
      return outputs;
    };
    const std::optional<int64_t> steps = b_.count_steps(kEndless, tested, initial.size(), step);
    if (steps == kEndless) fail("it never ends");
    if (steps) return counted(*steps, initial);
    const Tensors results = repeated(std::nullopt, tested, step);
    return all_with({results.begin(), results.end() - 1});
  }

  Node& node_;
  Builder& b_;
  const schema::WhileOptionsT& options_;
  const schema::SubgraphT& body_;
  Counters counters_;
  CarriedVariables variables_;
  Tensors values_;  // before the first step
  std::vector<size_t> carried_;
  std::vector<size_t> stacked_;
};

}  // namespace

Tensors build_loop(Node& node, const schema::WhileOptionsT& options, const Tensors& initial) {
  return WhileLoop(node, options, initial).build();
}

}  // namespace weir::tflite
