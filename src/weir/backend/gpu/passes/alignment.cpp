#include "weir/backend/gpu/passes/alignment.h"

#include <numeric>

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/ir/linear.h"
#include "weir/passes/names.h"

namespace weir::gpu {

Bytes alignment_at(Bytes start, const Expr& position, Bytes element) {
  const Linear sum = linear(position);
  for (const Linear::Term& term : sum.terms) start = std::gcd(start, term.coefficient * element);
  return std::gcd(start, sum.constant * element);
}

// Callers come after their callees, so it goes backwards.
std::map<std::string, Alignments> alignments_in(Module& module, Bytes widest) {
  std::map<std::string, Alignments> all;
  for (auto function = module.functions.rbegin(); function != module.functions.rend(); ++function) {
    rename_repeated(module, *function);
    const Buffers buffers = buffers_of(module, *function);
    Alignments& own = all[function->name];
    for (const auto& [name, buffer] : buffers) own.try_emplace(name, buffer.row_table ? 1 : widest);
    const auto of = [&](const Place& place) {
      const Bytes at = alignment_at(own.at(place.buffer), place.index, size_of(buffers.at(place.buffer).type));
      return place.guard ? std::gcd(at, own.at(place.guard->otherwise)) : at;
    };
    walk(function->body, [&](const Stmt& stmt) {
      if (const auto* view = std::get_if<View>(&stmt)) own[view->buffer.name] = of(view->place);
      const auto* call = std::get_if<Call>(&stmt);
      for (size_t i = 0; call != nullptr && i < call->arguments.size(); ++i) {
        const auto* place = std::get_if<Place>(&call->arguments[i]);
        if (place == nullptr) continue;
        Bytes& given = all[call->function][name_of(find_function(module, call->function)->parameters[i])];
        given = std::gcd(given, of(*place));
      }
    });
  }
  return all;
}

}  // namespace weir::gpu
