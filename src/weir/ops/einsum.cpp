#include "weir/ops/einsum.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// A letter's code. The axes that "..." stands for are ..., -2, -1, so that they line up at their ends.
using Label = int;
using Labels = std::vector<Label>;
using LabelExtents = std::map<Label, Extent>;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";

Labels labels_in(std::string_view term, int ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t at = 0; at < term.size(); ++at) {
    if (at == ellipsis) {
      for (Label label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      at += kEllipsis.size() - 1;
    } else if (std::isalpha(static_cast<unsigned char>(term[at])) != 0) {
      labels.push_back(static_cast<unsigned char>(term[at]));
    } else {
      fail("\"{}\" is not a term of an equation", term);
    }
  }
  return labels;
}

std::vector<Labelled> labelled_operands(std::string_view terms, const Tensors& operands) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands)) {
    fail("\"{}\" does not have a term for each of {} operands", terms, operands.size());
  }
  std::vector<Labelled> labelled;
  for (const Tensor& operand : operands) {
    require_same_type(operands[0], operand);
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const auto unnamed = static_cast<int>(std::ssize(operand.extents) - std::ssize(labels_in(term, 0)));
    labelled.push_back({operand, labels_in(term, unnamed)});
    require_rank(operand, labelled.back().labels.size(), fmt::format("the operand for \"{}\"", term));
  }
  return labelled;
}

LabelExtents extents_of_labels(Builder& b, const std::vector<Labelled>& operands) {
  LabelExtents extents;
  for (const auto& [tensor, labels] : operands) {
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Extent& extent = extents.emplace(labels[axis], 1).first->second;
      const Extent& own = tensor.extents[axis];
      if (extent == 1) extent = own;
      if (own != 1 && own != extent) {
        extent = b.agree(extent, own, fmt::format("axes with one label have the extents {} and {}", extent, own));
      }
    }
  }
  return extents;
}

// Without an arrow: the ellipsis, then the letters that appear once, in their order in ASCII.
Labels result_labels(std::string_view equation, const LabelExtents& extents) {
  const size_t arrow = equation.find("->");
  Labels labels;
  if (arrow == std::string_view::npos) {
    for (const auto& [label, extent] : extents) {
      if (label < 0 || std::ranges::count(equation, label) == 1) labels.push_back(label);
    }
    return labels;
  }
  labels = labels_in(equation.substr(arrow + 2), extents.empty() ? 0 : -extents.begin()->first);
  for (const Label label : labels) {
    if (!extents.contains(label) || std::ranges::count(labels, label) > 1) {
      fail("the result of \"{}\" repeats a label, or has one that no operand has", equation);
    }
  }
  return labels;
}

Labelled summed_product(Builder& b, const std::vector<Labelled>& factors, const Labels& kept,
                        const LabelExtents& extents) {
  Labels all = kept;
  for (const Labelled& factor : factors) {
    for (const Label label : factor.labels) {
      if (std::ranges::count(all, label) == 0) all.push_back(label);
    }
  }
  Extents shape;
  Extents window;
  for (size_t k = 0; k < all.size(); ++k) (k < kept.size() ? shape : window).push_back(extents.at(all[k]));

  const auto term = [&](Index at, const Index& r) {
    at.insert(at.end(), r.begin(), r.end());
    std::optional<Expr> product;
    for (const auto& [tensor, labels] : factors) {
      Index index;
      for (const Label label : labels) index.push_back(at[std::ranges::find(all, label) - all.begin()]);
      const Expr element = read_broadcast(tensor, index);
      product = product ? *product * element : element;
    }
    return *product;
  };
  if (window.empty()) return {b.map(shape, [&](const Index& i) { return term(i, {}); }), kept};
  return {b.reduce(shape, Op::add, window, term), kept};
}

// The labels of the first two operands that the result or a later operand has.
Labels still_needed(const std::vector<Labelled>& operands, const Labels& result) {
  std::set<Label> later(result.begin(), result.end());
  for (size_t j = 2; j < operands.size(); ++j) later.insert(operands[j].labels.begin(), operands[j].labels.end());
  Labels needed;
  for (const size_t j : {0, 1}) {
    for (const Label label : operands[j].labels) {
      if (later.erase(label) > 0) needed.push_back(label);
    }
  }
  return needed;
}

}  // namespace

Tensor einsum(Builder& b, std::string_view equation, const Tensors& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  std::vector<Labelled> factors = labelled_operands(text.substr(0, text.find("->")), operands);
  const LabelExtents extents = extents_of_labels(b, factors);
  const Labels result = result_labels(text, extents);
  while (factors.size() > 2) {
    factors[1] = summed_product(b, {factors[0], factors[1]}, still_needed(factors, result), extents);
    factors.erase(factors.begin());
  }
  return summed_product(b, factors, result, extents).tensor;
}

}  // namespace weir::ops
