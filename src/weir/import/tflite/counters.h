// Most loops only count. Keras's recurrent layers, for one, become
//
//   for (i = 0; i < length; ++i) list[i] = cell(frames[i])
//
// Such a loop takes a number of steps that is a formula of sizes, and its list is a scan's stack.
#pragma once

#include "weir/import/tflite/matcher.h"
#include "weir/import/tflite/subgraph.h"

namespace weir::tflite {

// Values are known by their positions among the WHILE's inputs.
class Counters {
 public:
  // Throws Error if the subgraphs do not suit the values.
  Counters(Builder& b, const Context& context, const schema::WhileOptionsT& loop, Tensors initial);

  // Whether the body gives the value back as it is.
  bool hands_on(size_t k) const;

  // Nothing unless the condition only compares counters with limits, and all follow from constants and sizes.
  std::optional<Extent> steps() const;

  // Whether step i writes item i of this list, and nothing else in the loop looks at the list.
  bool fills_in_order(size_t k) const;

 private:
  std::optional<Extent> steps_while(int32_t truth, size_t& tests_left) const;
  std::optional<Extent> first_value(size_t k) const;
  // These take a tensor of the subgraph.
  std::optional<Extent> start_of_counter(const Matcher& subgraph, int32_t tensor) const;
  std::optional<Extent> limit_in_condition(int32_t tensor) const;

  Builder& b_;
  Matcher condition_;
  Matcher body_;
  Tensors initial_;
};

}  // namespace weir::tflite
