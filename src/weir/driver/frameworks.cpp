#include "weir/driver/frameworks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/driver/manifest.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// Each file's first line tells it from a user's, which must not be replaced.
constexpr std::string_view kFirstLine = "# Written by Weir.\n";

// The specification requires every key, and lets the address be empty.
constexpr std::string_view kArduinoProperties = R"(name={name}
version=1.0.0
author=Weir
maintainer=Weir
sentence=The model {name}, compiled by Weir.
paragraph=Include {name}.h and call {name}_run.
category=Data Processing
url=
architectures=*
includes={name}.h
)";

// YAML would read a bare name such as `on` as a bool.
constexpr std::string_view kZephyrModule = R"(name: "{name}"
build:
  cmake: zephyr
)";

constexpr std::string_view kZephyrLists = R"(zephyr_library_named(weir_model_{name})
zephyr_library_sources({sources})
zephyr_library_compile_options(-O2 -fno-fast-math)
zephyr_include_directories(../src)
)";

constexpr std::string_view kEspIdfLists = R"(idf_component_register(SRCS {sources} INCLUDE_DIRS src)
target_compile_options(${{COMPONENT_LIB}} PRIVATE -O2 -fno-fast-math)
)";

Files build_files(const Artifacts& artifacts, Framework framework) {
  const auto fill = [&](std::string_view text, const std::string& folder) {
    const std::string sources = fmt::format("{}{}", folder, fmt::join(sources_of(artifacts), " " + folder));
    return std::string(kFirstLine) +
           fmt::format(fmt::runtime(text), fmt::arg("name", artifacts.interface.name), fmt::arg("sources", sources));
  };
  switch (framework) {
    case Framework::arduino: return {{"library.properties", fill(kArduinoProperties, "")}};
    case Framework::zephyr:
      return {{"zephyr/module.yml", fill(kZephyrModule, "")}, {"zephyr/CMakeLists.txt", fill(kZephyrLists, "../src/")}};
    case Framework::esp_idf: return {{"CMakeLists.txt", fill(kEspIdfLists, "src/")}};
    case Framework::none: break;
  }
  return {};
}

}  // namespace

Framework framework_named(const std::string& name) {
  if (name == "plain") return Framework::none;
  if (name == "arduino") return Framework::arduino;
  if (name == "zephyr") return Framework::zephyr;
  if (name == "esp-idf") return Framework::esp_idf;
  fail("\"{}\" is not supported; use plain, arduino, zephyr or esp-idf", name);
}

void check_framework(Framework framework, const Target& target) {
  if (framework == Framework::none || target.machine == "c" || target.microcontroller) return;
  fail("this layout is for microcontrollers, and the target {} is none; pass one such as --target cortex-m4, or c",
       target.name);
}

std::string source_prefix(Framework framework) { return framework == Framework::none ? "" : "src/"; }

Files laid_out(Artifacts&& artifacts, Framework framework) {
  Files files = build_files(artifacts, framework);
  for (auto& [name, contents] : artifacts.files) files[source_prefix(framework) + name] = std::move(contents);
  return files;
}

}  // namespace weir
