// The operations of the C API. A row says which fields of a desc apply to one, and which canonical
// problems it becomes.
#pragma once

#include "core/problem/problem.hpp"

namespace convops::core {

// The values are those of the C API.
enum class Op : int32_t {
    kConv,
    kConvTranspose,
    kMaxPool,
    kAvgPool,
    kAdaptiveMaxPool,
    kAdaptiveAvgPool,
    kDeformConv,
    kMaxUnpool,
    kLpPool,
};

struct OpTraits {
    std::array<Kind, 3> kinds;   // by direction; only an operation with weights has the third
    bool has_weights = false;    // and groups, a bias, and output channels of its own
    bool is_transposed = false;  // its input is y, and its output x
    bool takes_window = true;
    bool takes_output_size = false;
    bool takes_ceil_mode = false;
    bool gradient_reads_input = false;  // in direction bwd_data
    bool may_be_quantized = true;
};

// Indexed by Op.
inline constexpr auto kOpTraits = std::to_array<OpTraits>({
    {.kinds = {Kind::kConvFwd, Kind::kConvBwdData, Kind::kConvBwdWeight}, .has_weights = true},
    {.kinds = {Kind::kConvBwdData, Kind::kConvFwd, Kind::kConvBwdWeight},
     .has_weights = true,
     .is_transposed = true},
    {.kinds = {Kind::kMaxPoolFwd, Kind::kMaxPoolBwd}, .takes_ceil_mode = true},
    {.kinds = {Kind::kAvgPoolFwd, Kind::kAvgPoolBwd}, .takes_ceil_mode = true},
    {.kinds = {Kind::kMaxPoolFwd, Kind::kMaxPoolBwd},
     .takes_window = false,
     .takes_output_size = true},
    {.kinds = {Kind::kAvgPoolFwd, Kind::kAvgPoolBwd},
     .takes_window = false,
     .takes_output_size = true},
    {.kinds = {Kind::kDeformConvFwd, Kind::kDeformConvBwdData, Kind::kDeformConvBwdWeight},
     .has_weights = true,
     .gradient_reads_input = true,
     .may_be_quantized = false},
    {.kinds = {Kind::kMaxUnpoolFwd, Kind::kMaxUnpoolBwd},
     .is_transposed = true,
     .takes_output_size = true,
     .may_be_quantized = false},
    {.kinds = {Kind::kLpPoolFwd, Kind::kLpPoolBwd},
     .takes_ceil_mode = true,
     .gradient_reads_input = true,
     .may_be_quantized = false},
});

}  // namespace convops::core
