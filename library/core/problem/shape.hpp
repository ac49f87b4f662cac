// Validation of a desc's sizes, and the one function that gives an output size.
#pragma once

#include "core/problem/problem_desc.hpp"

namespace convops::core {

// No size, count or span may pass this, so that byte offsets and their sums fit 64 bits.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

// a * b, or Status::kInvalid naming `what` if its magnitude passes kMaxElements.
int64_t checked_product(int64_t a, int64_t b, const char* what);

// Checks every field but the operands, fills in the defaults, and makes the padding explicit.
void resolve_shape(ProblemDesc& desc);

// The positions that a window spans along spatial dimension `i` of a resolved desc.
int64_t window_extent(const ProblemDesc& desc, int i);

// The forward output's size along that dimension. It fails if that is below `least`.
int64_t output_size(const ProblemDesc& desc, int i, int64_t least = 1);

// Padding other than zeros can repeat only what is there. `index` is the axis, for the message.
void check_padding(Padding padding, int64_t size, int64_t pad, int64_t pad_end, int64_t index);

}  // namespace convops::core
