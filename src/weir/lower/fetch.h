// The code that brings a stripe of packed weights into scratch, and the kernel that finds it there.
#pragma once

#include "weir/backend/cpu/kernel.h"
#include "weir/passes/library.h"
#include "weir/plan/kernel_plan.h"

namespace weir {

// The function for one weight stripe, whose number is its last parameter if there are several. Each buffer of packed
// weights holds only what that call reads.
Function for_one_stripe(const Kernel& kernel, const Nest& nest, const Fetch& fetch);

// The fetches for one call of a kernel: one for each of its packed constants, into neighbouring parts of the buffer.
class Fetcher {
 public:
  // `set` is the call's, as `weight_set_at` gives it, and `scratch` the start of the cascade's scratch.
  Fetcher(const Nest& nest, const Fetch& fetch, const Index& set, Place scratch, Bytes alignment, Library& library);

  // Returns where the kernel finds the stripe. The stored form is added to the library, in that bank.
  Place add(const std::string& name, const Array& constant, size_t bank);

  // Over the weight stripes: the fetches, and then the call.
  Stmt loop_around(Call call) &&;

 private:
  Fetch fetch_;
  Expr weight_;
  int64_t pieces_;  // in each packed constant: one for each stripe, and for each set of weights
  Expr piece_;
  Place scratch_;
  Bytes alignment_;
  Library& library_;
  Bytes used_ = 0;
  Block calls_;
};

}  // namespace weir
