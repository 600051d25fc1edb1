// Tells apart contents that nobody made alike on purpose.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace weir {

// 64-bit FNV-1a, which is the same on every machine. Default names hold it, so it must never change.
constexpr uint64_t fnv1a(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

// For weights, at eight times the speed: it takes a word in each step. `hash` is that of the pieces before this one.
inline uint64_t digest_words(std::string_view bytes, uint64_t hash) {
  const auto mix = [&](uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    mix(word);
  }
  mix(fnv1a(bytes));
  return hash;
}

}  // namespace weir
