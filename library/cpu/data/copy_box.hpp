// Copies elements as they are, for operands that are not converted to reals.
#pragma once

#include "cpu/data/view.hpp"

namespace convops::cpu {

// The views have the same dtype, and any strides.
void copy_box(const View& from, const View& to, const Box& box);

}  // namespace convops::cpu
