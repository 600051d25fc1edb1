// What each command does, once its arguments are parsed. Results go to stdout, and a failure throws.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "verify.h"
#include "weir/driver/compile.h"
#include "weir/driver/frameworks.h"

namespace weir {

// The arguments of every command. Files are only named here: a bad file is a failure, and not wrong usage.
struct Request {
  std::filesystem::path model;
  std::filesystem::path folder;                  // -o
  std::optional<std::filesystem::path> page;     // --html
  std::filesystem::path target_file;             // --target, if that names a file
  std::vector<std::string> inputs;               // --input
  std::map<std::string, std::string> constants;  // --const: a file for each input's name
  Framework framework = Framework::none;         // --layout
  bool quantize = false;
  bool interpret = false;
  std::vector<std::string> passes;
  bool json = false;
  std::filesystem::path tuning_file;  // -o of `tune`
  int64_t candidates = 8;
  Options options;
  Verification verification;
};

void compile_command(const Request& request);
void run_command(const Request& request);
void verify_command(const Request& request);
void bench_command(const Request& request);
void plan_command(const Request& request);
void tune_command(const Request& request);
void opt_command(const Request& request);
void operators_command(const Request& request);
void graph_command(const Request& request);
void target_command(const Request& request);
void external_data_command(const Request& request);
void dependencies_command(const Request& request);

// Copies the generated files from the folder `model`, by the rules of `compile`. They were made from `inputs`.
void save_command(const Request& request);

// Runs the words in `inputs` and shows the output. A signal to Weir then ends that program with all that it started.
void call_command(const Request& request);

}  // namespace weir
