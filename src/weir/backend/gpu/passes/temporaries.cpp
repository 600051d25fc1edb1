#include "weir/backend/gpu/passes/temporaries.h"

#include <algorithm>
#include <utility>

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/backend/gpu/passes/nests.h"
#include "weir/ir/kernel.h"
#include "weir/ir/simplify.h"
#include "weir/passes/names.h"
#include "weir/passes/ranges.h"
#include "weir/schedule/footprint.h"
#include "weir/support/error.h"

namespace weir::gpu {
namespace {

using Footprint = std::vector<Span>;

// What one workgroup touches of a parameter. Nothing if it is viewed or passed on, or never used.
std::optional<Footprint> footprint_of(Function& kernel, const Buffer& parameter) {
  Ranges ranges = ranges_of(grid_of(kernel));
  Spans spans;
  for (const auto& [name, range] : ranges) spans[name] = span_at(name);
  std::optional<Footprint> footprint;
  bool escapes = false;
  const auto add = [&](const Expr& element) {
    if (element.name() != parameter.name) return;
    Footprint own;
    for (const Expr& e : element.args()) own.push_back(span_of(e, spans, ranges));
    if (!own.empty()) own.back().extent += element.type().lanes - 1;
    for (size_t i = 0; footprint && i < own.size(); ++i) own[i] = hull((*footprint)[i], own[i], ranges);
    footprint = std::move(own);
  };
  walk(workgroup_of(kernel), [&](Stmt& stmt) {
    escapes = escapes || buffers_placed(stmt).contains(parameter.name);
    std::ranges::for_each(elements_touched(stmt), add);
    if (const std::string* name = declared_name(stmt)) spans.erase(*name);
    if (const auto* let = std::get_if<Let>(&stmt); let != nullptr && let->value.type() == Scalar::i32) {
      spans[let->name] = span_of(let->value, spans, ranges);
    }
    const auto* loop = std::get_if<For>(&stmt);
    if (const std::optional<int64_t> steps = loop != nullptr ? most_steps(*loop, ranges) : std::nullopt) {
      Span span = span_of(loop->begin, spans, ranges);
      span.extent += std::max<int64_t>(*steps, 1) - 1;
      spans[loop->variable] = span;
    }
    learn_range(stmt, ranges);
  });
  if (!footprint || escapes) return std::nullopt;
  for (size_t i = 0; i < footprint->size(); ++i) {
    const int64_t extent = shape_of(parameter)[i];
    if ((*footprint)[i].extent > extent) (*footprint)[i] = fixed_span({0, extent - 1});
  }
  return footprint;
}

// Whether different workgroups have footprints that do not meet. Along an axis, each variable of the grid must step
// over all that the ones with shorter steps cover.
bool is_exclusive(const Footprint& footprint, std::vector<Axis> grid) {
  const Ranges ranges = ranges_of(grid);
  for (const Span& span : footprint) {
    std::vector<Linear::Term> terms = span.origin.terms;
    std::ranges::sort(terms, {}, [](const Linear::Term& term) { return std::abs(term.coefficient); });
    int64_t covered = span.extent;
    const bool separates = std::ranges::all_of(terms, [&](const Linear::Term& term) {
      const int64_t step = std::abs(term.coefficient);
      return term.atom.op() == Op::variable &&
             step >= std::exchange(covered, covered + step * (bounds(term.atom, ranges).size() - 1));
    });
    if (separates) std::erase_if(grid, [&](const Axis& axis) { return uses(to_expr(span.origin), axis.name); });
  }
  return element_count(shape_of(grid)) == 1;
}

struct Temporary {
  Allocate* allocation = nullptr;
  Call* launch = nullptr;  // the last one that is given it
  size_t position = 0;     // among the arguments
  std::string obstacle;
};

Temporary survey_temporary(const Module& module, Allocate& allocate) {
  Temporary temporary{&allocate};
  int count = 0;
  const std::function<void(Block&, bool)> survey = [&](Block& block, bool repeats) {
    for (Stmt& stmt : block) {
      for_each_use(stmt,
                   [&](const std::string& name) { count += name == allocate.buffer.name ? (repeats ? 2 : 1) : 0; });
      auto* call = std::get_if<Call>(&stmt);
      for (size_t i = 0; call != nullptr && i < call->arguments.size(); ++i) {
        const auto* place = std::get_if<Place>(&call->arguments[i]);
        if (place == nullptr || place->buffer != allocate.buffer.name || place->guard) continue;
        if (find_function(module, call->function)->kernel) temporary = {&allocate, call, i};
      }
      for_each_block(stmt, [&](Block& inner) { survey(inner, repeats || std::holds_alternative<For>(stmt)); });
    }
  };
  survey(allocate.body, false);
  if (count > 1) temporary.obstacle = "it crosses launches";
  return temporary;
}

class TemporaryMover {
 public:
  TemporaryMover(Module& module, const Gpu& gpu) : module_(module), gpu_(gpu) {
    for (Function& function : module.functions) {
      if (function.kernel) continue;
      walk(function.body, [&](Stmt& stmt) {
        if (auto* call = std::get_if<Call>(&stmt)) launches_[call->function].push_back(call);
        auto* allocate = std::get_if<Allocate>(&stmt);
        if (allocate == nullptr) return;
        if (Temporary it = survey_temporary(module, *allocate); it.launch != nullptr)
          temporaries_.push_back(std::move(it));
      });
    }
  }

  void run() {
    for (Function& kernel : module_.functions) {
      for (size_t position = kernel.kernel ? kernel.parameters.size() : 0; position-- > 0;) consider(kernel, position);
    }
    for (const Temporary& temporary : temporaries_) {
      if (!moved_.contains(temporary.allocation)) explain(temporary);
    }
    for (Function& function : module_.functions) {
      drop_moved(function.body);
      rename_hiding(module_, function);
    }
  }

 private:
  void consider(Function& kernel, size_t position) {
    std::vector<Temporary*> passed;
    for (Temporary& it : temporaries_) {
      if (it.launch->function == kernel.name && it.position == position && it.obstacle.empty()) passed.push_back(&it);
    }
    if (passed.empty()) return;
    const bool alike =
        passed.size() == launches_[kernel.name].size() && std::ranges::all_of(passed, [&](Temporary* it) {
          return it->allocation->buffer.memory == passed[0]->allocation->buffer.memory;
        });
    const std::string obstacle = alike ? pull_in(kernel, position, passed[0]->allocation->buffer.memory)
                                       : "another launch of " + kernel.name + " passes something else in its place";
    for (Temporary* temporary : passed) {
      temporary->obstacle = obstacle;
      if (!obstacle.empty()) continue;
      temporary->launch->arguments.erase(temporary->launch->arguments.begin() + static_cast<ptrdiff_t>(position));
      moved_.insert(temporary->allocation);
    }
  }

  // Returns why not, or nothing.
  std::string pull_in(Function& kernel, size_t position, Memory memory) const {
    Buffer buffer = std::get<Buffer>(kernel.parameters[position]);
    if (buffer.read_only) return "the kernel only reads it";
    if (threads_of(kernel) != nullptr) return "the kernel is partitioned already";
    const std::optional<Footprint> footprint = footprint_of(kernel, buffer);
    if (!footprint) return "the kernel does not index it directly";
    if (!is_exclusive(*footprint, grid_of(kernel))) return "it crosses workgroups";
    for (size_t i = 0; i < buffer.shape.size(); ++i) buffer.shape[i] = (*footprint)[i].extent;
    if (memory == Memory::global && bytes_of(buffer) > gpu_.workgroup_bytes) {
      return fmt::format("one workgroup's part, {}, does not fit", size_text(bytes_of(buffer)));
    }
    buffer.memory = memory;
    Block& statements = workgroup_of(kernel);
    change_accesses(statements, [&](const std::string& name, Index& index) {
      for (size_t i = 0; name == buffer.name && i < index.size(); ++i) {
        index[i] = simplify(index[i] - to_expr((*footprint)[i].origin));
      }
    });
    statements = allocating({buffer}, std::move(statements));
    kernel.parameters.erase(kernel.parameters.begin() + static_cast<ptrdiff_t>(position));
    return "";
  }

  void explain(const Temporary& temporary) {
    const Buffer& buffer = temporary.allocation->buffer;
    if (buffer.memory != Memory::global)
      fail("{} cannot have the memory it declares: {}", buffer.name, temporary.obstacle);
    reasons_[temporary.allocation] = fmt::format("{} stays in global memory: {}", buffer.name, temporary.obstacle);
  }

  // Inner blocks first, since an allocation is known by its address.
  void drop_moved(Block& block) const {
    Block out;
    for (Stmt& stmt : block) {
      for_each_block(stmt, [&](Block& inner) { drop_moved(inner); });
      auto* allocate = std::get_if<Allocate>(&stmt);
      if (const auto reason = reasons_.find(allocate); reason != reasons_.end())
        out.emplace_back(Comment{reason->second});
      if (moved_.contains(allocate)) {
        append(out, std::move(allocate->body));
      } else {
        out.push_back(std::move(stmt));
      }
    }
    block = std::move(out);
  }

  Module& module_;
  const Gpu& gpu_;
  std::vector<Temporary> temporaries_;
  std::map<std::string, std::vector<Call*>> launches_;
  std::set<const Allocate*> moved_;
  std::map<const Allocate*, std::string> reasons_;
};

}  // namespace

void pull_in_temporaries(Module& module, const Gpu& gpu) { TemporaryMover(module, gpu).run(); }

void push_out(Module& module, Function& kernel, const std::string& buffer) {
  const std::vector<Axis> grid = grid_of(kernel);
  const std::string name = FreshNames(module, kernel).like(buffer + "_all");
  Block& statements = workgroup_of(kernel);
  std::vector<Buffer> buffers = peel_allocations(statements);
  Buffer own = *std::ranges::find(buffers, buffer, &Buffer::name);
  std::erase_if(buffers, [&](const Buffer& it) { return it.name == buffer; });
  own.memory = Memory::global;
  const int64_t elements = element_count(shape_of(own));
  const int64_t all = checked_multiply(elements, element_count(shape_of(grid)));
  if (all > INT32_MAX)
    fail("{} does not fit in a workgroup, and a copy for each is more than an index can reach", buffer);
  statements.insert(statements.begin(), View{own, {name, flatten(index_of(grid), shape_of(grid)) * elements}});
  statements = allocating(buffers, std::move(statements));
  kernel.parameters.emplace_back(Buffer{name, own.type, {all}});

  for (Function& host : module.functions) {
    const std::string scratch = FreshNames(module, host).like(name);
    const std::function<void(Block&)> supply = [&](Block& block) {
      for (Stmt& stmt : block) {
        for_each_block(stmt, supply);
        auto* call = std::get_if<Call>(&stmt);
        if (call == nullptr || call->function != kernel.name) continue;
        call->arguments.emplace_back(Place{scratch});
        stmt = Allocate{{scratch, own.type, {all}}, {Comment{buffer + " does not fit in workgroup memory"}, stmt}};
      }
    };
    supply(host.body);
  }
}

}  // namespace weir::gpu
