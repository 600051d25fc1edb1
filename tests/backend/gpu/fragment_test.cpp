// The laws of fragments, on random ones with extents of 1 to 5.
#include "weir/backend/gpu/layout/fragment.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "weir/backend/gpu/layout/choice.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

constexpr unsigned kSeeds = 60;

Shape numbers(const Index& index) {
  Shape values;
  for (const Expr& e : index) values.push_back(as_integer(simplify(e)).value_or(-1));
  return values;
}

// The thread's number and the slot.
Shape place_of(const Fragment& fragment, const Index& element, int64_t replica = 0) {
  const Holder holder = holder_of(fragment, element, replica);
  return numbers(
      {flatten(holder.thread, extents_of(fragment.thread)), flatten(holder.slot, extents_of(fragment.slot))});
}

Holder holder_at(const Fragment& fragment, int64_t thread, int64_t slot) {
  return {unflatten(thread, extents_of(fragment.thread)), unflatten(slot, extents_of(fragment.slot))};
}

Fragment random_fragment(std::mt19937& random, int layers) {
  const auto extent = [&] { return static_cast<int64_t>(1 + random() % 5); };
  Shape shape{1, 1};
  shape[random() % 2] = extent();
  const auto kind = random() % 5;
  const Fragment own = kind == 0 ? replicated(2, extent()) : kind < 3 ? one_per_thread(shape) : in_one_thread(shape);
  return layers == 1 ? own : compose(own, random_fragment(random, layers - 1));
}

TEST(Fragment, MatchesTheTableInItsHeader) {
  const Fragment fragment = compose(compose(one_per_thread({2, 1}), in_one_thread({1, 2})),
                                    compose(one_per_thread({1, 3}), in_one_thread({1, 2})));
  EXPECT_EQ(fragment.shape, (Shape{2, 12}));
  EXPECT_EQ(place_of(fragment, {0, 5}), (Shape{2, 1}));
  EXPECT_EQ(place_of(fragment, {1, 8}), (Shape{4, 2}));
}

TEST(Fragment, EachSlotOfEachThreadIsOneReplicaOfOneElement) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const Fragment fragment = random_fragment(random, 4);
    std::set<Shape> elements;
    for (int64_t thread = 0; thread < threads_in(fragment); ++thread) {
      for (int64_t slot = 0; slot < slots_in(fragment); ++slot) {
        const Holder holder = holder_at(fragment, thread, slot);
        const Index element = element_of(fragment, holder);
        ASSERT_EQ(place_of(fragment, element, numbers({replica_of(fragment, holder)})[0]), (Shape{thread, slot}));
        elements.insert(numbers(element));
      }
    }
    ASSERT_EQ(std::ssize(elements), element_count(fragment.shape));
    ASSERT_EQ(*elements.rbegin(), (Shape{fragment.shape[0] - 1, fragment.shape[1] - 1}));
    ASSERT_EQ(is_replicated(fragment), threads_in(fragment) * slots_in(fragment) > std::ssize(elements));
  }
}

TEST(Fragment, CompositionIsAssociativeAndHasAUnit) {
  const Fragment unit = in_one_thread({1, 1});
  for (unsigned seed = 0; seed < 5 * kSeeds; ++seed) {
    std::mt19937 random(seed);
    const Fragment a = random_fragment(random, 2);
    const Fragment b = random_fragment(random, 2);
    const Fragment c = random_fragment(random, 2);
    ASSERT_EQ(compose(compose(a, b), c), compose(a, compose(b, c))) << seed;
    ASSERT_EQ(compose(unit, a), a);
    ASSERT_EQ(compose(a, unit), a);
  }
}

TEST(Fragment, AThreadHoldsTheRowOfEachOfItsElements) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const Fragment whole = random_fragment(random, 4);
    const Fragment rows = projected(whole, {0});
    ASSERT_EQ(threads_in(rows), threads_in(whole));
    for (int64_t thread = 0; thread < threads_in(whole); ++thread) {
      const auto rows_in = [&](const Fragment& fragment) {
        std::set<int64_t> held;
        for (int64_t slot = 0; slot < slots_in(fragment); ++slot) {
          held.insert(numbers(element_of(fragment, holder_at(fragment, thread, slot)))[0]);
        }
        return held;
      };
      ASSERT_EQ(rows_in(rows), rows_in(whole)) << seed;
    }
    ASSERT_EQ(projected(extended(rows, {0}, {rows.shape[0], 37}, 1), {0}), rows) << seed;
  }
}

TEST(Choice, CoversRaggedShapesWithTheWorkgroupsThreads) {
  const Gpu gpu = gpu_of(target_named("cuda"));
  for (const Shape& shape : {Shape{1, 1}, {3, 7}, {5, 333}, {70, 2}, {2, 4096}}) {
    const std::vector<Axis> axes = axes_for("i", shape);
    Work work;
    add_work(work, load(Scalar::f32, "x", index_of(axes)), axes, {}, gpu);
    for (const size_t parallel : {1, 2}) {
      const Fragment fragment = choose_fragment(shape, parallel, work, gpu).fragment;
      const Shape last =
          numbers(element_of(fragment, holder_at(fragment, threads_in(fragment) - 1, slots_in(fragment) - 1)));
      EXPECT_EQ(fragment.shape, shape);
      EXPECT_GE(last[0] + 1, shape[0]);
      EXPECT_GE(last[1] + 1, shape[1]);
      EXPECT_TRUE(parallel == 2 || rounds_of(fragment, gpu) == 1);
    }
  }
}

}  // namespace
}  // namespace weir
