#include "weir/driver/execute.h"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <sstream>

#include "weir/driver/harness.h"
#include "weir/driver/manifest.h"
#include "weir/driver/process.h"
#include "weir/support/error.h"
#include "weir/support/files.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

// The hyphen keeps it apart from any model's NAME.c.
constexpr std::string_view kHarnessSource = "weir-harness.c";

void append_words(std::vector<std::string>& command, const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream words(value == nullptr ? "" : value);
  for (std::string word; words >> word;) command.push_back(word);
}

std::vector<std::string> c_compiler(const Target& target) {
  std::vector<std::string> command;
  append_words(command, "CC");
  if (command.empty()) command.emplace_back("cc");
  command.emplace_back("-O2");
  command.insert(command.end(), target.cflags.begin(), target.cflags.end());
  append_words(command, "CFLAGS");
  return command;
}

fs::path build_harness(const fs::path& folder, const Artifacts& artifacts, const Target& target) {
  Files files = artifacts.files;
  files.emplace(kHarnessSource, harness_source(artifacts.interface));
  write_files(folder, files);

  fs::path program = folder / "harness";
  std::vector<std::string> command = c_compiler(target);
  for (const std::string& source : sources_of(artifacts)) command.push_back(folder / source);
  command.insert(command.end(), {folder / kHarnessSource, "-lm", "-o", program});
  at_place("building the generated code with $CC and $CFLAGS", [&] { run_program(command); });
  return program;
}

std::vector<std::byte> call_harness(const Artifacts& artifacts, const Target& target, const std::string& mode,
                                    const std::vector<Array>& inputs) {
  if (!runs_here(target)) {
    fail("this machine cannot run code for the target {}; --target host picks one that it can", target.name);
  }
  const TemporaryFolder scratch;
  const fs::path& folder = scratch.path();
  const fs::path program = build_harness(folder, artifacts, target);

  std::string bytes;
  for (const Array& input : inputs) bytes += as_text(input.bytes());
  write_files(folder, {{"inputs", bytes}});
  at_place("running the generated code", [&] { run_program({program, mode, folder / "inputs", folder / "results"}); });
  return read_file(folder / "results");
}

// Wide integers are often indices, so they stay 0, which is in every range.
Array random_array(const Port& port, std::mt19937& random) {
  std::vector<double> values(element_count(port.shape));
  if (is_float(port.type)) {
    std::ranges::generate(values, [&] { return std::uniform_real_distribution(0.0, 1.0)(random); });
  } else if (size_of(port.type) <= 2) {
    std::uniform_int_distribution any(lowest(port.type), highest(port.type));
    std::ranges::generate(values, [&] { return static_cast<double>(any(random)); });
  }
  return Array::of_reals(port.type, port.shape, values);
}

}  // namespace

std::vector<Array> execute(const Artifacts& artifacts, const Target& target, const std::vector<Array>& inputs) {
  const std::vector<std::byte> results = call_harness(artifacts, target, "run", inputs);
  std::vector<Array> outputs;
  auto next = results.begin();
  for (const Port& port : artifacts.interface.outputs) {
    ensure(results.end() - next >= bytes_of(port), "the harness writes every output");
    outputs.emplace_back(port.type, port.shape, std::vector(next, next + bytes_of(port)));
    next += bytes_of(port);
  }
  return outputs;
}

double median_seconds(const Artifacts& artifacts, const Target& target) {
  std::mt19937 random;
  std::vector<Array> inputs;
  inputs.reserve(artifacts.interface.inputs.size());
  for (const Port& port : artifacts.interface.inputs) inputs.push_back(random_array(port, random));

  const std::vector<std::byte> results = call_harness(artifacts, target, "time", inputs);
  const int64_t count = std::ssize(results) / size_of(Scalar::f64);
  ensure(count > 0, "the harness times an inference");
  std::vector<double> seconds = Array(Scalar::f64, {count}, results).reals();
  std::ranges::nth_element(seconds, seconds.begin() + count / 2);
  return seconds[count / 2];
}

}  // namespace weir
