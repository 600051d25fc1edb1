#include "weir/backend/cpu/block_run.h"

#include <bit>

#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

// Whether the run's last axis steps through neighbouring operands of the dot, in the data and in a word.
bool suits_dot(const BlockTerm& term, const Axis& slot, const Dot& dot) {
  const int64_t width = 8 * size_of(dot.operand);
  return slot.extent == dot.depth && size_of(term.data.type()) == size_of(dot.operand) && !uses(term.word, slot.name) &&
         stride_in(term.shift, slot.name) == width && stride_in(term.data.args().back(), slot.name) == 1 &&
         term.data.args().size() == 1;
}

class BlockRun {
 public:
  BlockRun(BlockTerm term, const Tile& tile, const InCell& in_cell, Lets& named)
      : term_(std::move(term)),
        dot_(tile.dot),
        depth_(dot_ ? dot_->depth : 1),
        lanes_(tile.lanes),
        in_cell_(in_cell),
        named_(named) {}

  int depth() const { return depth_; }

  Expr no_products() const {
    return integer(dot_ && dot_->short_sums ? Type{Scalar::i16, 2 * lanes_} : Type{Scalar::i32, lanes_}, 0);
  }

  Expr with_products(const Expr& sum, size_t cell, const Bindings& step) const {
    const Expr codes = named_("w", codes_of(cell, step));
    const Expr data = named_("a", data_of(cell, step));
    return named_("run", dot_ ? apply(Op::dot, {sum, codes, data}) : sum + codes * data);
  }

  Expr scaled_into(const Expr& accumulator, Expr sum, size_t cell, int64_t count) const {
    if (sum.type().scalar == Scalar::i16)
      sum = apply(Op::dot, {integer({Scalar::i32, lanes_}, 0), sum, integer(sum.type(), 1)});
    const Expr zero_point = flips_sign() ? term_.zero_point - 128 : term_.zero_point;
    const Expr steps = multiply_add(cast(Scalar::f32, sum), named_("mean", in_cell_(term_.mean, cell)),
                                    named_("zero", in_cell_(zero_point * -static_cast<double>(count), cell)));
    return multiply_add(accumulator, steps, in_cell_(term_.scale, cell));
  }

 private:
  // A dot of two signed operands takes whole bytes less 128.
  bool flips_sign() const { return dot_ && dot_->operand == Scalar::i8 && term_.mask > INT8_MAX; }

  Expr multiply_add(const Expr& sum, const Expr& a, const Expr& b) const {
    return lanes_ > 1 ? apply(Op::fma, {a, b, sum}) : apply(Op::dot, {sum, a, b});
  }

  Expr in_each_slot(int64_t value) const {
    uint32_t word = 0;
    for (int slot = 0; slot < depth_; ++slot) word |= static_cast<uint32_t>(value) << (slot * 32 / depth_);
    return integer({Scalar::i32, lanes_}, std::bit_cast<int32_t>(word));
  }

  Expr codes_of(size_t cell, const Bindings& step) const {
    const Expr word = named_("word", in_cell_(substitute(term_.word, step), cell));
    Expr codes = simplify(apply(Op::shift_right, word, in_cell_(substitute(term_.shift, step), cell)));
    if (in_each_slot(term_.mask) != integer(codes.type(), -1)) codes = codes & in_each_slot(term_.mask);
    if (flips_sign()) codes = apply(Op::bit_xor, codes, in_each_slot(128));
    return dot_ && depth_ > 1 ? convert(Op::bitcast, {dot_->operand, lanes_ * depth_}, codes) : codes;
  }

  Expr data_of(size_t cell, const Bindings& step) const {
    if (depth_ == 1) return in_cell_(cast(Scalar::i32, substitute(term_.data, step)), cell);
    const Expr first = find_all(in_cell_(substitute(term_.data, step), cell), Op::load).front();
    const Expr operands = load({first.type().scalar, depth_}, first.name(), first.args());
    return lanes_ == 1 ? operands : convert(Op::broadcast, {first.type().scalar, lanes_ * depth_}, operands);
  }

  BlockTerm term_;
  std::optional<Dot> dot_;
  int depth_;
  int lanes_;
  const InCell& in_cell_;
  Lets& named_;
};

}  // namespace

std::optional<Tile> tile_for_blocks(const Nest& nest, const Reduction& reduction, const Target& target) {
  const std::optional<BlockTerm> term = as_block_term(reduction);
  if (!term || uses(term->data, nest.lane.name) || uses(term->shift, nest.lane.name) ||
      uses(term->code(), nest.pixel.name))
    return std::nullopt;
  const std::vector<Axis> run = run_of(*term, reduction.axes);
  if (run.empty() || std::ranges::any_of(reduction.axes, [&](const Axis& axis) { return nest.is_open(axis); }))
    return std::nullopt;
  const bool in_vectors =
      nest.lane.extent % target.lanes == 0 && fits_vectors(target, reduction.term) && fits_vectors(target, nest.value);
  const int lanes = in_vectors ? target.lanes : 1;
  Tile tile{.schedule = TileOrder::blocks, .lanes = lanes, .finish_lanes = lanes, .run = run};
  const std::optional<Dot> dot = dot_for_codes(target, std::bit_width(static_cast<uint64_t>(term->mask)));
  if (dot && dot->sum.lanes == lanes && (dot->depth == 1 || suits_dot(*term, run.back(), *dot))) tile.dot = dot;
  return tile;
}

std::vector<Expr> with_block_run(const Reduction& reduction, const Tile& tile, std::vector<Expr> accumulators,
                                 const InCell& in_cell, Lets& named) {
  const std::optional<BlockTerm> term = as_block_term(reduction);
  if (!term) throw std::logic_error("internal error: a tile for blocks has their term");
  const BlockRun run(*term, tile, in_cell, named);
  const Shape shape = shape_of(tile.run);
  std::vector<Expr> sums(accumulators.size(), run.no_products());
  for (int64_t first = 0; first < element_count(shape); first += run.depth()) {
    Bindings step;
    const Index index = unflatten(first, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) step[tile.run[axis].name] = simplify(index[axis]);
    for (size_t cell = 0; cell < sums.size(); ++cell) sums[cell] = run.with_products(sums[cell], cell, step);
  }
  for (size_t cell = 0; cell < sums.size(); ++cell)
    accumulators[cell] = run.scaled_into(accumulators[cell], sums[cell], cell, element_count(shape));
  return accumulators;
}

}  // namespace weir
