#include "weir/target/target_file.h"

// toml++ asserts, or with NDEBUG assumes, things that a line such as "[+[memory]]" breaks. Its own errors follow.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "weir/support/error.h"
#include "weir/support/files.h"
#include "weir/support/parse_size.h"

namespace weir {
namespace {

// It grows when an older Weir would misread a file.
constexpr int64_t kFormat = 1;

// Bounds that keep every price finite.
constexpr double kLeastBandwidth = 1e-6;
constexpr double kMostCycles = 1e9;

constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789_";
constexpr std::string_view kSectionCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-$";

// One table of the file, whose errors say where they are.
class Table {
 public:
  Table(const toml::table& table, std::string file) : table_(table), file_(std::move(file)) {}

  bool has(std::string_view key) const { return table_.contains(key); }

  [[noreturn]] void reject(std::string_view key, const std::string& problem) const {
    fail("{}: {}", place(key), problem);
  }

  void allow_only(std::initializer_list<std::string_view> keys) const {
    for (const auto& [key, value] : table_) {
      if (std::ranges::count(keys, key.str()) > 0) continue;
      reject(key.str(),
             fmt::format("there is no such key; the keys here are {}", fmt::join(keys.begin(), keys.end(), ", ")));
    }
  }

  template <typename Value>
  Value get(std::string_view key, std::string_view expected) const {
    if (!has(key)) reject(key, fmt::format("this key is missing; it takes {}", expected));
    const std::optional<Value> value = table_[key].template value<Value>();
    if (!value || table_[key].is_boolean()) reject(key, fmt::format("expected {}", expected));
    return *value;
  }

  std::string word(std::string_view key, std::string_view characters, std::string_view expected) const {
    auto text = get<std::string>(key, expected);
    if (text.empty() || text.find_first_not_of(characters) != std::string::npos) {
      reject(key, fmt::format("expected {}", expected));
    }
    return text;
  }

  double number(std::string_view key, double least, std::string_view expected) const {
    const auto value = get<double>(key, expected);
    if (std::isnan(value) || value < least || value > kMostCycles) reject(key, fmt::format("expected {}", expected));
    return value;
  }

  Bytes size(std::string_view key) const {
    const std::string_view expected = "a size above 0, such as 4096 or \"64 KiB\"";
    const std::optional<std::string> text = table_[key].value<std::string>();
    const Bytes bytes =
        text ? at_place(place(key), [&] { return parse_size(*text).value_or(0); }) : get<Bytes>(key, expected);
    if (bytes <= 0) reject(key, fmt::format("expected {}", expected));
    return bytes;
  }

  std::vector<Table> tables(std::string_view key) const {
    std::vector<Table> result;
    if (!has(key)) return result;
    if (!table_[key].is_array_of_tables()) reject(key, fmt::format("expected tables that each start with [[{}]]", key));
    for (const toml::node& node : *table_[key].as_array()) result.emplace_back(*node.as_table(), file_);
    return result;
  }

  // A missing key is blamed on the start of its table.
  std::string place(std::string_view key) const {
    const toml::node& node = has(key) ? *table_.get(key) : table_;
    return fmt::format("{}:{}: {}", file_, std::max<toml::source_index>(1, node.source().begin.line), key);
  }

 private:
  const toml::table& table_;
  std::string file_;
};

// toml++ has undefined behaviour on letters such as "é" outside a string. No key or value here has any, so it sees
// none.
std::string ascii_text(const std::filesystem::path& path) {
  std::string text(without_byte_order_mark(as_text(read_file(path))));
  int line = 1;
  bool in_comment = false;
  for (char& c : text) {
    line += c == '\n' ? 1 : 0;
    in_comment = c == '#' || (in_comment && c != '\n');
    if (static_cast<unsigned char>(c) < 0x80) continue;
    if (!in_comment)
      fail("{}:{}: only a comment may hold what is not ASCII, such as a curly quote", path.string(), line);
    c = '?';
  }
  return text;
}

toml::table parse(const std::filesystem::path& path) {
  try {
    return toml::parse(ascii_text(path));
  } catch (const toml::parse_error& error) {
    fail("{}:{}: this is not TOML: {}", path.string(), error.source().begin.line, error.description());
  }
}

void check_format(const Table& file) {
  const auto format = file.get<int64_t>("format", fmt::format("the version of the format, {}", kFormat));
  if (format == kFormat) return;
  file.reject("format", fmt::format("this Weir reads version {}, and not {}{}", kFormat, format,
                                    format > kFormat ? "; use a newer Weir" : ""));
}

Bank bank_of(const Table& memory) {
  memory.allow_only({"name", "holds", "size", "bandwidth", "latency", "burst", "section"});
  Bank bank{.name = memory.word("name", kNameCharacters, "a name of lower-case letters, digits and _"),
            .size = memory.size("size"),
            .bandwidth = memory.number("bandwidth", kLeastBandwidth, "a number of bytes a cycle, above 0")};
  if (memory.has("latency")) bank.latency = memory.number("latency", 0, "a number of cycles, 0 or more");
  if (memory.has("burst")) bank.burst = memory.size("burst");
  if (memory.has("section")) bank.section = memory.word("section", kSectionCharacters, "a section such as \".dtcm\"");
  return bank;
}

void add_banks(const Table& file, Target& target) {
  std::set<std::string> names;
  for (const Table& memory : file.tables("memory")) {
    const Bank bank = bank_of(memory);
    if (!names.insert(bank.name).second) memory.reject("name", "an earlier memory is also named " + bank.name);
    const auto holds = memory.get<std::string>("holds", R"("tensors" or "weights")");
    if (holds != "tensors" && holds != "weights") memory.reject("holds", R"(expected "tensors" or "weights")");
    (holds == "tensors" ? target.tensor_banks : target.weight_banks).push_back(bank);
  }
  std::ranges::stable_sort(target.weight_banks, {}, &Bank::cycles_per_byte);
}

void put_workspace_first(const Table& file, std::vector<Bank>& banks) {
  auto chosen = std::ranges::max_element(banks, {}, &Bank::size);
  if (file.has("workspace")) {
    const auto name = file.get<std::string>("workspace", "the name of a memory");
    chosen = std::ranges::find(banks, name, &Bank::name);
    if (chosen == banks.end()) file.reject("workspace", fmt::format("no memory that holds tensors is named {}", name));
  }
  if (chosen != banks.end()) std::rotate(banks.begin(), chosen, chosen + 1);
}

}  // namespace

Target read_target_file(const std::filesystem::path& path) {
  const toml::table root = parse(path);
  const Table file(root, path.string());
  check_format(file);
  file.allow_only({"format", "extends", "workspace", "memory"});
  const auto base = file.get<std::string>("extends", "the name of a built-in target");
  Target target = at_place(file.place("extends"), [&] { return target_named(base); });
  target.name = path.stem().string();
  add_banks(file, target);
  put_workspace_first(file, target.tensor_banks);
  return target;
}

}  // namespace weir
