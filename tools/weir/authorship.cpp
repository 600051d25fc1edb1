#include "authorship.h"

#include <fmt/format.h>

#include "weir/driver/weights_file.h"
#include "weir/support/files.h"

namespace weir {
namespace {

bool has_part(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// A formatter, or Git on Windows, may have changed the white space of a file that was checked in.
std::string without_spaces(std::string text) {
  std::erase_if(text, [](char letter) { return has_part(" \t\r\n", {&letter, 1}); });
  return text;
}

// Of version 1, which is all that Weir writes.
std::string_view npy_header(std::string_view file) {
  constexpr std::string_view kMagicAndVersion("\x93NUMPY\x01\x00", 8);
  constexpr size_t kStart = kMagicAndVersion.size() + 2;
  if (!file.starts_with(kMagicAndVersion) || file.size() < kStart) return {};
  return file.substr(kStart, file.find('\n', kStart) - kStart);
}

// Weir 0.1 put no stamp on its weights, but stated their size in the header beside them.
bool is_unstamped_weights(const std::filesystem::path& file) {
  const std::filesystem::path header = std::filesystem::path(file).replace_extension(".h");
  if (!is_regular_file(header)) return false;
  const std::string head = head_of(header);
  const std::string size = fmt::format("#define{}_WEIGHTS_SIZE{}#", file.stem().string(), file_size(file));
  return model_in_banner(head) && has_part(without_spaces(head), size) && !has_part(head, "_WEIGHTS_STAMP");
}

}  // namespace

std::string head_of(const std::filesystem::path& file) { return start_of_file(file, 16384); }

std::optional<std::string> model_in_banner(std::string_view source) {
  const std::string_view comment = source.substr(0, source.find("*/"));
  const size_t end = comment.rfind(", compiled by Weir for the target");
  if (!comment.starts_with("/* ") || end == std::string_view::npos) return std::nullopt;
  std::string words = without_spaces(std::string(comment));
  std::erase(words, '*');  // A formatter starts each line of a comment with one.
  if (!words.ends_with("compilethemodelagain.")) return std::nullopt;
  return std::string(comment.substr(3, end - 3));
}

bool is_generated(const std::filesystem::path& file) {
  const std::string head = head_of(file);
  if (file.extension() == ".weights") return head.starts_with(kWeightsMagic) || is_unstamped_weights(file);
  if (file.extension() == ".json") {
    const std::string json = without_spaces(head);
    return json.starts_with(fmt::format(R"({{"format":1,"name":"{}","target":")", file.stem().string())) &&
           has_part(json, R"(","sources":[)");
  }
  const bool is_kernel_copy =
      head.starts_with("/* A copy of ") && has_part(head, ". Edit that, and compile the model again. */");
  return model_in_banner(head) || is_kernel_copy || head.starts_with("# Written by Weir.") ||
         (head.starts_with("/* The types of packed calls.") && has_part(head, "#define WEIR_PACKED_TYPES"));
}

bool is_plan_page(const std::filesystem::path& file) {
  const std::string head = head_of(file);
  return head.starts_with("<!doctype html>") && has_part(head, "default-src 'none'") &&
         has_part(head, "<title>Weir plan</title>");
}

bool is_tuning_file(const std::filesystem::path& file) {
  return without_spaces(head_of(file)).starts_with(R"({"format":"weirtuning",)");
}

bool is_run_output(const std::filesystem::path& file) { return has_part(npy_header(head_of(file)), "\t"); }

std::string as_run_output(std::string npy) {
  const std::string_view header = npy_header(npy);
  npy[header.data() - npy.data() + header.rfind(' ')] = '\t';
  return npy;
}

}  // namespace weir
