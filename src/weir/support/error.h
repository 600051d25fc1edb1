// Weir's two ways to stop: `fail` when the model, data or budget cannot be served, and `ensure` when Weir is wrong.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace weir {

// The message says where, what, and what to do. The command line puts "error: " before it.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

inline void ensure(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("internal error: expected that ") + claim);
}

// Runs `body`, and puts "place: " before the message of any Error that it throws.
template <typename Body>
auto at_place(const std::string& place, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(place + ": " + error.what());
  }
}

}  // namespace weir
