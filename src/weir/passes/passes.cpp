#include "weir/passes/passes.h"

#include "weir/passes/arena.h"
#include "weir/passes/share.h"
#include "weir/passes/simplify.h"
#include "weir/passes/unroll.h"
#include "weir/passes/vectorize.h"
#include "weir/passes/workspace.h"
#include "weir/support/error.h"

namespace weir {

std::vector<Pass> pipeline() {
  return {{"unroll", unroll}, {"vectorize", vectorize}, {"simplify", simplify},
          {"share", share},   {"arena", arena},         {"workspace", workspace}};
}

Pass pass_named(std::string_view name) {
  std::string names;
  for (const Pass& pass : pipeline()) {
    if (pass.name == name) return pass;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", pass.name);
  }
  fail("there is no pass named \"{}\"; the passes are {}", name, names);
}

}  // namespace weir
