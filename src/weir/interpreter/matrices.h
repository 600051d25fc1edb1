// Which lane holds which element of a tensor core's matrices, in the terms of the PTX manual ("Matrix Fragments for
// mma.m16n8k16", "for mma.m16n8k32", "ldmatrix" and "Shared Memory Matrix Layout"). The passes have their own account,
// in backend/gpu/layout/products.h, and share nothing with this one, so that each checks the other.
#pragma once

#include <vector>

#include "weir/support/scalar.h"

namespace weir::interpreter {

using Registers = std::vector<std::vector<Value>>;  // by thread, then by element
using Matrix = std::vector<std::vector<Value>>;     // by row, then along the depth

// A, with 16 rows for each warp.
Matrix left_matrix(const Registers& registers);

// B, transposed.
Matrix right_matrix(const Registers& registers);

// Floats add in the order of the depth, where the hardware's order is its own.
void accumulate(Registers& sums, Scalar type, const Matrix& left, const Matrix& right);

// What ldmatrix makes of these rows, eight for each matrix.
Registers loaded_matrices(const Matrix& rows, bool transposed);

// Where a byte goes when rows of 32, 64 or 128 bytes are swizzled, or nowhere else for a width of 0.
Bytes swizzled(Bytes offset, Bytes width);

// Where wgmma finds an element of its row or column `line`, by the fields of a matrix descriptor.
Bytes described_offset(uint64_t layout, Bytes start, bool transposed, int64_t line, int64_t k, Bytes element);

}  // namespace weir::interpreter
