#include "weir/backend/gpu/running_sums.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>

#include "weir/backend/gpu/halves.h"
#include "weir/graph/routine.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/formula.h"

namespace weir::gpu {
namespace {

Expr unrounded(Expr e) {
  while (e.op() == Op::cast && is_float(e.type().scalar) && is_float(e.arg(0).type().scalar)) e = Expr(e.arg(0));
  return e;
}

bool reduces_one_axis(const Part& part, Op combine) {
  return part.reduction && part.reduction->combine == combine && part.reduction->axes.size() == 1;
}

// What it gives for a row of -inf is of no account, since all of that row's exponentials are 0 beside any other value.
bool is_plain_maximum(const Part& part) {
  if (!reduces_one_axis(part, Op::max) || part.reduction.value().term.type() != Scalar::f32) return false;
  const Expr greatest = total(Scalar::f32);
  Expr value = unrounded(part.value);
  if (value.op() == Op::select && value.arg(0) == equal(greatest, -HUGE_VAL)) value = Expr(value.arg(2));
  return value == greatest && arithmetic_type(part.value.type().scalar) == Scalar::f32;
}

// Which tensors are among the seeds, or are computed from one.
std::vector<bool> descendants_of(const Graph& graph, const std::set<TensorId>& seeds) {
  std::vector<bool> follows(graph.tensors.size());
  for (const Part& part : graph.parts) {
    const bool reached = seeds.contains(part.output) ||
                         std::ranges::any_of(inputs_of(graph, part), [&](TensorId it) -> bool { return follows[it]; });
    for (const TensorId output : outputs_of(part)) follows[output] = reached;
  }
  return follows;
}

// exp(rate * (subject - maximum)), times anything that does not depend on the maximum.
struct Exponential {
  Expr subject;
  Rescaling rescaling;
};

// One maximum, with the maps and the sums that are exponentials of it.
class Family {
 public:
  Family(const Graph& graph, const Part& maximum)
      : graph_(graph), maximum_(maximum), follows_(descendants_of(graph, {maximum.output})) {
    for (const Part& part : graph.parts) {
      if (!follows_[part.output] || part.routine) continue;
      const std::optional<Exponential> found = as_exponential(part.reduction ? part.reduction->term : part.value);
      if (found && !part.reduction) maps_.emplace(part.output, *found);
      if (found && part.reduction && keeps_step(part, *found)) sums_.emplace(part.output, found->rescaling);
    }
  }

  std::optional<Exponential> as_exponential(const Expr& rounded) const {
    const Expr e = unrounded(rounded);
    if (e.op() == Op::exp) return of_exponent(e.arg(0));
    if (e.op() == Op::mul && (is_free(e.arg(0)) || is_free(e.arg(1)))) {
      return as_exponential(e.arg(is_free(e.arg(0)) ? 1 : 0));
    }
    const auto map = e.op() == Op::load ? maps_.find(tensor_of(e)) : maps_.end();
    if (map == maps_.end() || std::ranges::any_of(e.args(), &Expr::reads_data)) return std::nullopt;
    const Bindings index = at_index(e.args());
    const auto& [subject, rescaling] = map->second;
    return Exponential{substitute(subject, index), {substitute(rescaling.maximum, index), rescaling.rate}};
  }

  // None if anything sees the maximum or a map, other than the maps and the terms of the sums.
  std::map<TensorId, Rescaling> rescalings() const {
    if (sums_.empty()) return {};
    const double rate = sums_.begin()->second.rate;
    const Expr itself = graph_.tensors[maximum_.output](index_of(output_axes(graph_, maximum_)));
    std::map<TensorId, Rescaling> all = sums_;
    all.emplace(maximum_.output, Rescaling{itself, rate});
    for (const auto& [tensor, exponential] : maps_) all.emplace(tensor, exponential.rescaling);

    const auto is_passing = [&](TensorId tensor) { return tensor == maximum_.output || maps_.contains(tensor); };
    const auto sees = [&](const Part& part) {
      if (maps_.contains(part.output)) return false;
      if (!sums_.contains(part.output)) return std::ranges::any_of(inputs_of(graph_, part), is_passing);
      return std::ranges::any_of(find_all(part.value, Op::load), is_passing, tensor_of);
    };
    const bool closed =
        std::ranges::none_of(graph_.parts, sees) && std::ranges::none_of(outputs_of(graph_), is_passing);
    const bool alike = std::ranges::all_of(all, [&](const auto& it) { return it.second.rate == rate; });
    return closed && alike ? all : std::map<TensorId, Rescaling>();
  }

 private:
  bool is_free(const Expr& e) const {
    return std::ranges::none_of(find_all(e, Op::load), [&](const Expr& it) -> bool { return follows_[tensor_of(it)]; });
  }

  std::optional<Exponential> of_exponent(const Expr& exponent) const {
    Expr e = unrounded(exponent);
    double rate = 1;
    if (e.op() == Op::mul && e.arg(1).op() == Op::constant) {
      rate = e.arg(1).value().real;
      e = unrounded(e.arg(0));
    }
    if (!std::isfinite(rate) || rate <= 0 || e.op() != Op::sub || !is_free(e.arg(0))) return std::nullopt;
    const Expr maximum = unrounded(e.arg(1));
    if (maximum.op() != Op::load || tensor_of(maximum) != maximum_.output) return std::nullopt;
    if (std::ranges::any_of(maximum.args(), &Expr::reads_data)) return std::nullopt;
    return Exponential{unrounded(e.arg(0)), {maximum, rate}};
  }

  // Whether each step of the sum takes the element that the maximum takes in that step, so that no exponent is
  // positive.
  bool keeps_step(const Part& part, const Exponential& found) const {
    if (!reduces_one_axis(part, Op::add)) return false;
    const Reduction& sum = part.reduction.value();
    const Reduction& greatest = maximum_.reduction.value();
    if (sum.term.type() != Scalar::f32 || sum.axes[0].extent != greatest.axes[0].extent) return false;
    if (uses(found.rescaling.maximum, sum.axes[0].name)) return false;
    Bindings step = at_index(found.rescaling.maximum.args());
    step[greatest.axes[0].name] = variable(sum.axes[0].name);
    const Ranges ranges = ranges_of(graph_, part);
    return simplify(substitute(unrounded(greatest.term), step), ranges) == simplify(found.subject, ranges);
  }

  const Graph& graph_;
  const Part& maximum_;
  std::vector<bool> follows_;
  std::map<TensorId, Exponential> maps_;
  std::map<TensorId, Rescaling> sums_;
};

// `weights` is a map that only one factor of `sum` reads. The exponentials are at most 1, so they may be rounded as the
// weights were. Between halves they are rounded even if the weights were not, as the operator's own type would have it.
void normalize_late(Graph& graph, const Family& family, Part& weights, Part& sum) {
  const Expr quotient = unrounded(weights.value);
  if (quotient.op() != Op::mul && quotient.op() != Op::div) return;
  const size_t side = quotient.op() == Op::mul && !family.as_exponential(quotient.arg(0)) ? 1 : 0;
  if (quotient.type() != Scalar::f32 || !family.as_exponential(quotient.arg(side))) return;

  Reduction& reduction = sum.reduction.value();
  const std::vector<Expr> loads = loads_from(reduction.term, weights.output);
  if (loads.size() != 1 || reduction.term.type() != Scalar::f32 || !loads_from(sum.value, weights.output).empty())
    return;
  const size_t factor = unrounded(reduction.term.arg(0)) == loads[0] ? 0 : 1;
  const Expr other = reduction.term.arg(1 - factor);
  if (unrounded(reduction.term.arg(factor)) != loads[0] || !loads_from(other, weights.output).empty()) return;
  const Expr normalizer = substitute(quotient.arg(1 - side), at_index(loads[0].args()));
  if (!used_by(normalizer, reduction.axes).empty()) return;

  Tensor& stored = graph.tensors[weights.output];
  const std::optional<Expr> narrow = narrow_source(other);
  if (narrow && narrow->type() == sum.value.type()) stored.type = narrow->type().scalar;
  weights.value = cast(stored.type, quotient.arg(side));
  const Index& index = loads[0].args();
  const bool copies = weights.value.op() == Op::load;
  reduction.term = cast(Scalar::f32, copies ? substitute(weights.value, at_index(index)) : stored(index)) * other;
  sum.value = replace(sum.value, total(Scalar::f32), apply(quotient.op(), total(Scalar::f32), normalizer));
}

// The maximum, and what is computed only for its family, back to the nearest reductions.
std::set<TensorId> sources_of(const Graph& graph, TensorId maximum, const std::map<TensorId, Rescaling>& rescalings) {
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::set<TensorId> sources{maximum};
  const auto takes = [&](size_t position) {
    const Part& reader = graph.parts[position];
    if (reader.output == maximum) return true;
    const auto member = rescalings.find(reader.output);
    const bool related = member != rescalings.end() && tensor_of(member->second.maximum) == maximum;
    return !reader.reduction && !reader.routine && (related || sources.contains(reader.output));
  };
  for (auto part = graph.parts.rbegin(); part != graph.parts.rend(); ++part) {
    const std::vector<size_t>& own = readers[part->output];
    if (!part->routine && !own.empty() && std::ranges::all_of(own, takes)) sources.insert(part->output);
  }
  return sources;
}

// Whatever stands among a family and needs nothing of it goes before it.
Graph with_families_together(Graph graph) {
  const std::map<TensorId, Rescaling> rescalings = rescalings_of(graph);
  for (const auto& entry : rescalings) {
    const TensorId maximum = entry.first;
    if (tensor_of(entry.second.maximum) != maximum) continue;
    const std::vector<bool> follows = descendants_of(graph, sources_of(graph, maximum, rescalings));
    const auto last = std::find_if(graph.parts.rbegin(), graph.parts.rend(), [&](const Part& part) {
      return rescalings.contains(part.output) && tensor_of(rescalings.at(part.output).maximum) == maximum;
    });
    std::stable_partition(graph.parts.begin(), last.base(), [&](const Part& part) { return !follows[part.output]; });
  }
  return graph;
}

}  // namespace

Graph with_late_normalizers(Graph graph) {
  graph = transform_subgraphs(std::move(graph), with_late_normalizers);
  for (const Part& maximum : graph.parts) {
    if (!is_plain_maximum(maximum)) continue;
    const Family family(graph, maximum);
    const std::vector<std::vector<size_t>> readers = readers_of(graph);
    for (Part& weights : graph.parts) {
      const std::vector<size_t>& own = readers[weights.output];
      if (weights.reduction || weights.routine || is_output(graph, weights.output) || own.size() != 1) continue;
      if (is_contraction(graph.parts[own[0]])) normalize_late(graph, family, weights, graph.parts[own[0]]);
    }
  }
  return with_families_together(without_dead_parts(std::move(graph)));
}

std::map<TensorId, Rescaling> rescalings_of(const Graph& graph) {
  std::map<TensorId, Rescaling> all;
  for (const Part& part : graph.parts) {
    if (!is_plain_maximum(part)) continue;
    std::map<TensorId, Rescaling> own = Family(graph, part).rescalings();
    // A product of two softmaxes' weights can follow only one of them.
    if (std::ranges::none_of(own, [&](const auto& it) { return all.contains(it.first); })) all.merge(own);
  }
  return all;
}

Expr lowest_maximum(Scalar stored) {
  constexpr double kLargestF16 = 0x1.ffcp15;
  constexpr double kLargestBf16 = 0x1.fep127;
  return real(Scalar::f32, stored == Scalar::f16 ? -kLargestF16 : stored == Scalar::bf16 ? -kLargestBf16 : -FLT_MAX);
}

}  // namespace weir::gpu
