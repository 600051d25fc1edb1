/* Whisper's encoder and its cached decoder, in a process with no runtime and no heap. transcribe.py starts it.
 *
 *   transcribe ENCODER_WEIGHTS DECODER_WEIGHTS [LANGUAGE_TOKEN]
 *
 * It reads log-mel spectrograms of 30 seconds each, as floats, and prints a line of tokens for each.
 */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "../map_weights.h"
#include "decoder.h"
#include "encoder.h"
#include "tokens.h" /* The numbers of the special tokens, which prepare.py takes from the model's files. */

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

/* All the RAM that the models need. They never run at once, so they share a workspace. */
static _Alignas(64) unsigned char workspace[LARGER(encoder_WORKSPACE_SIZE, decoder_WORKSPACE_SIZE)];
static _Alignas(decoder_WORKSPACE_ALIGN) unsigned char cache[decoder_STATE_SIZE];
static float spectrogram[encoder_INPUT0_SIZE / sizeof(float)];
static float logits[decoder_OUTPUT0_SIZE / sizeof(float)];

/* The keys and values of the sound, for the cross-attention in each of the decoder's four layers. */
static float heard[8][encoder_OUTPUT0_SIZE / sizeof(float)];
#define HEARD heard[0], heard[1], heard[2], heard[3], heard[4], heard[5], heard[6], heard[7]

static encoder_context encoder;
static decoder_context decoder;

static void require_success(int status) {
  if (status == 0) return;
  fprintf(stderr, "a model returned the status %d\n", status);
  exit(1);
}

/* Puts a token in the cache after `past` others, and leaves the scores of the next one in `logits`. */
static void decode(int past, int64_t token) {
  require_success(decoder_run(&decoder, past, &token, HEARD, logits, cache, workspace));
}

static int likeliest_among(int first, int last) {
  int best = first;
  for (int token = first; token <= last; ++token) best = logits[token] > logits[best] ? token : best;
  return best;
}

/* The tokens of text come before END, and the other special ones after it. */
static int next_text_token(void) {
  static const int suppressed[] = {SUPPRESSED};
  for (size_t k = 0; k < sizeof suppressed / sizeof *suppressed; ++k) logits[suppressed[k]] = -INFINITY;
  return likeliest_among(0, END);
}

/* With a language of 0, the model says which it hears. */
static void transcribe(int language) {
  require_success(encoder_run(&encoder, spectrogram, HEARD, workspace));
  decoder_reset(cache);
  decode(0, START);
  decode(1, language ? language : likeliest_among(FIRST_LANGUAGE, LAST_LANGUAGE));
  decode(2, TRANSCRIBE);
  decode(3, NO_TIMESTAMPS);
  for (int past = 4, token; (token = next_text_token()) != END; ++past) {
    printf("%d ", token);
    if (past > decoder_DIM_PAST_DECODER_SEQUENCE_LENGTH_MAX) break;
    decode(past, token);
  }
  printf("\n");
}

int main(int argc, char** argv) {
  static char input[BUFSIZ], output[BUFSIZ]; /* Without these, stdio would allocate its buffers. */
  setvbuf(stdin, input, _IOFBF, sizeof input);
  setvbuf(stdout, output, _IOLBF, sizeof output);
  if (argc < 3 || argc > 4) return fputs("usage: transcribe ENCODER_WEIGHTS DECODER_WEIGHTS [LANGUAGE]\n", stderr), 2;

  encoder.weights = map_weights(argv[1], encoder_WEIGHTS_SIZE, encoder_WEIGHTS_STAMP);
  decoder.weights = map_weights(argv[2], decoder_WEIGHTS_SIZE, decoder_WEIGHTS_STAMP);
  if (!encoder.weights || !decoder.weights) return 1;
  const double mebibyte = 1 << 20;
  fprintf(stderr, "%.1f MiB of weights are mapped. RAM is %.1f MiB.\n",
          (encoder_WEIGHTS_SIZE + decoder_WEIGHTS_SIZE) / mebibyte,
          (sizeof workspace + sizeof cache + sizeof spectrogram + sizeof logits + sizeof heard) / mebibyte);

  while (fread(spectrogram, sizeof spectrogram, 1, stdin) == 1) transcribe(argc > 3 ? atoi(argv[3]) : 0);
  return 0;
}
