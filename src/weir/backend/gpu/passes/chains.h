// The part of inference that shares each product among warps. Private buffers tie nests into chains, and the products
// of a chain must agree on where each row lies. Its warps get whole rows if it reduces them, or if one product feeds
// another.
#pragma once

#include "weir/backend/gpu/passes/products.h"

namespace weir::gpu {

// Nests are known by their places in the kernel's order.
class ProductChains {
 public:
  // It takes the buffers in `held` to be private.
  ProductChains(Function& kernel, const std::set<std::string>& held, const Gpu& gpu);

  // The held operands that belong in workgroup memory: all but the left ones that come from another product's sums.
  std::set<std::string> better_shared() const;

  // Null unless the nest runs on the tensor cores.
  const Product* product_at(size_t position) const;

  // Of a product, as in backend/gpu/layout/products.h.
  Fragment tiles_at(size_t position) const;

 private:
  struct Member {
    Accesses held;
    std::optional<Product> product;
    std::array<std::set<std::string>, 2> operands;  // the held buffers that each reads
    Sharing sharing = Sharing::blocks;              // that it would like
  };

  std::vector<const Member*> chain_of(const Member& first) const;

  const Gpu& gpu_;
  std::vector<Member> members_;
};

}  // namespace weir::gpu
