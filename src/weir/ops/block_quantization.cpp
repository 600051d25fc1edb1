#include "weir/ops/block_quantization.h"

#include "weir/ops/checks.h"
#include "weir/ops/linear_quantization.h"
#include "weir/ops/lines.h"
#include "weir/support/error.h"

namespace weir::ops {

Tensor bit_fields(Builder& b, const Tensor& bytes, const BitFields& form) {
  require_type(bytes, Scalar::u8, "packed values");
  const int64_t bits = form.bits;
  if (bits != 2 && bits != 4 && bits != 8) fail("values of {} bits are not supported", bits);
  const int64_t per_byte = 8 / bits;
  const int64_t room = element_count(bytes.extents.fixed()) * per_byte;
  const int64_t count = element_count(form.counts);
  Shape stored = form.counts;
  if (form.padded_rows && count > 0) stored.back() = room / (count / form.counts.back());
  if (room < count || (form.padded_rows && (element_count(stored) != room || stored.back() % per_byte != 0)))
    fail("{} bytes cannot hold values of {} bits in the shape {}", room / per_byte, bits, shape_text(form.counts));
  require_index(room, 0, "the number of packed values");

  const auto field_at = [&](const Index& i) {
    const Expr position = flatten(i, stored);
    const Expr byte = cast(Scalar::i32, bytes(bytes.extents.unflatten(position / per_byte)));
    const int64_t lowest = form.is_signed ? -(1 << (bits - 1)) : 0;
    const Expr field = (apply(Op::shift_right, byte, position % per_byte * bits) - lowest) & ((1 << bits) - 1);
    return cast(form.is_signed ? Scalar::i8 : Scalar::u8, field + lowest);
  };
  return form.expands ? b.map(form.counts, field_at) : b.unfolded_map(form.counts, field_at);
}

Tensor through_blocks(Builder& b, const Tensor& x, int64_t block) {
  require_type(x, Scalar::f32, "the input");
  require_rank_at_least(x, 1, "the input");
  const size_t last = x.rank() - 1;
  ensure(x.extents[last] % block == 0, "the blocks are whole");
  // Magnitudes are in the order of their bits, with NaNs at the top.
  const Tensor scales = b.reduce(
      with_extent(x.extents, last, x.extents[last] / block), Op::max, {block},
      [&](Index i, const Index& r) {
        i[last] = i[last] * block + r[0];
        return convert(Op::bitcast, Scalar::i32, x(i)) & INT32_MAX;
      },
      [](const Index&, const Expr& total) { return convert(Op::bitcast, Scalar::f32, total) / 127; });
  const Tensor steps = b.map(x.extents, [&](const Index& i) {
    Index own = i;
    own[last] = i[last] / block;
    return saturate(Scalar::i8, cast(Scalar::i32, apply(Op::round, {x(i) / scales(own)})));
  });
  return dequantize_linear(b, steps, {scales, std::nullopt, {-1, block}});
}

}  // namespace weir::ops
