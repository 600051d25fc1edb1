#include "weir/driver/model.h"

#include "weir/cascade/compression.h"
#include "weir/cascade/order.h"
#include "weir/cascade/reads.h"
#include "weir/driver/budget.h"
#include "weir/driver/kernel_files.h"
#include "weir/driver/threading.h"
#include "weir/ir/text.h"
#include "weir/ir/verify.h"
#include "weir/rewrite/batch_loop.h"
#include "weir/rewrite/pack_operands.h"
#include "weir/rewrite/rewrite.h"
#include "weir/rewrite/winograd.h"
#include "weir/support/error.h"
#include "weir/support/files.h"
#include "weir/target/idioms.h"

namespace weir {
namespace {

Front plans_for_one_thread(const Graph& graph, const Options& options) {
  const Target& target = options.target;
  const Front::Search search = [target, io = options.io, cascade = options.cascade](const Graph& searched) {
    return cascade ? search_cascades(searched, target, io) : std::vector{without_cascades(searched, target, io)};
  };
  const Cuts cuts = options.cascade ? Cuts::all : Cuts::rows;
  if (target.lanes > 1 && !target.single_issue) {
    // Winograd's parts are one operator only as a cascade.
    Graph hastened = pack_operands(options.cascade ? use_winograd(graph, options.fast_math) : graph,
                                   target.lanes * target.vector_registers / 8);
    if (to_text(hastened) != to_text(graph)) return {graph, std::move(hastened), search, target, options.io, cuts};
  }
  return {graph, search(graph), target, options.io, cuts};
}

}  // namespace

Options for_model_at(const std::filesystem::path& path, Options options) {
  options.import.path = std::filesystem::absolute(path);
  return options;
}

std::variant<Graph, Module> load_model(std::span<const std::byte> file, const Options& options) {
  if (file.empty()) fail("the file is empty");
  if (options.target.gpu && (options.io != Io::separate || options.hook || options.compress_weights)) {
    fail("--io shared, --io stream, --hook and --compress-weights are for CPUs, and not for the target {}",
         options.target.name);
  }
  check_threads(options);
  if (!options.tuning.empty() && (!options.target.gpu || looks_like_module(as_text(file)))) {
    fail("--tuning is for ONNX and TFLite models on a GPU target");
  }
  if (looks_like_module(as_text(file))) {
    if (options.threads > 1 || options.pool)
      fail("--threads and --pool are for ONNX and TFLite models, and not for IR text");
    if (!options.import.shapes.empty() || !options.import.constants.empty() || !options.import.states.empty()) {
      fail("--shape, --const and --state are for ONNX and TFLite models; IR text states its own shapes and constants");
    }
    if (!options.import.extra_outputs.empty() || !options.kernels.empty() || !options.kernel_rows.empty()) {
      fail("--tensor, --kernel and --kernel-rows are for ONNX and TFLite models, and not for IR text");
    }
    Module module = parse_module(as_text(file));
    verify(module);
    return module;
  }
  const std::optional<ModelFormat> format = model_format(file);
  if (!format) fail("this is not an ONNX model, a TFLite model or Weir's IR text");
  ImportOptions importing = options.import;
  importing.kernels = read_kernels(options);
  importing.streams = options.target.gpu.has_value();
  Graph graph = import_model(*format, file, importing);
  options.progress(Activity::planning);
  if (options.target.gpu) return graph;
  graph = rewrite(std::move(graph));
  if (match_idiom(options.target, upper_word_pattern({Scalar::i32, options.target.lanes})))
    graph = round_one_way(std::move(graph));
  graph = order_parts(loop_over_batch(std::move(graph)));
  if (options.compress_weights) graph = with_compressed_weights(std::move(graph));
  return options.io == Io::stream ? with_reads(std::move(graph)) : graph;
}

Front plans_for(const Graph& graph, const Options& options) {
  Front front = plans_for_one_thread(graph, options);
  if (options.threads == 1) return front;
  return shared_among_threads(choose_plan(front, options), threading_for(options), options.target);
}

const Plan& choose_plan(Front& front, const Options& options) {
  if (options.least_ram) return front.smallest();
  if (!options.ram) return front.balanced();
  const Plan* plan = front.fastest_within(*options.ram);
  if (plan == nullptr) fail_budget(*options.ram, front, options);
  return *plan;
}

}  // namespace weir
