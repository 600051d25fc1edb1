/* Draws a noisy shape, and asks the model which it is. To build and run it:
 *
 *   weir compile shapes.onnx -o generated --io shared --target c
 *   cc -O2 -I generated main.c generated/shapes.c -lm -o demo
 *   ./demo triangle
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shapes.h"

enum { SIZE = 64 };
enum Shape { CIRCLE, SQUARE, TRIANGLE, CROSS, SHAPE_COUNT };
static const char* const names[SHAPE_COUNT] = {"circle", "square", "triangle", "cross"};

/* All the RAM that the model needs: its input, its output and everything between. */
static _Alignas(shapes_WORKSPACE_ALIGN) unsigned char workspace[shapes_WORKSPACE_SIZE];

static int inside(enum Shape shape, float u, float v) {
  const float near = fminf(fabsf(u), fabsf(v)), far = fmaxf(fabsf(u), fabsf(v));
  switch (shape) {
    case CIRCLE: return u * u + v * v < 0.8f;
    case SQUARE: return far < 0.7f;
    case TRIANGLE: return v > -0.5f && 1.732f * fabsf(u) + v < 1;
    default: return near < 0.25f && far < 0.95f;
  }
}

static void draw(enum Shape shape, float* picture) {
  const float cosine = cosf(0.8f) / 23, sine = sinf(0.8f) / 23;
  for (int row = 0; row < SIZE; ++row) {
    for (int column = 0; column < SIZE; ++column) {
      const float x = column - 34, y = row - 30;
      const float noise = 0.5f * ((float)rand() / (float)RAND_MAX - 0.5f);
      picture[row * SIZE + column] = 0.9f * inside(shape, x * cosine + y * sine, y * cosine - x * sine) + noise;
    }
  }
}

/* A character is twice as tall as it is wide, so each shows two rows. */
static void show(const float* picture) {
  for (int row = 0; row < SIZE; row += 2) {
    for (int column = 0; column < SIZE; ++column) {
      const float level = (picture[row * SIZE + column] + picture[(row + 1) * SIZE + column]) / 2;
      putchar(" .:-=+*#%@"[(int)fminf(fmaxf(level * 9, 0), 9)]);
    }
    putchar('\n');
  }
}

int main(int argc, char** argv) {
  enum Shape shape = CIRCLE;
  while (argc == 2 && shape < SHAPE_COUNT && strcmp(argv[1], names[shape]) != 0) ++shape;
  if (argc != 2 || shape == SHAPE_COUNT) {
    fprintf(stderr, "usage: %s circle|square|triangle|cross\n", argv[0]);
    return 2;
  }

  float* picture = shapes_input0(workspace);
  draw(shape, picture);
  show(picture); /* Now, because the run overwrites the picture as it uses it up. */
  if (shapes_run(workspace) != 0) return 1;
  const float* probabilities = shapes_output0(workspace);

  int best = 0;
  for (int i = 0; i < SHAPE_COUNT; ++i) {
    printf("%10s %5.1f%%", names[i], 100 * probabilities[i]);
    if (probabilities[i] > probabilities[best]) best = i;
  }
  printf("\n\nThe model sees a %s.\n", names[best]);
  return 0;
}
