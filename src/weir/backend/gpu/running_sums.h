// Sums of exponentials below a maximum can be taken before the maximum is known. A softmax and a product after it are
//
//   m[i]    = max over j of x[i, j]
//   e[i, j] = exp(x[i, j] - m[i])
//   l[i]    = sum over j of e[i, j]
//   y[i, d] = sum over j of (e[i, j] / l[i]) * v[j, d]       which is      (sum over j of e[i, j] * v[j, d]) / l[i]
//
// In the second form, e and both sums are proportional to exp(-m[i]). So one loop over chunks of j can run them all,
// with the maximum so far in place of m: when that grows, the sums so far shrink by exp(old - new). No row of x or e
// is then ever whole. The parts keep their formulas, so a plan that has no such loop is right too.
#pragma once

#include <map>

#include "weir/graph/graph.h"

namespace weir::gpu {

// Moves what a row of exponentials is divided by out of the sum that reads them, as above. It also brings together the
// parts that could share the loop, so it comes after anything else that orders parts.
Graph with_late_normalizers(Graph graph);

// A map's value, or a sum's total, is proportional to exp(-rate * maximum).
struct Rescaling {
  Expr maximum;  // a load, at the part's own axes
  double rate = 1;
};

// For the maxima that nothing but such maps and sums read. A maximum is listed too, as a load of itself.
std::map<TensorId, Rescaling> rescalings_of(const Graph& graph);

// What a running maximum starts at. It is finite, so that a chunk of nothing but -inf adds zeros and no NaN.
Expr lowest_maximum(Scalar stored);

}  // namespace weir::gpu
