// libFuzzer's entry for each of Weir's readers; --reader=NAME picks one. Whatever the bytes, a reader gives a value or
// throws Error. Any other exception ends the program, as a sanitizer's report does.
#include <cstdint>
#include <fstream>
#include <map>

#include "weir/graph/text.h"
#include "weir/import/import.h"
#include "weir/ir/text.h"
#include "weir/ir/verify.h"
#include "weir/schedule/schedule.h"
#include "weir/support/error.h"
#include "weir/support/files.h"
#include "weir/support/npy.h"
#include "weir/target/target_file.h"

namespace weir {
namespace {

using File = std::span<const std::byte>;

Array borrowed(File file) { return {Scalar::u8, {std::ssize(file)}, file, nullptr}; }

void read_onnx(File file) { import_model(ModelFormat::onnx, borrowed(file), {.pad_nms = true}); }
void read_tflite(File file) { import_model(ModelFormat::tflite, borrowed(file), {}); }

// What was read must also be written, and read back the same.
template <typename Parse, typename Print>
void round_trip(File file, Parse parse, Print print) {
  const std::string text = print(parse(as_text(file)));
  try {
    ensure(print(parse(text)) == text, "a file round-trips");
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

void read_ir(File file) {
  const auto parse = [](std::string_view text) {
    Module module = parse_module(text);
    verify(module);
    return module;
  };
  round_trip(file, parse, [](const Module& module) { return to_text(module); });
}

// Tensors are numbered anew in the first round.
void read_graph(File file) {
  const std::string text = to_text(parse_graph(as_text(file)));
  round_trip(std::as_bytes(std::span(text)), parse_graph, [](const Graph& graph) { return to_text(graph); });
}

void read_schedule(File file) {
  round_trip(file, parse_schedule, [](const Schedule& schedule) { return to_text(schedule); });
}

void read_array(File file) { round_trip(file, parse_npy, to_npy); }

void read_target(File file) {
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "board.toml", std::ios::binary) << as_text(file);
  read_target_file(folder.path() / "board.toml");
}

void (*chosen_reader)(File) = nullptr;

}  // namespace
}  // namespace weir

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {  // NOLINT(readability-identifier-naming)
  using namespace weir;
  const std::map<std::string, void (*)(File)> readers{
      {"--reader=onnx", read_onnx},   {"--reader=tflite", read_tflite},     {"--reader=weir", read_ir},
      {"--reader=graph", read_graph}, {"--reader=schedule", read_schedule}, {"--reader=target", read_target},
      {"--reader=npy", read_array}};
  for (const char* argument : std::span(*argv, *argc)) {
    if (readers.contains(argument)) chosen_reader = readers.at(argument);
  }
  ensure(chosen_reader != nullptr, "--reader is onnx, tflite, weir, graph, schedule, target or npy");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  try {
    weir::chosen_reader(std::as_bytes(std::span(data, size)));
  } catch (const weir::Error&) {
  }
  return 0;
}
