// What a launch costs. It is the launch itself, and the longest of three times:
//
//   memory       its tensors once through global memory, and each workgroup's boxes through the cache
//   arithmetic   every nest of every workgroup, halos included, shared among the multiprocessors
//   latency      one workgroup from start to end, once for each wave of as many as are resident at a time
//
// So a piece in registers costs nothing to pass on, one in workgroup memory costs its accesses and some occupancy, and
// one in global memory costs its bytes twice and a launch.
#pragma once

#include <map>

#include "weir/backend/gpu/launch.h"
#include "weir/backend/gpu/layout/products.h"

namespace weir::gpu {

struct LaunchPrice {
  double cycles = 0;
  Bytes workgroup_bytes = 0;
  double excess = 0;  // by what share it overfills workgroup memory or registers; 0 if it fits
};

// Remembers the price of each nest, since a search meets the same ones again and again.
class Pricer {
 public:
  Pricer(const Graph& graph, const Gpu& gpu)
      : graph_(graph), gpu_(gpu), costs_(gpu.launch_costs), with_products_(with_products(gpu)) {}

  LaunchPrice price(const Launch& launch);

 private:
  // Of the nests that compute one piece.
  struct PiecePrice {
    Effort effort;
    int64_t threads = 1;
    Bytes sums = 0;  // in registers
    Bytes exchange = 0;
    double spread = 0;  // instructions besides, which all threads share evenly
    double waits = 0;   // for global memory, one after another
  };

  const PiecePrice& known_price(const Piece& piece, const Launch& launch);
  PiecePrice price_of(const Piece& piece, const Launch& launch) const;
  void add_product(PiecePrice& price, const Piece& piece, const Launch& launch, double times) const;
  double memory_cycles(const Launch& launch) const;

  const Graph& graph_;
  const Gpu& gpu_;
  const GpuLaunchCosts& costs_;
  Gpu with_products_;
  std::map<std::vector<int64_t>, PiecePrice> prices_;
};

}  // namespace weir::gpu
