// What the lowered code says, beside a call, that the call does with some bytes. audit.h shows an example.
#pragma once

#include "weir/ir/module.h"
#include "weir/lower/shadow.h"
#include "weir/schedule/stage.h"

namespace weir {

// A claim is made by a call of this function: claim(number, step, first row, index in the buffer).
inline const std::string kClaim = "claim";

// A tensor's id is its owner's number, and -2 - id is that of its sums.
constexpr int64_t kScratchOwner = -1;

struct Claim {
  enum class Access { grant, write, read };

  Access access = Access::read;
  int64_t owner = 0;
  Rows layout;
  int64_t rows = 1;
  const Source* source = nullptr;  // It says which of the rows are really read,
  int64_t steps = 1;               // by so many steps from y on.
  std::string buffer;
  Bytes unit = 1;  // of the buffer's elements
};

}  // namespace weir
