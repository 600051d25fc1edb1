/* For the examples that are compiled with `--weights extern`. It needs POSIX. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file's contents, which the system reads as they are needed and shares among processes. If it is not the file
 * with this size and stamp, prints why and returns null. */
static inline const void* map_weights(const char* path, size_t size, const char* stamp) {
  const int file = open(path, O_RDONLY);
  struct stat about;
  if (file < 0 || fstat(file, &about) != 0) return perror(path), NULL;
  const void* weights = (size_t)about.st_size == size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
  if (weights == MAP_FAILED) return perror(path), NULL;
  close(file);
  if (weights && memcmp(weights, stamp, strlen(stamp)) == 0) return weights;
  fprintf(stderr, "%s: these are not the weights that this program was compiled with\n", path);
  return NULL;
}
