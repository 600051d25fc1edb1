#include "weir/lower/fetch.h"

#include <algorithm>

#include "weir/ir/linear.h"
#include "weir/lower/copies.h"
#include "weir/plan/compression.h"
#include "weir/support/error.h"

namespace weir {
namespace {

int64_t pieces_of(const Nest& nest, const Fetch& fetch) {
  return element_count(shape_of(weight_sets(nest))) * fetch.stripes;
}

// Codes fill each byte from its lowest bit up.
Expr code_in_group(int64_t position, int bits) {
  const int64_t first_bit = position * bits;
  std::optional<Expr> gathered;
  for (int64_t byte = first_bit / 8; byte * 8 < first_bit + bits; ++byte) {
    const Expr value = variable("byte" + std::to_string(byte));
    const int64_t shift = byte * 8 - first_bit;
    const Expr shifted =
        shift == 0 ? value : apply(shift < 0 ? Op::shift_right : Op::shift_left, value, std::abs(shift));
    gathered = gathered ? *gathered | shifted : shifted;
  }
  const bool ends_byte = (first_bit + bits) % 8 == 0;
  return ends_byte ? gathered.value_or(0) : gathered.value_or(0) & ((1 << bits) - 1);
}

Function expander(Scalar type, int bits) {
  const Expr group = variable("group");
  Block body;
  for (int byte = 0; byte < bits; ++byte) {
    body.emplace_back(
        Let{"byte" + std::to_string(byte), cast(Scalar::i32, load(Scalar::u8, "codes", {group * bits + byte}))});
  }
  for (int64_t i = 0; i < kCodesInGroup; ++i) {
    body.emplace_back(Store{"out", {group * kCodesInGroup + i}, load(type, "palette", {code_in_group(i, bits)})});
  }
  return {.parameters = {Buffer{"codes", Scalar::u8, {kAnyLength}, true}, Buffer{"palette", type, {kAnyLength}, true},
                         Buffer{"out", type, {kAnyLength}}, ScalarParameter{"groups"}},
          .body = {For{group.name(), 0, variable("groups"), std::move(body)}}};
}

// Each piece starts a new group.
Array packed_codes(const Palette& palette, int64_t pieces) {
  const int64_t length = std::ssize(palette.codes) / pieces;
  const int64_t padded = round_up(length, kCodesInGroup);
  std::vector<std::byte> bytes(pieces * padded * palette.bits / 8);
  for (int64_t i = 0; i < std::ssize(palette.codes); ++i) {
    const int64_t first_bit = (i / length * padded + i % length) * palette.bits;
    int64_t code = int64_t{palette.codes[i]} << first_bit % 8;
    for (int64_t byte = first_bit / 8; code != 0; ++byte, code >>= 8)
      bytes[byte] |= static_cast<std::byte>(code & 0xFF);
  }
  const int64_t size = std::ssize(bytes);
  return {Scalar::u8, {size}, std::move(bytes)};
}

// A kernel may load several narrow weights as one word, but it is single weights that have few distinct values.
Array as_single_weights(const Array& packed, const Expr& weight) {
  const bool in_words = packed.type() == Scalar::i32 && Interval{INT8_MIN, INT8_MAX}.contains(bounds(weight, {}));
  if (!in_words) return packed;
  return {Scalar::i8, {std::ssize(packed.bytes())}, {packed.bytes().begin(), packed.bytes().end()}};
}

}  // namespace

Function for_one_stripe(const Kernel& kernel, const Nest& nest, const Fetch& fetch) {
  Function function = kernel.function;
  if (fetch.stripes > 1) {
    const auto* loop = std::get_if<For>(&kernel.function.body.back());
    ensure(loop != nullptr && loop->variable == kWeightStripe, "a kernel's outermost loop is over its weight stripes");
    function.body.pop_back();
    append(function.body, loop->body);
    function.parameters.emplace_back(ScalarParameter{kWeightStripe});
  }
  for (const Constant& constant : std::span(kernel.constants).first(kernel.packed)) {
    const auto in_stripe = [&](const Expr& e) {
      return e.op() == Op::load && e.name() == constant.name
                 ? substitute(e, {{kStep, 0}, {kStripe, 0}, {kWeightStripe, 0}})
                 : e;
    };
    walk(function.body, [&](Stmt& stmt) { for_each_expr(stmt, [&](Expr& e) { e = transform(e, in_stripe); }); });
    const auto parameter =
        std::ranges::find_if(function.parameters, [&](const Parameter& it) { return name_of(it) == constant.name; });
    std::get<Buffer>(*parameter).shape = {constant.data.size() / pieces_of(nest, fetch)};
  }
  return function;
}

Fetcher::Fetcher(const Nest& nest, const Fetch& fetch, const Index& set, Place scratch, Bytes alignment,
                 Library& library)
    : fetch_(fetch),
      weight_(weight_of(nest).value_or(0)),
      pieces_(pieces_of(nest, fetch)),
      piece_(flatten(set, shape_of(weight_sets(nest))) * fetch.stripes + variable(kWeightStripe)),
      scratch_(std::move(scratch)),
      alignment_(alignment),
      library_(library) {}

Place Fetcher::add(const std::string& name, const Array& constant, size_t bank) {
  const Array packed = as_single_weights(constant, weight_);
  const Scalar type = packed.type();
  const int64_t length = packed.size() / pieces_;
  const int64_t groups = ceil_div(length, kCodesInGroup);
  Place buffer{scratch_.buffer, scratch_.index + fetch_.offset + used_};
  used_ += round_up(groups * kCodesInGroup * size_of(type), alignment_);
  ensure(used_ <= fetch_.bytes, "a stripe of weights fits the buffer that was planned for it");

  if (const std::optional<Palette> palette = fetch_.code_bits > 0 ? palette_of(packed, SIZE_MAX) : std::nullopt) {
    const Place codes{library_.add(name, packed_codes(*palette, pieces_), bank), piece_ * (groups * palette->bits)};
    const Place values{library_.add(name + "_palette", palette->values, bank)};
    const std::string function = library_.add("expand_weights", expander(type, palette->bits));
    calls_.emplace_back(Call{function, {codes, values, buffer, Expr(groups)}});
  } else {
    const Place stored{library_.add(name, packed, bank), piece_ * length};
    append(calls_, copy_elements(type, length, stored, buffer, library_));
  }
  return buffer;
}

Stmt Fetcher::loop_around(Call call) && {
  if (fetch_.stripes > 1) call.arguments.emplace_back(variable(kWeightStripe));
  calls_.emplace_back(std::move(call));
  return For{kWeightStripe, 0, fetch_.stripes, std::move(calls_)};
}

}  // namespace weir
