#include "weir/schedule/trace.h"

#include <algorithm>
#include <numeric>

namespace weir {
namespace {

// A slot's way into the trace.
struct Access {
  std::vector<Lifetime>* rows = nullptr;
  int64_t grain = 1;
  int64_t window = 0;  // of the reader, if the tensor is recomputed
  int64_t whole_until = kNever;

  template <typename See>
  void for_each(int64_t reader_row, Interval touched, See see) const {
    for (int64_t row = touched.min / grain; !touched.empty() && row <= touched.max / grain; ++row)
      see((*rows)[window == 0 ? row : recomputed_row(reader_row, row, window)]);
  }
};

void record(const Stage& stage, const Step& step, std::vector<Access>& reads, const Access& write) {
  const int64_t time = step.during.max;
  const int64_t grain = grain_of(stage.steps);
  for (size_t i = 0; i < reads.size(); ++i) {
    if (!stage.sources[i].first) {
      reads[i].whole_until = time;
      continue;
    }
    for (int64_t y = step.rows.min; y <= step.rows.max; y += grain) {
      const Interval need = stage.sources[i].needs.over({y, std::min(y + grain - 1, step.rows.max)});
      reads[i].for_each(y, need, [&](Lifetime& life) { life.last = time; });
    }
  }
  if (writes_rows(stage)) {
    write.for_each(step.reader_row, step.rows, [&](Lifetime& life) {
      life = {life.first == kNever ? step.during.min : life.first, time};
    });
  } else if (step.rows.max == stage.steps - 1) {
    std::ranges::fill(*write.rows, Lifetime{step.during.min, time});
  }
}

// Calls `see(slot, source)` for each source that is the tensor.
template <typename See>
void for_each_reader(const Cascade& cascade, TensorId tensor, See see) {
  for (size_t slot = 0; slot < cascade.slots.size(); ++slot) {
    for (const Source& source : cascade.slots[slot].stage->sources) {
      if (source.tensor == tensor) see(slot, source);
    }
  }
}

// Tasks are at any step of their bands at any time.
void last_throughout(Trace& trace) {
  for (auto& [tensor, lives] : trace.rows) {
    for (Lifetime& life : lives) {
      life = {life.first == kNever ? kNever : 0, life.last == kNever ? kNever : trace.duration - 1};
    }
  }
}

}  // namespace

size_t lifetime_count(const Tensor& tensor) { return ceil_div(rows_of(tensor).count, grain_of(rows_of(tensor).count)); }

int64_t rows_sharing(const Tensor& tensor, size_t lifetime) {
  const int64_t count = rows_of(tensor).count;
  return std::clamp<int64_t>(count - static_cast<int64_t>(lifetime) * grain_of(count), 1, grain_of(count));
}

Trace trace_of(const Graph& graph, const Cascade& cascade) {
  Trace trace;
  const auto access = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    return Access{&trace.rows.try_emplace(id, lifetime_count(tensor), Lifetime{kNever, kNever}).first->second,
                  grain_of(rows_of(tensor).count)};
  };
  std::vector<Access> writes;
  std::vector<std::vector<Access>> reads;
  for (const Slot& slot : cascade.slots) {
    writes.push_back(access(slot.stage->part.output));
    reads.emplace_back();
    for (const Source& source : slot.stage->sources) {
      Access& read = reads.back().emplace_back(access(source.tensor));
      const Slot* producer = recomputed_producer(cascade, source);
      if (producer == nullptr) continue;
      read.window = writes[producer - cascade.slots.data()].window = source.window;
      read.rows->assign(slot.stage->steps * source.window, {kNever, kNever});
    }
  }
  std::vector<Lifetime> running(cascade.slots.size());
  for (const Step& step : steps_of(cascade)) {
    if (step.rows.min == 0) running[step.slot].first = step.during.min;
    running[step.slot].last = step.during.max;
    record(*cascade.slots[step.slot].stage, step, reads[step.slot], writes[step.slot]);
    ++trace.duration;
  }
  for (size_t slot = 0; slot < running.size(); ++slot) {
    const Stage& stage = *cascade.slots[slot].stage;
    if (!stage.part.routine) continue;
    for (const TensorId result : outputs_of(stage.part)) {
      if (!writes_rows(stage) || result != stage.part.output) std::ranges::fill(*access(result).rows, running[slot]);
    }
  }
  for (const std::vector<Access>& of_slot : reads) {
    for (const Access& read : of_slot) {
      for (Lifetime& life : *read.rows) life.last = std::max(life.last, read.whole_until);
    }
  }
  if (!cascade.bands.empty()) last_throughout(trace);
  return trace;
}

int64_t rows_computed(const Cascade& cascade, size_t slot) {
  const Stage& stage = *cascade.slots[slot].stage;
  if (!cascade.slots[slot].recomputed) return stage.steps;
  int64_t rows = 0;
  for_each_reader(cascade, stage.part.output, [&](size_t reader, const Source& source) {
    for (int64_t y = 0; y < cascade.slots[reader].stage->steps; ++y) rows += source.needs[y].size();
  });
  return rows;
}

int64_t lead_over(const Cascade& cascade, size_t writer, TensorId tensor) {
  const Slot& ahead = cascade.slots[writer];
  int64_t most = 0;
  for_each_reader(cascade, tensor, [&](size_t reader, const Source& source) {
    const Slot& slot = cascade.slots[reader];
    if (slot.recomputed) {
      // It is pointwise, so it reads its rows when its own reader does.
      most = std::max(most, source.first ? lead_over(cascade, writer, slot.stage->part.output) : ahead.stage->steps);
      return;
    }
    const int64_t start = ahead.lag - slot.lag + (writer > reader ? 1 : 0);  // Within a tick, slots go in order.
    const auto see = [&](int64_t stripe, Interval rows) {
      const int64_t turns = floor_div(stripe * slot.period - start, ahead.period) + 1;
      const int64_t written = std::min(turns * cascade.height, ahead.stage->steps);
      most = std::max(most, written - rows.min);
    };
    const int64_t last = stripes_of(cascade, slot) - 1;
    if (!source.first) return see(last, {0, 0});
    // The writer changes its pace when it has finished.
    const int64_t finished = ceil_div(start + (stripes_of(cascade, ahead) - 1) * ahead.period, slot.period);
    const int64_t cycle = ahead.period / std::gcd(ahead.period, slot.period);
    source.needs.sample({0, std::min(finished - 1, last)}, cascade.height, cycle, see);
    source.needs.sample({finished, last}, cascade.height, 1, see);
  });
  return most;
}

int64_t ring_rows(const Graph& graph, const Cascade& cascade, TensorId output) {
  const int64_t count = rows_of(graph.tensors[output]).count;
  const size_t writer = producer_of(cascade, output).value_or(0);
  const Stage& stage = *cascade.slots[writer].stage;
  if (!writes_rows(stage) || stage.part.output != output || !cascade.bands.empty()) return count;
  return std::min(round_up(std::max<int64_t>(1, lead_over(cascade, writer, output)), cascade.height), count);
}

}  // namespace weir
