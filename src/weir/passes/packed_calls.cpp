#include "weir/passes/packed_calls.h"

#include <algorithm>
#include <map>
#include <utility>

#include "weir/passes/names.h"

namespace weir {
namespace {

// The positions of the arguments that must be wrapped.
using Wrapped = std::vector<size_t>;

const Buffer* as_tensor(const Parameter& parameter) {
  const auto* buffer = std::get_if<Buffer>(&parameter);
  return buffer != nullptr && buffer->tensor ? buffer : nullptr;
}

Function wrapper_for(const Module& module, const Function& callee, const Wrapped& wrapped, std::string name) {
  Function wrapper{std::move(name), callee.parameters};
  FreshNames names(module, wrapper);
  Call call{callee.name};
  std::ranges::transform(callee.parameters, std::back_inserter(call.arguments), argument_for);
  for (const size_t k : wrapped) {
    auto& parameter = std::get<Buffer>(wrapper.parameters[k]);
    View tensor{parameter, {parameter.name}};
    tensor.buffer.name = names.like(parameter.name + "_tensor");
    parameter.tensor = false;
    call.arguments[k] = Place{tensor.buffer.name};
    wrapper.body.emplace_back(std::move(tensor));
  }
  wrapper.body.emplace_back(std::move(call));
  return wrapper;
}

class Legalizer {
 public:
  explicit Legalizer(const Module& module) : module_(module), names_(module) {}

  // Returns the new wrappers, which belong above the function.
  std::vector<Function> legalize(Function& function) {
    buffers_.clear();
    for (Parameter& parameter : function.parameters) {
      auto* buffer = std::get_if<Buffer>(&parameter);
      if (buffer == nullptr) continue;
      buffer->tensor = buffer->tensor || !function.symbol.empty();
      buffers_[buffer->name] = buffer;
    }
    std::vector<Function> wrappers;
    walk(function.body, [&](Stmt& stmt) {
      if (const auto* view = std::get_if<View>(&stmt)) buffers_[view->buffer.name] = &view->buffer;
      if (const auto* allocate = std::get_if<Allocate>(&stmt)) buffers_.erase(allocate->buffer.name);
      if (auto* call = std::get_if<Call>(&stmt)) redirect(*call, wrappers);
    });
    if (std::ranges::any_of(function.parameters, as_tensor)) take_tensors_[function.name] = function;
    return wrappers;
  }

 private:
  bool passes_through(const Place& place, const Buffer& parameter) const {
    const auto found = buffers_.find(place.buffer);
    if (found == buffers_.end() || place != Place{place.buffer}) return false;
    const Buffer& given = *found->second;
    return given.tensor && given.type == parameter.type && given.shape == parameter.shape;
  }

  void redirect(Call& call, std::vector<Function>& wrappers) {
    const auto callee = take_tensors_.find(call.function);
    if (callee == take_tensors_.end()) return;
    Wrapped wrapped;
    for (size_t k = 0; k < call.arguments.size(); ++k) {
      const Buffer* tensor = as_tensor(callee->second.parameters[k]);
      if (tensor != nullptr && !passes_through(std::get<Place>(call.arguments[k]), *tensor)) wrapped.push_back(k);
    }
    if (wrapped.empty()) return;
    const auto [wrapper, fresh] = wrapper_names_.try_emplace({call.function, wrapped});
    if (fresh) {
      wrapper->second = names_.like(call.function + "_call");
      wrappers.push_back(wrapper_for(module_, callee->second, wrapped, wrapper->second));
    }
    call.function = wrapper->second;
  }

  const Module& module_;
  FreshNames names_;
  std::map<std::string, Function> take_tensors_;
  std::map<std::pair<std::string, Wrapped>, std::string> wrapper_names_;
  std::map<std::string, const Buffer*> buffers_;  // No name hides another, so the latest of a name is the one meant.
};

}  // namespace

Module legalize_packed_calls(Module module, const Target& /*target*/) {
  Legalizer legalizer(module);
  for (Function& function : std::exchange(module.functions, {})) {
    std::ranges::move(legalizer.legalize(function), std::back_inserter(module.functions));
    module.functions.push_back(std::move(function));
  }
  return module;
}

}  // namespace weir
