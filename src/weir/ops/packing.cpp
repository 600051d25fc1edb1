#include "weir/ops/packing.h"

#include <bit>

#include "weir/ops/checks.h"
#include "weir/ops/lines.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

struct Digits {
  Tensor values;  // of each place
  int64_t bits = 0;
};

Digits digits_of(Builder& b, const Codes& form) {
  if (form.radix < 2 || form.radix > 256 || form.group < 1) {
    fail("there are no codes of radix {} in groups of {}", form.radix, form.group);
  }
  std::vector<int64_t> values;
  int64_t next = 1;
  for (; std::ssize(values) < form.group; next = checked_multiply(next, form.radix)) values.push_back(next);
  return {b.constant(Array::of_integers(Scalar::i64, {form.group}, values)),
          static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(next - 1)))};
}

// As an i64, and 0 beyond the axis's end.
Expr element_or_zero(const Tensor& x, Index i, size_t axis, const Expr& position) {
  i[axis] = position;
  return cast(Scalar::i64, select(less(position, x.extents[axis]), x(i), 0));
}

// Cuts the bits of numbers that have `from` each into `count` numbers that have `to`.
Tensor recut(Builder& b, const Tensor& x, size_t axis, int64_t from, int64_t to, int64_t count, Scalar type) {
  require_index(checked_multiply(count, to), 0, "the number of bits");
  const auto bit = [&](const Index& i, const Index& r) {
    const Expr position = i[axis] * to + r[0];
    const Expr source = element_or_zero(x, i, axis, position / from);
    return apply(Op::shift_left, apply(Op::shift_right, source, cast(Scalar::i64, position % from)) & 1,
                 cast(Scalar::i64, r[0]));
  };
  return b.reduce(with_extent(x.extents, axis, count), Op::add, {to}, bit,
                  [&](const Index&, const Expr& total) { return cast(type, total); });
}

}  // namespace

Tensor pack_codes(Builder& b, const Tensor& codes, const Codes& form, Scalar word) {
  require_type(codes, Scalar::u8, "the codes");
  if (word != Scalar::u8 && word != Scalar::u32) fail("words must be uint8 or uint32, not {}", numpy_name(word));
  const Digits digits = digits_of(b, form);
  const int64_t groups = ceil_div(codes.extents[form.axis], form.group);
  const Tensor numbers = b.reduce(
      with_extent(codes.extents, form.axis, groups), Op::add, {form.group}, [&](const Index& i, const Index& r) {
        return element_or_zero(codes, i, form.axis, i[form.axis] * form.group + r[0]) * digits.values(r);
      });
  const int64_t word_bits = size_of(word) * 8;
  return recut(b, numbers, form.axis, digits.bits, word_bits, ceil_div(groups * digits.bits, word_bits), word);
}

Tensor unpack_codes(Builder& b, const Tensor& words, const Codes& form, int64_t count) {
  if (words.type != Scalar::u8) require_type(words, Scalar::u32, "the words");
  require_index(count, 0, "the count");
  const Digits digits = digits_of(b, form);
  const int64_t groups = ceil_div(count, form.group);
  const int64_t word_bits = size_of(words.type) * 8;
  require_shape(words, with_extent(words.extents, form.axis, ceil_div(groups * digits.bits, word_bits)), "the words");
  const Tensor numbers = recut(b, words, form.axis, word_bits, digits.bits, groups, Scalar::i64);
  return b.map(with_extent(words.extents, form.axis, count), [&](Index i) {
    const Expr place = digits.values({i[form.axis] % form.group});
    i[form.axis] = i[form.axis] / form.group;
    return cast(Scalar::u8, numbers(i) / place % form.radix);
  });
}

}  // namespace weir::ops
