#include "weir/driver/harness.h"

#include <fmt/format.h>

namespace weir {
namespace {

constexpr std::string_view kPrologue = R"(#define _POSIX_C_SOURCE 200112L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  void *data;
  size_t size;
} Array;

static void require(int holds, const char *problem) {
  if (holds) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

static void *allocate(size_t size, size_t alignment) {
  static void *block; /* Of a local, GCC 12 wrongly warns that the result dangles. */
  require(posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size) == 0, "out of memory");
  return memset(block, 0xFF, size); /* As floats, these bytes are NaNs, which spread to whatever reads them. */
}
)";

constexpr std::string_view kModel = R"(
#include "{name}.h"

enum {{ INPUTS = {inputs}, OUTPUTS = {outputs}, CONSUMES_INPUTS = {shared} }};
static Array arrays[INPUTS + OUTPUTS + 1];
static void *workspace;

static void prepare(void) {{
  workspace = allocate({name}_WORKSPACE_SIZE, {name}_WORKSPACE_ALIGN);
{bindings}}}

static void infer(void) {{ require({name}_run({arguments}workspace) == 0, "the model returned an error"); }}
)";

constexpr std::string_view kMain = R"(
static void load(FILE *inputs) {
  rewind(inputs);
  for (Array *array = arrays; array < arrays + INPUTS; ++array) {
    require(fread(array->data, 1, array->size, inputs) == array->size, "cannot read the inputs");
  }
}

static void save(const void *data, size_t size, FILE *results) {
  require(fwrite(data, 1, size, results) == size, "cannot write the results");
}

static double since(struct timespec start) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)(now.tv_sec - start.tv_sec) + 1e-9 * (double)(now.tv_nsec - start.tv_nsec);
}

static void measure(FILE *inputs, FILE *results) {
  const double warm_up = 0.1, total = 0.6;
  const int fewest = 5;
  struct timespec first, start;
  clock_gettime(CLOCK_MONOTONIC, &first);
  for (int count = 0; count < fewest || since(first) < total;) {
    if (CONSUMES_INPUTS) load(inputs);
    clock_gettime(CLOCK_MONOTONIC, &start);
    infer();
    const double seconds = since(start);
    if (since(first) < warm_up) continue;
    save(&seconds, sizeof seconds, results);
    ++count;
  }
}

int main(int argc, char **argv) {
  require(argc == 4, "usage: harness run|time INPUTS RESULTS");
  FILE *inputs = fopen(argv[2], "rb");
  FILE *results = fopen(argv[3], "wb");
  require(inputs && results, "cannot open the files of inputs and results");
  prepare();
  load(inputs);
  infer();
  if (strcmp(argv[1], "time") == 0) {
    measure(inputs, results);
  } else {
    for (int i = INPUTS; i < INPUTS + OUTPUTS; ++i) save(arrays[i].data, arrays[i].size, results);
  }
  require(fclose(results) == 0, "cannot write the results");
  return 0;
}
)";

// A statement for each input and then each output, which sets its entry in `arrays`.
std::string bindings(const Interface& interface) {
  std::string text;
  int slot = 0;
  const auto bind = [&](const std::vector<Port>& ports, std::string_view accessor, std::string_view macro) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const std::string size = fmt::format("{}_{}{}_SIZE", interface.name, macro, i);
      const std::string data = interface.io == Io::shared
                                   ? fmt::format("(void *){}_{}{}(workspace)", interface.name, accessor, i)
                                   : fmt::format("allocate({}, {})", size, size_of(ports[i].type));
      text += fmt::format("  arrays[{}] = (Array){{{}, {}}};\n", slot++, data, size);
    }
  };
  bind(interface.inputs, "input", "INPUT");
  bind(interface.outputs, "output", "OUTPUT");
  return text;
}

std::string array_arguments(const Interface& interface) {
  std::string text;
  if (interface.io == Io::shared) return text;
  for (size_t slot = 0; slot < interface.inputs.size() + interface.outputs.size(); ++slot) {
    text += fmt::format("arrays[{}].data, ", slot);
  }
  return text;
}

}  // namespace

std::string harness_source(const Interface& interface) {
  const std::string model =
      fmt::format(kModel, fmt::arg("name", interface.name), fmt::arg("inputs", interface.inputs.size()),
                  fmt::arg("outputs", interface.outputs.size()), fmt::arg("shared", interface.io == Io::shared ? 1 : 0),
                  fmt::arg("bindings", bindings(interface)), fmt::arg("arguments", array_arguments(interface)));
  return std::string(kPrologue).append(model).append(kMain);
}

}  // namespace weir
