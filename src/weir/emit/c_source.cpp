#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/emit/c.h"
#include "weir/emit/c_assumptions.h"
#include "weir/emit/c_constants.h"
#include "weir/emit/c_contents.h"
#include "weir/emit/c_interface.h"
#include "weir/emit/c_statements.h"
#include "weir/emit/c_tasks.h"
#include "weir/emit/c_text.h"
#include "weir/emit/c_weight_sources.h"
#include "weir/emit/packed.h"
#include "weir/support/indent.h"

namespace weir {
namespace {

// Kernels stay out of line, so that the stack holds the spills of one at a time, and the C compiler's time is linear.
constexpr std::string_view kAttributes = R"(#if defined(__GNUC__)
#define WEIR_INLINE static inline __attribute__((always_inline))
#if defined(__AVX512F__) && __GNUC__ == 12
#define WEIR_KERNEL static __attribute__((noinline, noclone)) /* It miscompiles copies of constants that it can see. */
#else
#define WEIR_KERNEL static __attribute__((noinline))
#endif
#define WEIR_RESTRICT __restrict
#elif defined(_MSC_VER)
#define WEIR_INLINE static __forceinline
#define WEIR_KERNEL static __declspec(noinline)
#define WEIR_RESTRICT __restrict
#else
#define WEIR_INLINE static inline
#define WEIR_KERNEL static
#define WEIR_RESTRICT restrict
#endif
)";

class FunctionPrinter : CStatementPrinter {
 public:
  FunctionPrinter(const Module& module, const Interface& interface, const Target& target, CHelpers& helpers,
                  CScope& scope)
      : CStatementPrinter(target, helpers, scope),
        module_(module),
        interface_(interface),
        contents_(constant_contents(module)) {}

  std::string kernel(const Function& function) {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : function.parameters) parameters.push_back(declare(parameter));
    return fmt::format("WEIR_KERNEL void {}({}) {{\n{}}}\n\n", c_global(interface_, function.name),
                       parameters.empty() ? "void" : c_list(parameters), indented(body(function)));
  }

  // It comes after its tasks. If it calls external functions, it returns their status.
  std::string entry(const Function& function) {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : function.parameters) parameters.push_back(declare(parameter));
    forks_ = interface_.tasks > 1;
    if (forks_) parameters.push_back(interface_.name + "_parallel_for weir_parallel_for, void *weir_pool");
    const std::vector<std::string> externals = c_external_parameters(module_, interface_);
    parameters.insert(parameters.end(), externals.begin(), externals.end());
    const bool has_status = !externals.empty() || interface_.packed_calls;
    const std::string text = has_status ? "int weir_status;\n" + body(function) + "return 0;\n" : body(function);
    return fmt::format("{}{}WEIR_KERNEL {} {}({}) {{\n{}}}\n\n",
                       forks_ && !interface_.pool ? c_parallel_for_type(interface_) : "", fmt::join(tasks_, ""),
                       has_status ? "int" : "void", c_global(interface_, function.name),
                       parameters.empty() ? "void" : c_list(parameters), indented(text));
  }

 private:
  using CStatementPrinter::print;

  std::string body(const Function& function) {
    scope().ranges = contents_[function.name];
    return unused_parameters(function) + statements(function.body);
  }

  // Allocations that directly hold each other are printed as one.
  std::string print(const Allocate& outermost) override {
    Ranges outside = scope().ranges;
    for (const Allocate* allocate = &outermost; allocate != nullptr;) {
      learn_contents(*allocate, scope().ranges);
      allocate = allocate->body.size() == 1 ? std::get_if<Allocate>(&allocate->body.front()) : nullptr;
    }
    std::string text = CStatementPrinter::print(outermost);
    scope().ranges = std::move(outside);
    return text;
  }

  std::string print(const For& loop) override {
    if (!forks_ || loop.kind != Loop::parallel) return CStatementPrinter::print(loop);
    const std::vector<Parameter> captures = captures_of(loop, module_, scope());
    scope().ranges[loop.variable] = {0, interface_.tasks - 1};
    const CTask task = c_task(tasks_.size(), loop, captures, statements(loop.body));
    tasks_.push_back(task.definition);
    return task.fork;
  }

  std::string print(const Call& call) override {
    const Function& callee = *find_function(module_, call.function);
    std::string tables;
    std::vector<std::string> arguments;
    for (const Argument& argument : call.arguments) {
      if (const auto* scalar = std::get_if<Expr>(&argument)) {
        arguments.push_back(expr()(*scalar));
        continue;
      }
      const std::string element = element_type(std::get<Buffer>(callee.parameters[arguments.size()]));
      if (const auto* place = std::get_if<Place>(&argument)) {
        arguments.push_back(expr().place(*place, element));
        continue;
      }
      std::vector<std::string> rows;
      for (const Place& row : std::get<std::vector<Place>>(argument)) rows.push_back(expr().place(row, element));
      arguments.push_back(fmt::format("weir_rows{}", arguments.size()));
      tables += fmt::format("{} *const {}[] = {{{}}};\n", element, arguments.back(), rows.empty() ? "0" : c_list(rows));
    }
    if (!callee.symbol.empty()) {
      return fmt::format("if ((weir_status = {}({})) != 0) return weir_status;\n", c_global(interface_, callee.name),
                         c_list(arguments));
    }
    if (callee.external) return c_external_call(callee.name, arguments);
    const std::string text = fmt::format("{}({});\n", c_global(interface_, call.function), c_list(arguments));
    return tables.empty() ? text : "{\n" + indented(tables + text) + "}\n";
  }

  const Module& module_;
  const Interface& interface_;
  std::map<std::string, Ranges> contents_;  // by function
  bool forks_ = false;                      // whether parallel loops become tasks
  std::vector<std::string> tasks_;
};

}  // namespace

std::string c_source(const Module& module, const Interface& interface, const Target& target) {
  CScope scope;
  std::string constants;
  const std::map<std::string, size_t> apart = weight_source_numbers(module);
  for (const Constant& constant : module.constants) {
    const auto print = apart.contains(constant.name) ? c_constant_declaration : c_constant;
    const CConstant printed = print(interface, constant.name, constant.data);
    scope.buffers[constant.name] = {buffer_of(constant), printed.elements};
    constants += printed.definition + "\n";
  }

  CHelpers helpers;
  FunctionPrinter printer(module, interface, target, helpers, scope);
  std::string kernels = packed_calls(module, interface);
  for (size_t i = 0; i + 1 < module.functions.size(); ++i) {
    if (!module.functions[i].external) kernels += printer.kernel(module.functions[i]);
  }
  const std::string entry = printer.entry(module.functions.back());

  std::string includes = c_assumptions(module) + "\n#include <math.h>\n#include <string.h>\n";
  for (const std::string& header : target.headers) includes += "#include <" + header + ">\n";
  return fmt::format(
      "{}#include \"{}.h\"\n\n{}\n{}\n{}\n{}{}{}{}{}", c_banner(interface, target), interface.name, includes,
      kAttributes, c_constants_preamble(interface.name, target.alignment) + c_section_macros(interface), helpers.text(),
      constants, kernels, entry, c_interface_functions(module, interface) + packed_entry(interface, target));
}

}  // namespace weir
