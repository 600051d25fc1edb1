// Random numbers from a counter-based generator. An element's noise is a hash of its row-major position under a key, so
// it is a formula like any other, and no plan, target or bound changes its bits. The key is a hash of
//
//   the model's state    two u32: the seed, and the number of runs since the reset
//   the draw             which of the model's random tensors it is, and the node's own seed
//   the steps            of the loops around it
//
// It is no source of secrets.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// A model has one. Each call draws a tensor that is independent of the others, and of those in other runs.
class Noise {
 public:
  Noise(Builder& b, uint32_t seed) : b_(b), seed_(seed) {}

  // float32 from 0 to below 1, in steps of 2^-24.
  Tensor uniform(const Extents& shape, uint64_t node_seed);
  // float32 with a mean of 0 and a variance of 1.
  Tensor normal(const Extents& shape, uint64_t node_seed);
  // For each row of logits[batch, classes], so many classes as i32, each with the probability that softmax gives it.
  Tensor categorical(const Tensor& logits, const Extent& samples, uint64_t node_seed);

  // The builder leaves outside a loop what is the same in every step. So the parts of a step that may draw are built
  // in `body`, where each draw also depends on `number`: one integer that differs from step to step.
  Tensors in_step(const Tensor& number, const std::function<Tensors()>& body);

  // How many tensors have been drawn, to tell whether a body draws any.
  int64_t draws() const { return draws_; }

  // Stands for Builder::finish. The graph has the generator's state only if a part that it needs reads that.
  Graph finish_graph() const;

 private:
  Tensor next_key(uint64_t node_seed);

  Builder& b_;
  uint32_t seed_;
  std::optional<Tensor> state_;
  int64_t draws_ = 0;
  Tensors steps_;  // the outermost first
};

}  // namespace weir::ops
