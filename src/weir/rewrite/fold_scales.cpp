#include <algorithm>
#include <cmath>

#include "weir/graph/evaluate.h"
#include "weir/ir/narrow.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/formula.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

// A subexpression that equals total * scale + shift.
struct Scaled {
  Expr whole;
  Expr scale;
  Expr shift;
};

class Folder {
 public:
  // `channels` are the output's axes along which the weights vary. A scale may vary along those only.
  Folder(const Graph& graph, std::vector<Axis> channels) : graph_(graph), channels_(std::move(channels)) {}

  // The largest such subexpression.
  std::optional<Scaled> find(const Expr& e) const {
    if (std::optional<Scaled> found = match(e)) return found;
    for (const Expr& arg : e.args()) {
      if (std::optional<Scaled> found = find(arg)) return found;
    }
    return std::nullopt;
  }

 private:
  bool is_per_channel(const Expr& e) const {
    return is_constant(graph_, e) && std::ranges::all_of(find_all(e, Op::variable), [&](const Expr& used) {
             return std::ranges::find(channels_, used.name(), &Axis::name) != channels_.end();
           });
  }

  std::optional<Scaled> match(const Expr& e) const {
    if (e.op() == Op::total) return Scaled{e, real(e.type(), 1), real(e.type(), -0.0)};
    const bool commutes = e.op() == Op::add || e.op() == Op::mul;
    if (!commutes && e.op() != Op::sub && e.op() != Op::div) return std::nullopt;
    const size_t side = commutes && is_per_channel(e.arg(0)) ? 1 : 0;
    const Expr& other = e.arg(1 - side);
    const std::optional<Scaled> inner = is_per_channel(other) ? match(e.arg(side)) : std::nullopt;
    if (!inner) return std::nullopt;
    const bool scales = e.op() == Op::mul || e.op() == Op::div;
    return Scaled{e, scales ? apply(e.op(), inner->scale, other) : inner->scale, apply(e.op(), inner->shift, other)};
  }

  const Graph& graph_;
  std::vector<Axis> channels_;
};

bool is_finite(const Array& array) {
  for (int64_t i = 0; i < array.size(); ++i) {
    if (!std::isfinite(array.at(i).real)) return false;
  }
  return true;
}

// Scaled halves would need more bits, so the scale stays in the epilogue, as one factor.
void gather_scale(Graph& graph, Part& part, const Scaled& scaled, const std::vector<Axis>& channels) {
  if (scaled.whole.arg(0).op() == Op::total || scaled.whole.arg(1).op() == Op::total) return;
  const Array scale = evaluate(graph, channels, scaled.scale);
  const Array bias = evaluate(graph, channels, scaled.shift);
  if (!is_finite(scale) || !is_finite(bias)) return;
  const Expr product = total(scaled.whole.type()) * stored_constant(graph, channels, scale);
  part.value = replace(part.value, scaled.whole, product + stored_constant(graph, channels, bias));
}

void fold(Graph& graph, Part& part) {
  const std::optional<Weighted> factors = as_weighted(graph, part);
  if (!part.reduction || !factors || !is_float(factors->weight.type().scalar)) return;
  const Expr& weight = factors->weight;
  if (reads_pinned(graph, weight)) return;

  const std::vector<Axis> channels = used_by(weight, output_axes(graph, part));
  const std::optional<Scaled> scaled = Folder(graph, channels).find(part.value);
  if (!scaled || scaled->whole.op() == Op::total) return;
  const Expr sum = total(weight.type());
  const bool bias_only = scaled->whole.op() == Op::add && scaled->whole.arg(0) == sum;
  const bool total_used_elsewhere =
      !find_all(replace(part.value, scaled->whole, real(weight.type(), 0)), Op::total).empty();
  if (bias_only || total_used_elsewhere) return;
  if (half_source(weight)) return gather_scale(graph, part, *scaled, channels);

  const std::vector<Axis> axes = weight_axes(graph, part, weight);
  const Array weights = evaluate(graph, axes, simplify(weight * scaled->scale));
  if (!are_fixed_point(weights) && are_fixed_point(evaluate(graph, axes, weight))) return;
  const Array bias = evaluate(graph, channels, scaled->shift);
  if (!is_finite(weights) || !is_finite(bias)) return;  // 0 * inf is not what the model computes.
  part.reduction->term = factors->data * stored_constant(graph, axes, weights);
  part.value = replace(part.value, scaled->whole, sum + stored_constant(graph, channels, bias));
}

}  // namespace

Graph fold_scales(Graph graph) {
  for (Part& part : graph.parts) fold(graph, part);
  return graph;
}

}  // namespace weir
