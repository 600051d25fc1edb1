#include "weir/support/contents.h"

#include "weir/support/files.h"

namespace weir {
namespace {

// A writer looks for interruptions between its pieces.
constexpr size_t kLongestPiece = 16 << 20;

}  // namespace

Contents::Contents(std::string text) { pieces_.emplace_back(std::move(text)); }

Contents::Contents(Source source) { pieces_.emplace_back(std::move(source)); }

Contents::Contents(const Array& bytes)
    : Contents(Source([bytes](const Sink& sink) {
        const std::string_view all = as_text(bytes.bytes());
        for (size_t at = 0; at < all.size(); at += kLongestPiece) sink(all.substr(at, kLongestPiece));
      })) {}

Contents& Contents::operator+=(Contents more) {
  for (auto& piece : more.pieces_) {
    auto* last = pieces_.empty() ? nullptr : std::get_if<std::string>(&pieces_.back());
    if (const auto* text = std::get_if<std::string>(&piece); last != nullptr && text != nullptr) {
      *last += *text;
    } else {
      pieces_.push_back(std::move(piece));
    }
  }
  return *this;
}

void Contents::write(const Sink& sink) const {
  for (const auto& piece : pieces_) {
    const auto* text = std::get_if<std::string>(&piece);
    text != nullptr ? sink(*text) : std::get<Source>(piece)(sink);
  }
}

std::string Contents::text() const {
  std::string all;
  write([&](std::string_view piece) { all += piece; });
  return all;
}

std::string_view Contents::start() const {
  const auto* text = pieces_.empty() ? nullptr : std::get_if<std::string>(&pieces_.front());
  return text != nullptr ? *text : std::string_view();
}

}  // namespace weir
