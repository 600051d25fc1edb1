// Shares a plan among threads. The order of a float sum belongs to its kernel, so a plan for one thread is chosen
// first, and its kernels stay. Its parts are grouped anew into pieces, and each runs in the way that is priced best:
//
//   in bands     each task takes some rows through all of the piece's stages (bands.h)
//   split        the tasks divide the tiles of each large kernel (splits.h)
//   as it was    on one thread, although a scan's or a branch's subgraphs may be shared in turn
#pragma once

#include "weir/plan/front.h"
#include "weir/plan/task_prices.h"

namespace weir {

// The plan itself is among them, so a budget that it fits can still be kept.
Front shared_among_threads(const Plan& plan, const Threading& threading, const Target& target);

}  // namespace weir
