#include "weir/backend/gpu/passes/inference.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "weir/backend/gpu/passes/chains.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/support/error.h"

namespace weir::gpu {
namespace {

// One access of a nest to a held buffer.
struct Link {
  std::string buffer;
  AxisMap axes;
};

struct Node {
  ParallelNest nest;
  std::vector<Link> links;
  Work work;
  std::optional<Fragment> fragment;

  bool reduces() const { return nest.parallel < nest.axes.size(); }
  bool covers(const Link& link, size_t axis) const {
    return nest.axes[axis].extent == 1 || std::ranges::count(link.axes, std::optional(axis)) > 0;
  }
};

class Inference {
 public:
  Inference(const Module& module, Function& kernel, const std::set<std::string>& held, Gpu gpu)
      : held_(held), gpu_(std::move(gpu)), buffers_(buffers_of(module, kernel)), aliases_(kernel) {
    for_each_nest(
        kernel, [&](Stmt& /*stmt*/, ParallelNest nest) { survey(nodes_.emplace_back(Node{std::move(nest)})); },
        [&](const Stmt& stmt) {
          for_each_use(stmt, [&](const std::string& name) { obstruct(name, "it is used outside a nest"); });
        });
    settle_products(kernel);
    // A nest that touches only registers sets the vectors of those that follow it, so it sizes them for the main array.
    const auto largest = std::ranges::max_element(kernel.parameters, {}, [](const Parameter& parameter) {
      const auto* buffer = std::get_if<Buffer>(&parameter);
      return buffer != nullptr ? bytes_of(*buffer) : 0;
    });
    if (largest == kernel.parameters.end() || !std::holds_alternative<Buffer>(*largest)) return;
    for (Node& node : nodes_) node.work.usual_element = size_of(std::get<Buffer>(*largest).type);
  }

  std::variant<Fragments, Obstacle> run() && {
    std::vector<Node*> order;
    for (Node& node : nodes_) order.push_back(&node);
    std::ranges::stable_sort(order, std::greater(), [](const Node* node) {
      const auto points = static_cast<double>(element_count(shape_of(node->nest.axes)));
      return std::pair(node->reduces(),
                       points * (node->work.operations + static_cast<double>(node->work.touches.size())));
    });
    for (Node* leader : order) {
      while (!obstacle_ && follow(order)) {
      }
      if (obstacle_) break;
      if (!leader->fragment) settle(*leader, free_choice(*leader));
    }
    if (!obstacle_) check_registers();
    if (obstacle_) return *obstacle_;
    for (const Node& node : nodes_) result_.nests.push_back(node.fragment.value());
    result_.gpu = gpu_;
    return std::move(result_);
  }

 private:
  void obstruct(const std::string& buffer, const std::string& reason) {
    if (!obstacle_ && held_.contains(buffer)) obstacle_ = {buffer, reason};
  }

  // For what would be right but slow, which is the author's affair if the buffer is declared private.
  void discourage(const std::string& buffer, const std::string& reason) {
    if (!is_declared(buffer)) obstruct(buffer, reason);
  }

  bool is_declared(const std::string& buffer) const { return buffers_.at(buffer).memory == Memory::registers; }

  void check_registers() {
    std::map<std::string, size_t> last_use;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Link& link : nodes_[i].links) last_use[link.buffer] = i;
    }
    std::map<std::string, Bytes> live;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Link& link : nodes_[i].links) {
        const Scalar type = buffers_.at(link.buffer).type.scalar;
        const int64_t together = !result_.tiles.empty() && is_half(type) ? 2 : 1;  // as the tensor cores take them
        live[link.buffer] = register_bytes(result_.buffers.at(link.buffer), type, gpu_) / together;
      }
      std::vector<std::pair<Bytes, std::string>> sizes;
      Bytes bytes = 0;
      for (const auto& [name, size] : live) bytes += sizes.emplace_back(size, name).first;
      std::ranges::sort(sizes, std::greater());
      for (const auto& [size, name] : sizes) {
        if (bytes > gpu_.private_bytes) discourage(name, "it takes too many registers");
      }
      std::erase_if(live, [&](const auto& entry) { return last_use[entry.first] == i; });
    }
  }

  void link(Node& node, const Expr& access, bool writes) {
    if (!held_.contains(access.name())) return;
    const std::optional<AxisMap> axes = axes_in(access.args(), shape_of(buffers_.at(access.name())), node.nest);
    if (!axes || access.type().lanes > 1) {
      return obstruct(access.name(), "an index of it is not the variable of a parallel loop over that whole axis");
    }
    const Link& added = node.links.emplace_back(Link{access.name(), *axes});
    AxisMap order = added.axes;
    std::erase(order, std::nullopt);
    if (!std::ranges::is_sorted(order)) discourage(added.buffer, "it is transposed, and one side would not coalesce");
    for (size_t axis = 0; writes && axis < node.nest.parallel; ++axis) {
      if (!node.covers(added, axis)) obstruct(added.buffer, "a nest writes it from only some of its steps");
    }
  }

  void survey(Node& node, Block& block, Ranges unrolled, Bindings lets) {
    const auto memory_of = [&](const std::string& name) {
      return held_.contains(name) ? Memory::registers : buffers_.at(name).memory;
    };
    const auto add = [&](const Expr& e) {
      add_work(node.work, substitute(e, lets), node.nest.axes, unrolled, gpu_, memory_of);
    };
    for (Stmt& stmt : block) {
      for (const std::string& name : buffers_placed(stmt)) obstruct(name, "it is viewed or passed on");
      for_each_expr(stmt, [&](Expr& e) {
        for (const Expr& read : find_all(e, Op::load)) link(node, read, false);
        add(e);
      });
      if (const auto* store = std::get_if<Store>(&stmt)) {
        link(node, load(store->value.type(), store->buffer, store->index), true);
        add(load(store->value.type(), store->buffer, store->index));
      }
      const auto* let = std::get_if<Let>(&stmt);
      if (let != nullptr && !let->value.reads_data()) {
        if (const Expr value = substitute(let->value, lets); value.size() < kLargestLet) lets[let->name] = value;
      }
      Ranges inner = unrolled;
      if (const auto* loop = std::get_if<For>(&stmt); loop != nullptr && loop->kind == Loop::unrolled) {
        inner[loop->variable] = {0, std::max<int64_t>(most_steps(*loop, {}).value_or(1), 1) - 1};
      }
      for_each_block(stmt, [&](Block& body) { survey(node, body, inner, lets); });
    }
  }

  void survey(Node& node) { survey(node, node.nest.body, {}, {}); }

  Fragment free_choice(const Node& node) const {
    const Shape shape = shape_of(node.nest.axes);
    // An asynchronous copy is a whole vector already.
    if (holds(node.nest.body, Primitive::copy_async) && !node.reduces()) return one_per_thread(shape);
    if (result_.tiles.empty() || !copies_rows(node))
      return choose_fragment(shape, node.nest.parallel, node.work, gpu_).fragment;
    // Swizzled rows are free of conflicts for threads that take neighbouring vectors.
    Shape vector(shape.size(), 1);
    Shape blocks = shape;
    blocks.back() /= vector.back() = vector_along(shape.size() - 1, shape.back(), node.work, gpu_);
    return compose(one_per_thread(blocks), in_one_thread(vector));
  }

  static bool copies_rows(const Node& node) {
    const auto along_rows = [](const Touch& it) {
      return !it.dimensions.empty() && it.dimensions.back().strides.back() == 1;
    };
    return !node.nest.axes.empty() && !node.reduces() && node.links.empty() && node.work.operations == 0 &&
           std::ranges::all_of(node.work.touches, along_rows);
  }

  void require(const std::string& buffer, const Fragment& wanted) {
    if (result_.buffers.try_emplace(buffer, wanted).first->second != wanted) {
      obstruct(buffer, "two nests need its elements in different threads");
    }
  }

  // The held buffers that `e` reads follow a fragment of these two axes.
  void impose(const Expr& e, const std::vector<Axis>& axes, const Fragment& fragment) {
    for (const Expr& read : find_all(e, Op::load)) {
      if (!held_.contains(read.name())) continue;
      const std::optional<AxisMap> map = axes_in(read.args(), shape_of(buffers_.at(read.name())), {axes});
      if (!map) return obstruct(read.name(), "a product needs it along more than one side and its depth");
      require(read.name(), projected(fragment, *map));
    }
  }

  void settle_products(Function& kernel) {
    const ProductChains chains(kernel, held_, gpu_);
    for (const std::string& name : chains.better_shared())
      discourage(name, "a product loads it faster if it is shared");
    int64_t threads = 0;
    for (size_t position = 0; position < nodes_.size() && !obstacle_; ++position) {
      Node& node = nodes_[position];
      if (chains.product_at(position) == nullptr) continue;
      const Product& product = *chains.product_at(position);
      const Fragment& tiles = result_.tiles[position] = chains.tiles_at(position);
      const Fragment& sums = node.fragment.emplace(sums_fragment(tiles, product.dot, product.shape()));
      impose(product.sums, {product.sides[0], product.sides[1]}, sums);
      for (const size_t side : {0, 1}) {
        const Fragment operand = operand_fragment(tiles, product.dot, product.shape(), side);
        impose(product.operands[side], {product.sides[side], product.depth}, operand);
      }
      threads = std::max({threads, threads_in(sums), kWarpgroup});
    }
    if (threads == 0) return;
    gpu_ = with_products(std::move(gpu_));
    gpu_.threads = threads;
  }

  void settle(Node& node, const Fragment& fragment) {
    node.fragment = fragment;
    for (const Link& link : node.links) require(link.buffer, projected(fragment, link.axes));
    for (const Digit& digit : fragment.thread) {
      const bool crosses = digit.axis && *digit.axis >= node.nest.parallel;
      if (crosses && !can_combine(fragment))
        obstruct(node.links.at(0).buffer, "its threads cannot pair up to reduce it");
    }
    // Replicas repeat a nest for the sake of their own copies, but only one of them may write what they share.
    if (!is_replicated(fragment)) return;
    const Accesses accesses = aliases_.of(node.nest.body);
    const bool rereads = std::ranges::any_of(accesses.writes, [&](const std::string& name) {
      return !held_.contains(name) && buffers_.at(name).memory != Memory::registers && accesses.reads.contains(name);
    });
    for (const std::string& name : accesses.writes) {
      if (rereads) obstruct(name, "its copies would be written beside a buffer that threads share");
    }
  }

  // Settles the nest that its buffers say most about. Returns whether there was one.
  bool follow(const std::vector<Node*>& order) {
    Node* best = nullptr;
    const Link* through = nullptr;
    std::vector<size_t> fewest;
    for (Node* node : order) {
      for (const Link& link : node->links) {
        if (node->fragment || !result_.buffers.contains(link.buffer)) continue;
        std::vector<size_t> open(node->nest.axes.size());
        std::iota(open.begin(), open.end(), 0);
        std::erase_if(open, [&](size_t axis) { return node->covers(link, axis); });
        if (best != nullptr && open.size() >= fewest.size()) continue;
        best = node;
        through = &link;
        fewest = open;
      }
    }
    if (best == nullptr) return false;
    const Fragment fragment = extension(*best, *through, fewest);
    const Work& work = best->work;
    const int64_t useful = element_count(fragment.shape) / slots_in(fragment);
    if (!work.touches.empty() && kIdleFactor * useful < std::min(element_count(fragment.shape), gpu_.threads)) {
      discourage(through->buffer, "a nest that followed it would leave most threads idle");
    }
    if (!work.touches.empty() && work.operations > 0 && is_replicated(fragment) && !best->reduces() &&
        std::ranges::any_of(best->nest.body, [](const Stmt& it) { return std::holds_alternative<For>(it); })) {
      discourage(through->buffer, "each replica would repeat a loop");
    }
    settle(*best, fragment);
    return true;
  }

  // Threads find their partners in a reduction by flipping bits of their numbers.
  bool can_combine(const Fragment& fragment) const {
    return rounds_of(fragment, gpu_) == 1 && std::has_single_bit(static_cast<uint64_t>(threads_in(fragment)));
  }

  Fragment extension(const Node& node, const Link& link, const std::vector<size_t>& open) const {
    const Fragment& known = result_.buffers.at(link.buffer);
    const Shape shape = shape_of(node.nest.axes);
    std::optional<size_t> along;
    for (const size_t axis : open) along = axis < node.nest.parallel || can_combine(known) ? axis : along;
    return extended(known, link.axes, shape, along, along ? vector_along(*along, shape[*along], node.work, gpu_) : 1);
  }

  static constexpr int64_t kLargestLet = 256;
  static constexpr int64_t kIdleFactor = 8;

  const std::set<std::string>& held_;
  Gpu gpu_;
  Buffers buffers_;
  Aliases aliases_;
  std::vector<Node> nodes_;
  Fragments result_;
  std::optional<Obstacle> obstacle_;
};

}  // namespace

std::optional<AxisMap> axes_in(const Index& index, const Shape& shape, const ParallelNest& nest) {
  AxisMap axes(index.size());
  for (size_t i = 0; i < index.size(); ++i) {
    if (shape[i] == 1) continue;
    const auto axis = std::ranges::find(nest.axes, Axis{index[i].name(), shape[i]});
    const std::optional<size_t> position = axis - nest.axes.begin();
    if (index[i].op() != Op::variable || axis == nest.axes.end() || std::ranges::count(axes, position) > 0) {
      return std::nullopt;
    }
    axes[i] = position;
  }
  return axes;
}

std::variant<Fragments, Obstacle> infer_fragments(const Module& module, Function& kernel,
                                                  const std::set<std::string>& held, const Gpu& gpu) {
  std::variant<Fragments, Obstacle> inferred = Inference(module, kernel, held, gpu).run();
  const auto* obstacle = std::get_if<Obstacle>(&inferred);
  if (obstacle == nullptr || gpu.dots.empty() ||
      buffers_of(module, kernel).at(obstacle->buffer).memory != Memory::registers) {
    return inferred;
  }
  // A declared memory counts for more than the tensor cores.
  Gpu without = gpu;
  without.dots.clear();
  return Inference(module, kernel, held, without).run();
}

Fragments fragments_of_promoted(const Module& module, Function& kernel, const Gpu& gpu) {
  Block statements = workgroup_of(kernel);
  std::set<std::string> held;
  for (const Buffer& buffer : peel_allocations(statements)) {
    if (buffer.memory == Memory::registers) held.insert(buffer.name);
  }
  std::variant<Fragments, Obstacle> inferred = infer_fragments(module, kernel, held, gpu);
  if (const auto* obstacle = std::get_if<Obstacle>(&inferred)) {
    fail("{} cannot be private: {}", obstacle->buffer, obstacle->reason);
  }
  return std::get<Fragments>(std::move(inferred));
}

Bytes workgroup_room(Function& kernel, const Fragments& fragments) {
  Bytes most = 0;
  auto fragment = fragments.nests.begin();
  for_each_nest(kernel, [&](Stmt& /*stmt*/, const ParallelNest& nest) {
    const int64_t elements = exchange_for(*fragment++, nest.parallel, fragments.gpu).elements;
    Bytes bytes = 0;
    walk(nest.body, [&](const Stmt& stmt) {
      if (const auto* store = std::get_if<Store>(&stmt)) bytes += elements * size_of(store->value.type());
    });
    most = std::max(most, bytes);
  });
  return fragments.gpu.workgroup_bytes -
         2 * most;  // One reduction's is still being read when the next one's is written.
}

}  // namespace weir::gpu
