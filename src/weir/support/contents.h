// What a file will hold, as a list of pieces. Those that are large are shared, or are made only as they are written, so
// that no file is ever whole in memory.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/support/array.h"

namespace weir {

class Contents {
 public:
  using Sink = std::function<void(std::string_view)>;
  // It gives the same bytes each time that it is called.
  using Source = std::function<void(const Sink&)>;

  Contents() = default;
  Contents(std::string text);                                  // NOLINT(*-explicit-constructor)
  Contents(const char* text) : Contents(std::string(text)) {}  // NOLINT(*-explicit-constructor)
  explicit Contents(const Array& bytes);
  explicit Contents(Source source);

  Contents& operator+=(Contents more);
  friend Contents operator+(Contents first, Contents second) { return std::move(first += std::move(second)); }

  // Gives the sink every byte, in order.
  void write(const Sink& sink) const;
  std::string text() const;

  // The text before the first piece of another kind.
  std::string_view start() const;

 private:
  std::vector<std::variant<std::string, Source>> pieces_;
};

}  // namespace weir
