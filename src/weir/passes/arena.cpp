#include "weir/passes/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "weir/passes/names.h"
#include "weir/passes/ranges.h"
#include "weir/placement/placement.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// The size of the workspace that each function has gained.
using Needs = std::map<std::string, Bytes>;

Allocate* as_global_allocation(Stmt& stmt) {
  auto* allocate = std::get_if<Allocate>(&stmt);
  return allocate != nullptr && allocate->buffer.memory != Memory::registers ? allocate : nullptr;
}

// Bytes to find room for: an allocation, or a callee's workspace.
struct Request {
  Bytes size = 0;
  size_t loops_around = 0;
  bool keeps_layout = true;  // whether each element stays at its position when the extents go to their bounds
  std::optional<Lifetime> life;
};

// Lists a function's requests in order, and sets each extent to its bound. Time counts statements, outer ones first.
class Survey {
 public:
  Survey(Block& body, const Needs& needs) : needs_(needs) { survey(body); }

  const std::vector<Request>& requests() const { return requests_; }

 private:
  void survey(Block& block) {
    for (Stmt& stmt : block) {
      ++now_;
      learn_range(stmt, ranges_);
      note_uses(stmt);
      note_declaration(stmt);
      auto* loop = std::get_if<For>(&stmt);
      if (loop != nullptr) loops_.push_back(span_of(*loop));
      for_each_block(stmt, [&](Block& inner) { survey(inner); });
      if (loop != nullptr) loops_.pop_back();
    }
  }

  Lifetime span_of(const For& loop) const {
    Lifetime span{now_, now_};
    walk(loop.body, [&](const Stmt& /*stmt*/) { ++span.last; });
    return span;
  }

  // A view only names bytes; they are in use when the view is.
  void note_uses(Stmt& stmt) {
    for_each_place(stmt, [&](const Place& place) {
      check_layout(place.buffer);
      if (place.guard) check_layout(place.guard->otherwise);
    });
    if (!std::holds_alternative<View>(stmt)) return for_each_use(stmt, [&](const std::string& name) { use(name); });
    for_each_expr(stmt, [&](Expr& e) {
      for (const Expr& read : find_all(e, Op::load)) use(read.name());
    });
  }

  void check_layout(const std::string& buffer) {
    for (const size_t owner : owners_[buffer]) {
      if (!requests_[owner].keeps_layout) fail("{} is passed on or viewed, so only its first extent may vary", buffer);
    }
  }

  // A later step may read what an earlier one wrote, so a use inside a loop lasts for the whole loop, unless each step
  // allocates anew.
  void use(const std::string& name) {
    const auto found = owners_.find(name);
    if (found == owners_.end()) return;
    for (const size_t owner : found->second) {
      Request& request = requests_[owner];
      const Lifetime span = loops_.size() > request.loops_around ? loops_[request.loops_around] : Lifetime{now_, now_};
      request.life = {request.life.value_or(span).first, span.last};
    }
  }

  void note_declaration(Stmt& stmt) {
    if (const std::string* name = declared_name(stmt)) owners_.erase(*name);
    if (const auto* view = std::get_if<View>(&stmt)) {
      std::set<size_t>& owners = owners_[view->buffer.name] = owners_[view->place.buffer];
      if (view->place.guard) owners.merge(std::set(owners_[view->place.guard->otherwise]));
    } else if (const auto* call = std::get_if<Call>(&stmt); call != nullptr && needs_.contains(call->function)) {
      requests_.push_back({.size = needs_.at(call->function), .life = Lifetime{now_, now_}});
    } else if (Allocate* allocate = as_global_allocation(stmt)) {
      note_allocation(allocate->buffer);
    }
  }

  void note_allocation(Buffer& buffer) {
    const Buffer largest = at_largest(buffer, ranges_);
    const bool keeps_layout =
        buffer.shape.empty() || std::equal(buffer.shape.begin() + 1, buffer.shape.end(), largest.shape.begin() + 1);
    buffer = largest;
    buffer.memory = Memory::global;  // Off a GPU, a workgroup is one more step of a loop.
    owners_[buffer.name] = {requests_.size()};
    requests_.push_back({bytes_of(buffer), loops_.size(), keeps_layout});
  }

  const Needs& needs_;
  std::vector<Request> requests_;
  std::map<std::string, std::set<size_t>> owners_;  // the requests whose bytes a name may stand for
  std::vector<Lifetime> loops_;                     // around the statement at hand, outermost first
  Ranges ranges_;
  int64_t now_ = 0;
};

// Meets the requests in the order that the survey did, and gives each its place.
struct Settler {
  const Needs& needs;
  std::vector<Bytes> offsets;
  size_t settled = 0;

  Place next_place() { return {kWorkspace, offsets[settled++]}; }

  // Appends the block to `out`.
  void settle(Block block, Block& out) {
    for (Stmt& stmt : block) {
      if (Allocate* allocate = as_global_allocation(stmt)) {
        out.emplace_back(View{allocate->buffer, next_place()});
        settle(std::move(allocate->body), out);
        continue;
      }
      const size_t before = settled;
      if (auto* call = std::get_if<Call>(&stmt); call != nullptr && needs.contains(call->function)) {
        call->arguments.emplace_back(next_place());
      }
      for_each_block(stmt, [&](Block& inner) { settle(std::exchange(inner, {}), inner); });
      if (auto* loop = std::get_if<For>(&stmt); loop != nullptr && settled > before) {
        if (loop->kind == Loop::threads) fail("threads that allocate need a GPU target");
        loop->kind = Loop::serial;
      }
      out.push_back(std::move(stmt));
    }
  }
};

// Offsets and size count from the start of the workspace, whose first `reserved` bytes are taken.
Placement place_after(Bytes reserved, const std::vector<Request>& requests, Bytes alignment) {
  std::vector<BlockGroup> groups;
  groups.reserve(requests.size());
  for (const Request& request : requests)
    groups.push_back({{{request.size, request.life.value_or(Lifetime{})}}, alignment});
  Placement placement = place(groups);
  const Bytes base = placement.size > 0 ? round_up(reserved, alignment) : 0;
  placement.size = std::max(reserved, checked_add(base, placement.size));
  if (placement.size > INT32_MAX) fail("a workspace of {} is more than an index can reach", size_text(placement.size));
  for (Bytes& offset : placement.offsets) offset += base;
  return placement;
}

// Only the entry's workspace can grow where it is: any other function's holds what its callers put there.
Buffer& claim_workspace(const Module& module, Function& function) {
  if (&function != &module.functions.back() || workspace_of(function) == nullptr) {
    if (std::ranges::count(module.constants, kWorkspace, &Constant::name) > 0) {
      fail("a constant is named {}, which the function's scratch memory needs; rename it", kWorkspace);
    }
    vacate(kWorkspace, module, function);
    function.parameters.emplace_back(Buffer{kWorkspace, Scalar::u8, {0}});
  }
  return std::get<Buffer>(
      *std::ranges::find_if(function.parameters, [](const Parameter& it) { return name_of(it) == kWorkspace; }));
}

void merge_allocations(const Module& module, Function& function, Bytes alignment, Needs& needs) {
  const Survey survey(function.body, needs);
  if (survey.requests().empty()) return;
  Buffer& workspace = claim_workspace(module, function);
  const Placement placement = place_after(bytes_of(workspace), survey.requests(), alignment);
  workspace.shape = {placement.size};
  function.kernel = function.task = false;  // Its workgroups or tasks take turns now.
  Settler{needs, placement.offsets}.settle(std::exchange(function.body, {}), function.body);
  rename_hiding(module, function);
  function.workspace.reset();
  needs[function.name] = placement.size;
}

// A target may ask for less alignment than an i64 or f64 needs.
Bytes alignment_for(Module& module, const Target& target) {
  Bytes alignment = target.alignment;
  for (Function& function : module.functions) {
    walk(function.body, [&](Stmt& stmt) {
      const Allocate* allocate = as_global_allocation(stmt);
      if (allocate != nullptr) alignment = std::max(alignment, size_of(allocate->buffer.type));
    });
  }
  return alignment;
}

}  // namespace

Module arena(Module module, const Target& target) {
  const Bytes alignment = alignment_for(module, target);
  Needs needs;
  for (Function& function : module.functions) {
    if (function.kernel && target.gpu) continue;  // Its buffers are its workgroup's.
    at_place("function " + function.name, [&] { merge_allocations(module, function, alignment, needs); });
  }
  return module;
}

}  // namespace weir
