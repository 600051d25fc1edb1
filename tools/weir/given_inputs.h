// From the files of --input to the arrays that a model takes. An array in a .npz file goes to the input of its name,
// and the other inputs take the arrays that have no name, in order.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weir/import/import.h"
#include "weir/ir/port.h"

namespace weir {

struct GivenArray {
  std::string place;  // x.npy, or inputs.npz: "x"
  Array array;
};

struct GivenInputs {
  std::vector<GivenArray> in_order;
  std::map<std::string, GivenArray> by_name;
};

GivenInputs read_inputs(const std::vector<std::string>& files);

// Lets the arrays fix the model's dynamic dimensions.
void add_given_shapes(const GivenInputs& given, ImportOptions& options);

// An array of each port's type and shape. It adds a missing batch axis of 1 and converts where the numbers keep their
// meaning; with `quantize`, it quantizes for a port that is. Anything else throws an Error that says what to pass.
std::vector<Array> arrays_for(const std::filesystem::path& model, const std::vector<Port>& ports,
                              const GivenInputs& given, bool quantize);

}  // namespace weir
