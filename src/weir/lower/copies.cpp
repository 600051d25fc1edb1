#include "weir/lower/copies.h"

#include "weir/backend/gpu/leaves.h"

namespace weir {

Block copy_elements(Scalar type, int64_t count, const Place& from, const Place& to, Library& library) {
  if (count == 0) return {};
  const Expr i = variable("i");
  const Function copier{.parameters = {Buffer{"from", type, {kAnyLength}, true}, Buffer{"out", type, {kAnyLength}},
                                       ScalarParameter{"count"}},
                        .body = {For{"i", 0, variable("count"), {Store{"out", {i}, load(type, "from", {i})}}}}};
  return {Call{library.add("copy", copier), {from, to, Expr(count)}}};
}

Block copy_tensor(Scalar type, const Shape& shape, const Place& from, const Place& to, const Target& target,
                  Library& library) {
  return target.gpu ? gpu::parallel_copy(type, element_count(shape), from, to, library)
                    : copy_elements(type, element_count(shape), from, to, library);
}

}  // namespace weir
