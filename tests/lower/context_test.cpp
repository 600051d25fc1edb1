#include "weir/lower/context.h"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "weir/ir/verify.h"

namespace weir {
namespace {

TEST(WeightsApart, EachSpanIsWithinReachOfAnIndex) {
  constexpr Bytes kEach = Bytes{900} << 20;
  void* untouched = mmap(nullptr, kEach, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(untouched, MAP_FAILED);
  const std::shared_ptr<void> owner(untouched, [](void* start) { munmap(start, kEach); });
  const Array zeros(Scalar::f32, {kEach / 4}, {static_cast<const std::byte*>(untouched), kEach}, owner);

  Module module{.functions = {{"kernel", {Buffer{"w", Scalar::f32, {8}, true}}}, {"run"}}};
  for (const std::string name : {"a", "b", "c", "d", "e"}) {
    module.constants.push_back({name, zeros});
    module.functions.back().body.emplace_back(Call{"kernel", {Place{name, 2}}});
  }
  const WeightsApart apart = with_weights_apart(module, 64, 29);
  verify(apart.module);
  EXPECT_EQ(apart.size, 64 + 5 * kEach);
  EXPECT_THAT(apart.starts, testing::ElementsAre(0, 64 + 2 * kEach, 64 + 4 * kEach));

  const Function& entry = apart.module.functions.back();
  for (int64_t k = 0; k < 5; ++k) {
    const auto& place = std::get<Place>(std::get<Call>(entry.body[k]).arguments[0]);
    EXPECT_EQ(place.buffer, name_of(entry.parameters[k / 2]));
    EXPECT_EQ(apart.starts[k / 2] + bounds(place.index, {}).max, 64 + k * kEach + 8);
  }
}

}  // namespace
}  // namespace weir
