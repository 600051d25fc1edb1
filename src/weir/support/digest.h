// Tells apart contents that nobody made alike on purpose.
#pragma once

#include <cstdint>
#include <string_view>

namespace weir {

// 64-bit FNV-1a, which is the same on every machine. Default names hold it, so it must never change.
constexpr uint64_t fnv1a(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace weir
