// Cascades, and where in the workspace each row lives.
#pragma once

#include "weir/plan/draft.h"
#include "weir/plan/tensor_banks.h"

namespace weir {

// How a tensor's rows are reached.
struct Home {
  enum class Kind {
    caller,     // in an array of the caller's
    state,      // in the caller's block of state
    streamed,   // nowhere: the caller's reader gives its rows
    whole,      // in one piece, although its rows are born and die one by one
    ring,       // row r is at r % ring_rows
    scattered,  // row r is at row_offsets[r], which is -1 for a recomputed row that is never needed
  };
  Kind kind = Kind::caller;
  size_t bank = 0;  // among the target's banks for tensors
  Bytes offset = 0;
  int64_t ring_rows = 0;
  std::vector<Bytes> row_offsets;
  int64_t peak_rows = 0;  // The most that it holds in the workspace at once.
  bool per_task = false;  // Of a ring: each task has one in its own area, and `offset` is that of task 0.
};

// Its cascades are those of `rolled`, peeled.
struct Plan : Draft {
  Draft rolled;
  std::map<TensorId, Home> homes;
  std::vector<Bytes> scratch_offsets;  // by cascade
  std::vector<size_t> scratch_banks;   // by cascade
  std::vector<Bytes> live_bytes;       // by cascade: the most at once
  std::map<TensorId, Home> sums;       // by the output of a stage that keeps sums

  // Each task has an area in the first bank for its scratch and rings. It serves nothing else for the whole run, since
  // bytes that changed hands would have to move from one core's cache to another's.
  Bytes task_areas = 0;  // the offset of the first
  Bytes task_bytes = 0;  // from one to the next

  Io io = Io::separate;
  Bytes workspace = 0;
  std::vector<Bytes> other_workspaces;  // in the target's banks for tensors after the first
  Bytes lower_bound = 0;                // The most bytes that are live at once.
  Bytes ram = 0;                        // all workspaces, with the caller's arrays and state
};

int64_t recomputed_macs(const Draft& draft);

// A draft's blocks and their lifetimes. Finding those is quick, and placing them is not.
class UnplacedPlan {
 public:
  // What a group's offset is for.
  struct Owner {
    enum class Kind { tensor, row, sums, scratch, task_areas };
    Kind kind = Kind::tensor;
    TensorId tensor;
    int64_t number = 0;  // of a row or, for scratch, a cascade
  };

  UnplacedPlan(const Draft& draft, const Target& target, Io io);

  double cycles() const { return plan_.cycles; }

  // No placement needs less.
  Bytes least_ram() const { return plan_.lower_bound + held_by_caller_; }

  // By how much it overflows the target's banks. Unless that is 0, it cannot be placed.
  Bytes shortfall() const { return banked_ ? banked_->shortfall : 0; }

  Plan placed() const;

  // The clock counts steps. The caller fills the inputs at 0, and takes the outputs after the last cascade.
  const std::vector<BlockGroup>& groups() const { return groups_; }
  const std::vector<Owner>& owners() const { return owners_; }  // by group
  const std::vector<Lifetime>& cascade_lives() const { return cascade_lives_; }

 private:
  void add(Owner owner, std::vector<MemoryBlock> blocks, Bytes unit);
  void add_tensor(const Tensor& tensor, const std::vector<Lifetime>& lives);
  void add_task_areas(const Graph& graph);
  std::vector<BankItem> items(const Graph& graph) const;
  void share_among_banks(const Graph& graph, const Target& target);

  Plan plan_;
  Bytes alignment_;
  bool for_gpu_;
  Bytes held_by_caller_ = 0;
  std::vector<BlockGroup> groups_;
  std::vector<Owner> owners_;
  std::vector<Lifetime> cascade_lives_;
  std::optional<BankPlacement> banked_;  // Banks are filled at once, since the cycles depend on what fits where.
};

// Throws the Error for a model whose layouts all overflow the target's banks, the nearest by `shortfall`.
[[noreturn]] void fail_banks(Bytes shortfall, const Target& target);

}  // namespace weir
