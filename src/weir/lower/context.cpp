#include "weir/lower/context.h"

#include <map>
#include <utility>

#include "weir/support/error.h"

namespace weir {
namespace {

Block hooked(Block block) {
  Block result;
  for (Stmt& stmt : block) {
    const auto* loop = std::get_if<For>(&stmt);
    const bool forks = loop != nullptr && loop->kind == Loop::parallel;
    if (!forks) for_each_block(stmt, [](Block& inner) { inner = hooked(std::move(inner)); });
    const auto* call = std::get_if<Call>(&stmt);
    if (forks || (call != nullptr && call->function != kReader)) result.emplace_back(Call{kHook});
    result.push_back(std::move(stmt));
  }
  return result;
}

// Constants end to end, in the order of their first use.
class WeightsFile {
 public:
  WeightsFile(Bytes alignment, Bytes reserved) : alignment_(alignment), bytes_(static_cast<size_t>(reserved)) {}

  Bytes offset_of(const Constant& constant) {
    const auto [entry, fresh] = offsets_.try_emplace(constant.name, round_up(std::ssize(bytes_), alignment_));
    if (fresh) {
      bytes_.resize(entry->second);
      bytes_.insert(bytes_.end(), constant.data.bytes().begin(), constant.data.bytes().end());
      if (std::ssize(bytes_) > INT32_MAX) fail("the weights are more than 2 GiB, which is the limit for their file");
    }
    return entry->second;
  }

  std::vector<std::byte> bytes() && { return std::move(bytes_); }

 private:
  Bytes alignment_;
  std::map<std::string, Bytes> offsets_;
  std::vector<std::byte> bytes_;
};

}  // namespace

Function external_reader(Bytes largest) {
  return {.name = kReader,
          .parameters = {ScalarParameter{"input"}, ScalarParameter{"offset"}, ScalarParameter{"size"},
                         Buffer{"destination", Scalar::u8, {largest}}},
          .external = true};
}

Module with_hook(Module module) {
  Block& body = module.functions.back().body;
  body = hooked(std::move(body));
  module.functions.insert(module.functions.begin(), {.name = kHook, .external = true});
  return module;
}

// What is no longer used is left for the passes to drop.
WeightsApart with_weights_apart(Module module, Bytes alignment, Bytes reserved) {
  std::map<std::string, const Constant*> constants;
  for (const Constant& constant : module.constants) constants[constant.name] = &constant;
  WeightsFile file(alignment, reserved);
  Function& entry = module.functions.back();
  walk(entry.body, [&](Stmt& stmt) {
    for_each_place(stmt, [&](Place& place) {
      const auto found = constants.find(place.buffer);
      if (found == constants.end()) return;
      const Constant& constant = *found->second;
      place.buffer = kWeights;
      place.index = place.index * size_of(constant.data.type()) + file.offset_of(constant);
    });
  });
  std::vector<std::byte> weights = std::move(file).bytes();
  entry.parameters.insert(entry.parameters.end() - (workspace_of(entry) != nullptr ? 1 : 0),
                          Buffer{kWeights, Scalar::u8, {std::ssize(weights)}, true});
  return {std::move(module), std::move(weights)};
}

}  // namespace weir
