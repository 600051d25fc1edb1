// TensorFlow's converter spells `list[i] = item`, as in the loop of every recurrent layer that it does not fuse, as
//
//   concatenate(list[:i], item, list[i + 1:])
//
// The sizes of both slices change from step to step, but that of the whole does not: it is a DYNAMIC_UPDATE_SLICE.
// That gets the scalar i in place of a corner, which tells that the update is one whole item.
#pragma once

#include <tflite_generated.h>

#include <span>

namespace weir::tflite {

void mend_list_updates(schema::ModelT& model, schema::SubgraphT& graph, const Array& file);

}  // namespace weir::tflite
