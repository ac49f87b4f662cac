// Random operands, and the comparison of results.
#pragma once

#include <convops/convops.hpp>

namespace profiler {

// Fills the first `bytes` with numbers of either sign between 1/4 and 1, or with integers. An
// s8 has 7 bits, so that libraries which add pairs of products in 16 bits do not saturate.
void fill_randomly(const convops::Context& context, const convops::Memory& memory, int32_t dtype,
                   int64_t bytes, int64_t seed);

// Repeats the first `start_bytes` until `bytes` are full.
void repeat_start(const convops::Context& context, const convops::Memory& memory,
                  int64_t start_bytes, int64_t bytes);

// Appends the `bytes` at `data`, on the device, as floats.
void download_floats(const convops::Context& context, const void* data, int32_t dtype,
                     int64_t bytes, std::vector<float>& values);

// The largest difference over the largest expected magnitude, or over `least_scale` if that is
// more. The worst `ignored_share` of the differences is left out.
double relative_difference(const std::vector<float>& expected, const std::vector<float>& found,
                           double least_scale = 1, double ignored_share = 0);

}  // namespace profiler
