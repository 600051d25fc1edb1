#pragma once

#include "weir/ir/module.h"

namespace weir {

// Where some rows that lie in one piece begin.
struct Start {
  Place place;
  Bytes unit = 1;  // the size of an element of the place's buffer

  // So many pieces of `each` bytes further on.
  Start after(const Expr& count, Bytes each) const {
    return {{place.buffer, place.index + count * (each / unit)}, unit};
  }
};

}  // namespace weir
