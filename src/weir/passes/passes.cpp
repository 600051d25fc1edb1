#include "weir/passes/passes.h"

#include "weir/passes/arena.h"
#include "weir/passes/share.h"
#include "weir/passes/simplify.h"
#include "weir/passes/unroll.h"
#include "weir/passes/vectorize.h"
#include "weir/passes/workspace.h"

namespace weir {

std::span<const Pass> cpu_passes() {
  static constexpr Pass kPasses[] = {
      {"unroll", unroll}, {"vectorize", vectorize}, {"simplify", simplify},
      {"share", share},   {"arena", arena},         {"workspace", workspace},
  };
  return kPasses;
}

}  // namespace weir
