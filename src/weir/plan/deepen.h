// More drafts for a front, of which only those are kept that are smaller than it can be without more code.
#pragma once

#include "weir/plan/front.h"

namespace weir {

// Returns the smallest that it added, if any.
std::optional<Draft> add_smaller_drafts(Front& front, const Form& form, const Target& target, Io io);

// With each promising set of loops over columns and channels.
void add_drafts_with_loops(Front& front, const Form& form, const Target& target, Io io);

}  // namespace weir
