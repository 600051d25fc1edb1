#include "weir/interpreter/tabulate.h"

#include <gmock/gmock.h>

#include <numeric>

#include "weir/support/error.h"

namespace weir {
namespace {

Array counting_matrix(Scalar type, int64_t rows, int64_t columns) {
  std::vector<int64_t> values(rows * columns);
  std::iota(values.begin(), values.end(), 0);
  return Array::of_integers(type, {rows, columns}, values);
}

// The last panel hangs over the matrix's edge.
TEST(Tabulate, PacksPanelsInBatchesOfEveryShape) {
  for (const Scalar type : {Scalar::i16, Scalar::f16, Scalar::f32}) {
    for (const int64_t width : {1, 7, 48, 300, 600}) {
      const int64_t rows = 11;
      const int64_t columns = 701;
      const Array matrix = counting_matrix(type, rows, columns);
      const std::vector<Axis> axes{{"panel", ceil_div(columns, width)}, {"row", rows}, {"lane", width}};
      const Expr column = variable("panel") * width + variable("lane");
      const Expr element = load(type, "matrix", {rows - 1 - variable("row"), column});
      const Arrays arrays = [&](const std::string&) -> const Array& { return matrix; };

      const std::vector<double> source = matrix.reals();
      std::vector<double> expected;
      for (int64_t point = 0; point < element_count(shape_of(axes)); ++point) {
        const int64_t at = point / (rows * width) * width + point % width;
        expected.push_back(at < columns ? source[(rows - 1 - point / width % rows) * columns + at] : 5);
      }
      EXPECT_TRUE(tabulate(axes, select(less(column, columns), element, 5), arrays).reals() == expected) << width;
      if (width > 1) {
        EXPECT_THROW(tabulate(axes, element, arrays), Error) << width;
      }
    }
  }
}

TEST(Tabulate, SumsWindowsThatBatchesCut) {
  const Array matrix = counting_matrix(Scalar::i32, 3, 1001);
  const Reduction sum{Op::add, {{"r", 1001}}, load(Scalar::i32, "matrix", {variable("i"), variable("r")})};
  const Array sums = tabulate(
      {{"i", 3}}, total(Scalar::i32), [&](const std::string&) -> const Array& { return matrix; }, sum);
  EXPECT_THAT(sums.integers(), testing::ElementsAre(500500, 500500 + 1001 * 1001, 500500 + 2 * 1001 * 1001));
}

}  // namespace
}  // namespace weir
