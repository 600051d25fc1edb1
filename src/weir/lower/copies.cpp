#include "weir/lower/copies.h"

#include "weir/backend/gpu/leaves.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {

Block copy_elements(Scalar type, const Expr& count, const Place& from, const Place& to, Library& library) {
  if (count == 0) return {};
  const Expr i = variable("i");
  const Function copier{.parameters = {Buffer{"from", type, {kAnyLength}, true}, Buffer{"out", type, {kAnyLength}},
                                       ScalarParameter{"count"}},
                        .body = {For{"i", 0, variable("count"), {Store{"out", {i}, load(type, "from", {i})}}}}};
  return {Call{library.add("copy", copier), {from, to, count}}};
}

Block copy_tensor(const Tensor& tensor, const Place& from, const Place& to, const Target& target, Library& library) {
  const int64_t count = element_count(tensor.shape);
  if (target.gpu) return gpu::parallel_copy(tensor.type, count, from, to, library);
  Index last;
  for (const Extent& extent : tensor.extents) last.push_back(extent - 1);
  return copy_elements(tensor.type, last.empty() ? count : simplify(clamp(flatten(last, tensor.shape) + 1, 0, count)),
                       from, to, library);
}

}  // namespace weir
