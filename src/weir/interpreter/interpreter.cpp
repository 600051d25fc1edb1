// Each statement is prepared once, as a closure that holds all that it needs, and then run many times.
#include "weir/interpreter/interpreter.h"

#include <algorithm>
#include <deque>
#include <functional>

#include "weir/interpreter/evaluate.h"
#include "weir/interpreter/intrinsics.h"
#include "weir/interpreter/threads.h"
#include "weir/ir/kernel.h"
#include "weir/ir/text.h"
#include "weir/ir/verify.h"
#include "weir/support/error.h"

namespace weir {
namespace interpreter {
namespace {

constexpr Bytes kLargestAllocation = INT32_MAX;  // An index must reach each of its bytes.

using Locator = std::function<Pointer()>;

struct Routine {
  const Function* function = nullptr;
  std::vector<std::variant<Window*, Value*>> parameters;
  Step body;
  const Stmt* current = nullptr;
  int64_t calls = 0;
  int64_t stored = 0;
};

// Thrown from a call of an external function to the entry.
struct Stop {
  int status = 0;
};

void run(Routine& routine) {
  ++routine.calls;
  try {
    routine.body();
  } catch (const Error& error) {
    fail("{}: {}", location_text(*routine.function, *routine.current), error.what());
  }
}

// Arguments can clash only in a region that one of them may write, which spares the ledger every read of a weight.
void claim_arguments(const Routine& callee, Claim claim) {
  std::vector<const Region*> written;
  for (const auto& parameter : callee.parameters) {
    const auto* window = std::get_if<Window*>(&parameter);
    if (window == nullptr || (*window)->buffer->read_only) continue;
    for (const Pointer& row : (*window)->rows) written.push_back(row.region);
  }
  for (const auto& parameter : callee.parameters) {
    if (const auto* window = std::get_if<Window*>(&parameter)) {
      for (Pointer& row : (*window)->rows) {
        if (std::ranges::count(written, row.region) > 0) row.claims.push_back(claim);
      }
    }
    ++claim.party;
  }
}

class Machine {
 public:
  Machine(const Module& module, const Externals& externals) : externals_(externals) {
    for (const Constant& constant : module.constants) {
      Region& region = regions_.emplace_back(storages_.emplace_back(constant.data), Memory::global);
      declare(constants_.emplace_back(buffer_of(constant)))->rows = {start_of(region)};
    }
    for (const Function& function : module.functions) prepare(function);
  }

  Statistics run_entry(std::vector<Storage>& arguments) {
    Routine& entry = *routine_;
    const std::string& name = entry.function->name;
    if (arguments.size() != entry.parameters.size()) {
      fail("function {} takes {} argument(s), not {}", name, entry.parameters.size(), arguments.size());
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      auto* const* window = std::get_if<Window*>(&entry.parameters[i]);
      if (window == nullptr || (*window)->buffer->row_table) {
        fail("function {} is the entry, so {} must be a plain buffer", name, name_of(entry.function->parameters[i]));
      }
      (*window)->rows = {start_of(regions_.emplace_back(arguments[i], Memory::global))};
    }
    try {
      run(entry);
    } catch (const Stop& stop) {
      return statistics(stop.status);
    }
    return statistics(0);
  }

 private:
  Statistics statistics(int status) const {
    Statistics result{.peak_allocated = peak_allocated_, .status = status};
    for (const auto& [name, routine] : routines_) {
      if (routine.calls > 0) result.calls[name] = routine.calls;
      if (routine.stored > 0) result.stored[name] = routine.stored;
    }
    return result;
  }

  Value* declare(const std::string& name, Type type) {
    Value* lanes = variables_.emplace_back(type.lanes).data();
    environment_.variables[name] = lanes;
    return lanes;
  }

  Window* declare(const Buffer& buffer) {
    Window& window = windows_.emplace_back(Window{&buffer});
    for (const Expr& extent : buffer.shape) window.shape.push_back(as_integer(extent).value_or(0));
    environment_.buffers[buffer.name] = &window;
    return &window;
  }

  Evaluator* prepare(const Expr& e) { return &evaluators_.emplace_back(e, environment_); }

  std::vector<Evaluator*> prepare(const Index& index) {
    std::vector<Evaluator*> evaluators;
    for (const Expr& e : index) evaluators.push_back(prepare(e));
    return evaluators;
  }

  Locator prepare(const Place& place) {
    Locator plain = [window = environment_.buffers.at(place.buffer), index = prepare(place.index)] {
      return pointer_into(*window, index->integer());
    };
    if (!place.guard) return plain;
    return
        [plain, condition = prepare(place.guard->condition), other = environment_.buffers.at(place.guard->otherwise)] {
          return condition->integer() != 0 ? plain() : pointer_into(*other, 0);
        };
  }

  Step prepare(const For& loop) {
    if (loop.kind == Loop::threads) return prepare_threads(loop);
    Evaluator* begin = prepare(loop.begin);
    Evaluator* end = prepare(loop.end);
    Value* variable = declare(loop.variable, Scalar::i32);
    const bool independent = loop.kind == Loop::parallel || loop.kind == Loop::vector || loop.kind == Loop::grid;
    return [=, this, &loop, body = prepare(loop.body)] {
      const int64_t first = begin->integer();
      const int64_t stop = end->integer();
      if (independent) environment_.loops.push_back({open_contests_++, ++contests_, first, &loop});
      try {
        for (variable->integer = first; variable->integer < stop; ++variable->integer) {
          if (independent) environment_.loops.back().party = variable->integer;
          body();
        }
      } catch (const Break&) {
        return;
      }
      if (!independent) return;
      environment_.loops.pop_back();
      --open_contests_;
    };
  }

  Step prepare(const If& branch) {
    Evaluator* condition = prepare(branch.condition);
    return [condition, then = prepare(branch.then), otherwise = prepare(branch.otherwise)] {
      condition->integer() != 0 ? then() : otherwise();
    };
  }

  Step prepare(const Let& let) {
    const Type type = let.value.type();
    Evaluator* value = prepare(let.value);
    return [=, variable = declare(let.name, type)] { std::copy_n(value->run(), type.lanes, variable); };
  }

  Step prepare(const View& view) {
    const Locator start = prepare(view.place);
    return [start, window = declare(view.buffer)] { window->rows = {start()}; };
  }

  Step prepare(const Allocate& allocate) {
    const std::vector<Evaluator*> extents = prepare(allocate.buffer.shape);
    Window* window = declare(allocate.buffer);
    return [=, this, body = prepare(allocate.body)] {
      std::ranges::transform(extents, window->shape.begin(), &Evaluator::integer);
      run_allocated(*window, body);
    };
  }

  void run_allocated(Window& window, const Step& body) {
    const Bytes size = checked_multiply(element_count(window.shape), size_of(window.buffer->type));
    if (size > kLargestAllocation) fail("{} is too large to allocate", size_text(size));
    Storage storage(size);
    Region region(storage, window.buffer->memory);
    window.rows = {start_of(region)};
    const Bytes counted = region.memory == Memory::global ? size : 0;
    allocated_ += counted;
    peak_allocated_ = std::max(peak_allocated_, allocated_);
    region.memory == Memory::workgroup ? intrinsics_.with_shared(region, window.buffer->name, body) : body();
    allocated_ -= counted;
  }

  Step prepare(const Store& store) {
    return [this, routine = routine_, window = environment_.buffers.at(store.buffer), index = prepare(store.index),
            value = prepare(store.value), lanes = static_cast<size_t>(store.value.type().lanes),
            at = std::vector<Value>(store.index.size())]() mutable {
      const Value* result = value->run();
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = *index[axis]->run();
      write(*window, at, environment_.loops, {result, lanes});
      if (window->rows[0].region->memory == Memory::global) routine->stored += static_cast<int64_t>(lanes);
    };
  }

  Step prepare_passing(const Argument& argument, Value* parameter) {
    return [parameter, value = prepare(std::get<Expr>(argument))] { *parameter = *value->run(); };
  }

  Step prepare_passing(const Argument& argument, Window* parameter) {
    const auto* place = std::get_if<Place>(&argument);
    std::vector<Locator> rows;
    for (const Place& row : place != nullptr ? std::vector{*place} : std::get<std::vector<Place>>(argument)) {
      rows.push_back(prepare(row));
    }
    return [parameter, rows] {
      parameter->rows.clear();
      for (const Locator& row : rows) parameter->rows.push_back(row());
    };
  }

  // Its parameters hold the arguments.
  void run_external(Routine& callee) {
    if (!callee.function->symbol.empty()) fail("{} is a C function, which cannot run here", callee.function->symbol);
    const auto supplied = externals_.find(callee.function->name);
    if (supplied == externals_.end()) fail("nothing was supplied for the external function {}", callee.function->name);
    ++callee.calls;
    std::vector<Value> scalars;
    const Window* buffer = nullptr;
    for (const auto& parameter : callee.parameters) {
      if (auto* const* scalar = std::get_if<Value*>(&parameter)) scalars.push_back(**scalar);
      if (auto* const* window = std::get_if<Window*>(&parameter)) buffer = *window;
    }
    const Reply reply = supplied->second(scalars);
    if (reply.status != 0) throw Stop{reply.status};
    for (Value index{}; buffer != nullptr && index.integer < std::ssize(reply.bytes); ++index.integer) {
      const Value byte = load_value(Scalar::u8, &reply.bytes[index.integer]);
      write(*buffer, {&index, 1}, environment_.loops, {&byte, 1});
    }
  }

  Step prepare(const Call& call) {
    Routine* callee = &routines_.at(call.function);
    std::vector<Step> passings;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const auto pass = [&](auto* parameter) { return prepare_passing(call.arguments[i], parameter); };
      passings.push_back(std::visit(pass, callee->parameters[i]));
    }
    return [this, callee, passings] {
      for (const Step& pass : passings) pass();
      if (callee->function->external) return run_external(*callee);
      if (callee->function->task) return run(*callee);  // Its arguments may overlap.
      claim_arguments(*callee, {.level = open_contests_++, .contest = ++contests_, .callee = callee->function});
      run(*callee);
      --open_contests_;
    };
  }

  static Step prepare(const Comment& /*comment*/) {
    return [] {};
  }

  static Step prepare(const Break& stop) {
    return [stop] { throw Break(stop); };
  }

  static Step prepare(const Refuse& refuse) {
    return [&refuse] { fail("the run refuses its sizes: {}", refuse.reason); };
  }

  // One workgroup's statements already follow one another.
  static Step prepare(const Barrier& /*barrier*/) {
    return [] {};
  }

  static Step prepare(const Shuffle& /*shuffle*/) { throw std::logic_error("a shuffle is among threads"); }

  Step prepare(const Intrinsic& intrinsic) {
    return intrinsics_.prepare(intrinsic, [](const Step& step) { step(); });
  }

  Step prepare_threads(const For& loop) {
    Threads& threads =
        threads_.emplace_back(loop.end.value().integer, declare(loop.variable, Scalar::i32), environment_);
    return [this, &loop, body = prepare_together(loop.body, threads)] {
      environment_.loops.push_back({open_contests_++, ++contests_, 0, &loop});
      body();
      environment_.loops.pop_back();
      --open_contests_;
    };
  }

  // Of a statement that synchronises, for all threads at once.
  Step prepare_together(const Stmt& stmt, Threads& threads) {
    if (std::holds_alternative<Barrier>(stmt)) return [this] { environment_.loops.back().contest = ++contests_; };
    if (const auto* shuffle = std::get_if<Shuffle>(&stmt)) {
      return [&threads, shuffle, buffer = environment_.buffers.at(shuffle->buffer)] {
        threads.shuffle(*shuffle, *buffer);
      };
    }
    if (const auto* allocate = std::get_if<Allocate>(&stmt)) {
      Window* buffer = declare(allocate->buffer);
      threads.own(stmt);
      return
          [&threads, buffer, body = prepare_together(allocate->body, threads)] { threads.with_storage(*buffer, body); };
    }
    return [&threads, team = threads_meeting(stmt), step = prepare_for_team(stmt, threads)] {
      threads.in_teams(team, step);
    };
  }

  // The threads that meet in it must all go the same way.
  Step prepare_for_team(const Stmt& stmt, Threads& threads) {
    const Threads::Context context = threads.context_of(stmt);
    if (const auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
      return intrinsics_.prepare(*intrinsic, [&threads, context](const Step& step) { threads.each(context, step); });
    }
    if (const auto* branch = std::get_if<If>(&stmt)) {
      Evaluator* condition = prepare(branch->condition);
      return [&threads, context, condition, then = prepare_together(branch->then, threads),
              otherwise = prepare_together(branch->otherwise, threads)] {
        threads.agreed(context, *condition) != 0 ? then() : otherwise();
      };
    }
    const auto& loop = std::get<For>(stmt);
    const std::vector<Evaluator*> bounds = prepare(Index{loop.begin, loop.end});
    Value* variable = declare(loop.variable, Scalar::i32);
    return [&threads, context, bounds, variable, body = prepare_together(loop.body, threads)] {
      const int64_t stop = threads.agreed(context, *bounds[1]);
      for (variable->integer = threads.agreed(context, *bounds[0]); variable->integer < stop; ++variable->integer)
        body();
    };
  }

  Step prepare_together(const Block& block, Threads& threads) {
    std::vector<Step> steps;
    for (auto next = block.begin(); next != block.end();) {
      const auto meeting = std::find_if(next, block.end(), synchronises);
      const std::span stretch(next, meeting);
      const Step alone = prepare(stretch);
      for (; next != meeting; ++next) {
        if (meeting != block.end() && !std::holds_alternative<Allocate>(*next)) threads.own(*next);
      }
      if (!stretch.empty()) {
        steps.emplace_back([&threads, alone, context = threads.context_of(stretch)] { threads.each(context, alone); });
      }
      if (meeting == block.end()) break;
      steps.emplace_back([routine = routine_, stmt = &*next, together = prepare_together(*next, threads)] {
        routine->current = stmt;
        together();
      });
      ++next;
    }
    return [steps = std::move(steps)] {
      for (const Step& step : steps) step();
    };
  }

  Step prepare(std::span<const Stmt> block) {
    std::vector<Step> steps;
    for (const Stmt& stmt : block) {
      steps.push_back(std::visit([this](const auto& chosen) { return this->prepare(chosen); }, stmt));
    }
    return [block, routine = routine_, steps = std::move(steps)] {
      for (size_t i = 0; i < steps.size(); ++i) {
        routine->current = &block[i];
        steps[i]();
      }
    };
  }

  void prepare(const Function& function) {
    routine_ = &routines_[function.name];
    routine_->function = &function;
    for (const Parameter& parameter : function.parameters) {
      if (const auto* scalar = std::get_if<ScalarParameter>(&parameter)) {
        routine_->parameters.emplace_back(declare(scalar->name, scalar->type));
      } else {
        routine_->parameters.emplace_back(declare(std::get<Buffer>(parameter)));
      }
    }
    routine_->body = prepare(function.body);
  }

  // The steps point into these, so they are containers whose elements stay put.
  std::deque<Buffer> constants_;
  std::deque<Storage> storages_;
  std::deque<Region> regions_;
  std::deque<Window> windows_;
  std::deque<std::vector<Value>> variables_;
  std::deque<Evaluator> evaluators_;
  std::deque<Threads> threads_;
  std::map<std::string, Routine> routines_;

  const Externals& externals_;
  Environment environment_;
  Intrinsics intrinsics_{environment_};
  Routine* routine_ = nullptr;  // the one being prepared, and in the end the entry
  size_t open_contests_ = 0;
  int64_t contests_ = 0;
  Bytes allocated_ = 0;
  Bytes peak_allocated_ = 0;
};

}  // namespace
}  // namespace interpreter

Statistics interpret(const Module& module, std::vector<Storage>& arguments, const Externals& externals) {
  verify(module);
  return interpreter::Machine(module, externals).run_entry(arguments);
}

}  // namespace weir
