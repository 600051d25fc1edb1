/* A language model in a process with no runtime and no heap. chat.py starts it, and turns text into tokens and back.
 *
 *   chat WEIGHTS
 *
 * It first prints how many tokens its KV cache holds. Then each request is "PAST COUNT TOKEN...": keep the first PAST
 * tokens of the cache, and add COUNT more. The answer is the likeliest token to follow them.
 */
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>

#include "../map_weights.h"
#include "chat.h"

enum {
  CAPACITY = chat_DIM_TOTAL_SEQUENCE_LENGTH_MAX,
  CHUNK = chat_DIM_SEQUENCE_LENGTH_MAX,
  VOCABULARY = chat_OUTPUT0_SIZE / sizeof(float)
};

/* All the RAM that the model needs. */
static _Alignas(chat_WORKSPACE_ALIGN) unsigned char cache[chat_STATE_SIZE];
static _Alignas(chat_WORKSPACE_ALIGN) unsigned char workspace[chat_WORKSPACE_SIZE];
static int64_t tokens[CHUNK], mask[CAPACITY];
static float logits[VOCABULARY];

static int likeliest_token(void) {
  int best = 0;
  for (int token = 1; token < VOCABULARY; ++token) best = logits[token] > logits[best] ? token : best;
  return best;
}

/* A long prompt goes through in chunks, so the workspace is that of one chunk. Returns 0 on success. */
static int add_tokens(const chat_context* context, int past, int count) {
  if (past < 0 || count < 1 || count > CAPACITY - past) return chat_WRONG_SIZE;
  for (const int end = past + count; past < end; past += CHUNK) {
    const int length = end - past < CHUNK ? end - past : CHUNK;
    for (int k = 0; k < length; ++k) {
      int token;
      if (scanf("%d", &token) != 1) return chat_WRONG_SIZE;
      tokens[k] = token;
    }
    const int status = chat_run(context, length, past + length, past, tokens, mask, logits, cache, workspace);
    if (status != 0) return status;
  }
  return 0;
}

int main(int argc, char** argv) {
  static char input[BUFSIZ], output[BUFSIZ]; /* Without these, stdio would allocate its buffers. */
  setvbuf(stdin, input, _IOFBF, sizeof input);
  setvbuf(stdout, output, _IOLBF, sizeof output);
  if (argc != 2) return fputs("usage: chat WEIGHTS\n", stderr), 2;

  const chat_context context = {.weights = map_weights(argv[1], chat_WEIGHTS_SIZE, chat_WEIGHTS_STAMP)};
  if (!context.weights) return 1;
  const double mebibyte = 1 << 20;
  fprintf(stderr, "%.1f MiB of weights are mapped. RAM is %.1f MiB for a cache of %d tokens, and %.1f MiB besides.\n",
          chat_WEIGHTS_SIZE / mebibyte, sizeof cache / mebibyte, CAPACITY,
          (sizeof workspace + sizeof tokens + sizeof mask + sizeof logits) / mebibyte);

  chat_reset(cache);
  for (int k = 0; k < CAPACITY; ++k) mask[k] = 1; /* No token is padding. */
  printf("%d\n", CAPACITY);
  for (int past, count; scanf("%d %d", &past, &count) == 2;) {
    if (add_tokens(&context, past, count) != 0) {
      fprintf(stderr, "cannot add %d tokens to %d in a cache of %d\n", count, past, CAPACITY);
      return 1;
    }
    printf("%d\n", likeliest_token());
  }
  return 0;
}
