// Cascades on a GPU. Each is one stage: a launch, which is a parallel loop over tiles, or a routine.
#pragma once

#include "weir/backend/gpu/candidates.h"
#include "weir/plan/candidates.h"

namespace weir {

void offer_launches(const SearchSpace& space, const Offer& offer);

PricedCascade launch_cascade(const SearchSpace& space, gpu::Fusion fusion);
PricedCascade routine_cascade(const SearchSpace& space, size_t position, std::shared_ptr<const RoutinePlan> routine);

// Null for a routine.
inline const gpu::Fusion* launch_of(const PricedCascade& priced) { return priced.cascade.slots[0].launch.get(); }

// The same draft, but that one cascade, which is a launch, is tiled in another way.
Draft retiled(Draft draft, size_t cascade, const gpu::Tiling& tiling, const Gpu& gpu);

}  // namespace weir
