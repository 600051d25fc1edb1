/* Reads memory as fast as one core can: a word of each cache line, from several places in turn. */
#include <stddef.h>
#include <stdint.h>

enum { WORDS_IN_LINE = 8 };

uint64_t read_all(const uint64_t* words, size_t bytes, int streams) {
  const size_t share = bytes / sizeof *words / WORDS_IN_LINE / (size_t)streams * WORDS_IN_LINE;
  uint64_t all = 0;
  for (size_t at = 0; at < share; at += WORDS_IN_LINE) {
    for (size_t stream = 0; stream < (size_t)streams; ++stream) all ^= words[stream * share + at];
  }
  return all;
}
