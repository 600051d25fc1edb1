#include "weir/backend/gpu/passes/passes.h"

#include "weir/backend/gpu/passes/barriers.h"
#include "weir/backend/gpu/passes/coalesce.h"
#include "weir/backend/gpu/passes/offload.h"
#include "weir/backend/gpu/passes/pad.h"
#include "weir/backend/gpu/passes/partition.h"
#include "weir/backend/gpu/passes/prefetch.h"
#include "weir/backend/gpu/passes/promote.h"
#include "weir/backend/gpu/passes/swizzle.h"
#include "weir/backend/gpu/passes/workgroup_arena.h"
#include "weir/passes/arena.h"
#include "weir/passes/share.h"
#include "weir/passes/simplify.h"
#include "weir/passes/unroll.h"
#include "weir/passes/vectorize.h"
#include "weir/passes/workspace.h"
#include "weir/support/error.h"

namespace weir::gpu {
namespace {

Module arenas(Module module, const Target& target) {
  for (Function& function : module.functions) {
    if (!function.kernel || !target.gpu) continue;
    at_place("function " + function.name, [&] { merge_workgroup_buffers(module, function, gpu_of(target)); });
  }
  return arena(std::move(module), target);
}

}  // namespace

std::span<const Pass> passes() {
  static constexpr Pass kPasses[] = {
      {"offload", offload},
      {"promote", promote},
      {"prefetch", prefetch},
      {"barriers", barriers},
      {"partition", partition},
      {"swizzle", swizzle},
      {"unroll", unroll},
      {"vectorize", vectorize},
      {"simplify", weir::simplify},
      {"coalesce", coalesce},
      {"pad", pad},
      {"share", share},
      {"arena", arenas},
      {"workspace", workspace},
  };
  return kPasses;
}

}  // namespace weir::gpu
