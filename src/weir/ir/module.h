// Statements, functions and modules. They are plain values: a pass takes a module and returns another.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "weir/ir/axis.h"
#include "weir/support/array.h"

namespace weir {

enum class Memory : uint8_t {
  global,     // The workspace and the caller's arrays.
  registers,  // Private to one call or thread, and no part of the workspace. Written `in private`.
  workgroup,  // Shared by the threads of one workgroup.
};

// Typed elements in a row-major shape. A load or store gives one index for each axis.
struct Buffer {
  std::string name;
  Type type;    // Only a private buffer has vectors as its elements.
  Index shape;  // Constants, except in an allocation.
  bool read_only = false;
  bool row_table = false;  // A parameter of two axes whose rows each lie anywhere: the caller gives a place for each.
  Memory memory = Memory::global;
  bool tensor = false;  // A parameter or view that comes with a DLTensor, which is what a packed function is given.

  bool operator==(const Buffer&) const = default;
};

// A position in a buffer of one axis: `buffer[index]`, or `condition ? buffer[index] : otherwise[0]`. What starts
// there may have another element type than the buffer; it must fit, and be aligned to its own element size.
struct Place {
  std::string buffer;
  Expr index;

  struct Guard {
    Expr condition;
    std::string otherwise;

    bool operator==(const Guard&) const = default;
  };
  std::optional<Guard> guard;

  bool operator==(const Place&) const = default;
};

struct Stmt;
using Block = std::vector<Stmt>;

enum class Loop : uint8_t {
  serial,
  parallel,  // Its steps are independent.
  unrolled,  // Constant bounds. The `unroll` pass copies its body.
  vector,    // Independent steps. The `vectorize` pass runs them in lanes.
  reduce,    // Each step combines a term into a sum, minimum or maximum, and they may do so in any order.
  grid,      // Outermost in a kernel, from 0 to a constant. Each step is a workgroup, and they are independent.
  threads,   // The rest of a kernel, from 0 to a constant. The steps run at once, and meet at barriers and shuffles.
};

// From `begin` up to but not including `end`, which are evaluated once.
struct For {
  std::string variable;
  Expr begin;
  Expr end;
  Block body;
  Loop kind = Loop::serial;
  int64_t stages = 1;  // On a GPU, a serial loop may start its copies `stages - 1` steps ahead. It means the same.

  bool operator==(const For&) const = default;
};

struct If {
  Expr condition;
  Block then;
  Block otherwise;

  bool operator==(const If&) const = default;
};

// Names a value until the end of its block.
struct Let {
  std::string name;
  Expr value;

  bool operator==(const Let&) const = default;
};

// Names part of another buffer until the end of its block.
struct View {
  Buffer buffer;
  Place place;

  bool operator==(const View&) const = default;
};

// Its contents start undefined.
struct Allocate {
  Buffer buffer;
  Block body;

  bool operator==(const Allocate&) const = default;
};

// A value with more lanes than the buffer's type goes to neighbouring elements.
struct Store {
  std::string buffer;
  Index index;
  Expr value;

  bool operator==(const Store&) const = default;
};

// For a scalar parameter, an Expr; for a buffer, a Place; for a row table, a Place for each row. The place of a whole
// buffer of any rank is its name with the index 0. What a call writes overlaps none of its other arguments.
using Argument = std::variant<Expr, Place, std::vector<Place>>;

// A call of a kernel is a launch, and a call of a task is a fork.
struct Call {
  std::string function;
  std::vector<Argument> arguments;

  bool operator==(const Call&) const = default;
};

// One line for the reader of the generated code. It may hold any bytes; printers escape them.
struct Comment {
  std::string text;

  bool operator==(const Comment&) const = default;
};

// Ends the innermost loop, which is serial. Only the entry has it.
struct Break {
  bool operator==(const Break&) const = default;
};

// Ends the run with the status for a wrong size. Only the entry has it, outside its parallel loops.
struct Refuse {
  std::string reason;
  bool operator==(const Refuse&) const = default;
};

// Every thread of the workgroup arrives before any goes on, and then sees what the others wrote.
struct Barrier {
  bool operator==(const Barrier&) const = default;
};

// Every thread combines each element of its private buffer with that of thread `t xor distance`, in its own warp.
struct Shuffle {
  Op combine = Op::add;  // add, min or max
  std::string buffer;
  int64_t distance = 1;  // a power of two

  bool operator==(const Shuffle&) const = default;
};

// As many neighbours along a buffer's last axis as the type has lanes.
struct Slice {
  std::string buffer;
  Index index;
  Type type;

  bool operator==(const Slice&) const = default;
};

enum class Primitive : uint8_t;

// One of a GPU's own instructions. intrinsics.h lists them.
struct Intrinsic {
  Primitive primitive;
  std::vector<Slice> slices;
  std::vector<Expr> values;

  bool operator==(const Intrinsic&) const = default;
};

struct Stmt
    : std::variant<For, If, Let, View, Allocate, Store, Call, Comment, Break, Refuse, Barrier, Shuffle, Intrinsic> {
  using variant::variant;
};

struct ScalarParameter {
  std::string name;
  Scalar type = Scalar::i32;

  bool operator==(const ScalarParameter&) const = default;
};

using Parameter = std::variant<Buffer, ScalarParameter>;

struct Function {
  std::string name;
  std::vector<Parameter> parameters;
  Block body;
  std::optional<Bytes> workspace;  // Set by the `workspace` pass.

  // Whoever runs the module supplies it, so it has no body. Unless it is packed, only the entry calls it. It returns a
  // status, and any but 0 ends the run with that status.
  bool external = false;

  // An external function with this C symbol is packed: it is linked in, and called with a DLPack tensor for each of its
  // buffers, in the TVM-FFI convention.
  std::string symbol;

  // It runs on a GPU. Until it has a `for threads`, its body is what one workgroup does, one statement after another.
  bool kernel = false;

  // Its body is one parallel loop from 0 to a constant, whose steps a CPU's threads share. Only the entry calls it.
  // Unlike those of other functions, its arguments may overlap.
  bool task = false;

  bool operator==(const Function&) const = default;
};

// A read-only buffer that every function sees.
struct Constant {
  std::string name;
  Array data;
};

// A function calls only those before it, so there is no recursion, and the last one is the entry. No name hides
// another that is in scope.
struct Module {
  std::vector<Constant> constants;
  std::vector<Function> functions;
};

// The u8 parameter of this name holds a function's workspace.
inline const std::string kWorkspace = "workspace";

// The external functions that generated code can be given: reader(input, offset, size, destination) and hook().
inline const std::string kReader = "reader";
inline const std::string kHook = "hook";

Buffer buffer_of(const Constant& constant);

// The size of a buffer whose shape is constant.
Bytes bytes_of(const Buffer& buffer);

const std::string& name_of(const Parameter& parameter);
const Function* find_function(const Module& module, const std::string& name);

// The names of those that can end the run with a status: the external functions, all that call one of these, and
// an entry that can refuse.
std::set<std::string> functions_with_status(const Module& module);

// The parameter that holds the function's workspace, if it has one.
const Buffer* workspace_of(const Function& function);

void append(Block& block, Block more);

// A loop for each axis around the body, the first outermost.
Block loops_over(const std::vector<Axis>& axes, Block body, Loop kind = Loop::serial);

// The body itself if the condition is `true`.
Block guarded(const Expr& condition, Block body);

// Of a buffer whose shape is constant.
Shape shape_of(const Buffer& buffer);

// Calls `see` on each block directly inside the statement.
void for_each_block(Stmt& stmt, const std::function<void(Block&)>& see);
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& see);

// Calls `see` on each expression that the statement itself holds, leaving out those in its blocks.
void for_each_expr(Stmt& stmt, const std::function<void(Expr&)>& see);
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& see);

// Calls `see` on each place that the statement views or passes on.
void for_each_place(Stmt& stmt, const std::function<void(Place&)>& see);

// Calls `see` on each name of a variable or buffer that the statement itself reads, writes or passes on.
void for_each_use(const Stmt& stmt, const std::function<void(const std::string&)>& see);

// Of variables and buffers, anywhere in the block.
std::set<std::string> names_used_in(const Block& block);

// Replaces variables in every expression of the block. Nothing in it may declare them again.
void substitute(Block& block, const Bindings& bindings);

// Calls `change` on each load, store and slice in the block, with its buffer's name and its index. Both may be changed.
void change_accesses(Block& block, const std::function<void(std::string&, Index&)>& change);

// Calls `see` on every statement, outer ones first.
void walk(Block& block, const std::function<void(Stmt&)>& see);
void walk(const Block& block, const std::function<void(const Stmt&)>& see);

}  // namespace weir
