#include "weir/lower/context.h"

#include <map>
#include <utility>

#include "weir/support/limits.h"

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
  WeightsFile(Bytes alignment, Bytes reserved) : alignment_(alignment), size_(reserved) {}

  // In bytes, within the span that holds it.
  const Place& place_of(const Constant& constant) {
    const auto [entry, fresh] = places_.try_emplace(constant.name);
    if (!fresh) return entry->second;
    const Bytes offset = round_up(size_, alignment_);
    contents_ += std::string(offset - size_, '\0') + Contents(constant.data);
    size_ = offset + std::ssize(constant.data.bytes());
    if (size_ - starts_.back() > kLargestTensor) starts_.push_back(offset);
    return entry->second = {span_name(starts_.size() - 1), offset - starts_.back()};
  }

  std::vector<Parameter> parameters() const {
    std::vector<Parameter> spans;
    for (size_t k = 0; k < starts_.size(); ++k) {
      const Bytes end = k + 1 < starts_.size() ? starts_[k + 1] : size_;
      spans.emplace_back(Buffer{span_name(k), Scalar::u8, {std::min(end - starts_[k], kLargestTensor)}, true});
    }
    return spans;
  }

  WeightsApart beside(Module module) && { return {std::move(module), std::move(contents_), size_, std::move(starts_)}; }

 private:
  static std::string span_name(size_t number) { return number == 0 ? kWeights : kWeights + std::to_string(number); }

  Bytes alignment_;
  Bytes size_;
  std::vector<Bytes> starts_{0};
  std::map<std::string, Place> places_;
  Contents contents_;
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
      const Place& start = file.place_of(constant);
      place.buffer = start.buffer;
      place.index = place.index * size_of(constant.data.type()) + start.index;
    });
  });
  const std::vector<Parameter> spans = file.parameters();
  entry.parameters.insert(entry.parameters.end() - (workspace_of(entry) != nullptr ? 1 : 0), spans.begin(),
                          spans.end());
  return std::move(file).beside(std::move(module));
}

}  // namespace weir
