// How a micro-kernel takes its s32 sums to the result. Sums wrap, so that zero points can be taken
// off them in any order.
#pragma once

#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

inline constexpr uint8_t kSignBit = 0x80;  // flipping it turns s8 into u8, 128 higher, and back

// What turns codes into those of a kernel's operand, which are unsigned unless they are s8.
constexpr uint8_t sign_flip(DType from, DType to) {
    return (from == DType::kS8) == (to == DType::kS8) ? 0 : kSignBit;
}

// How much of an epilogue a tile does in its registers.
enum class StorePath {
    kScale,      // all of it, which is a scale and a clamp to codes
    kTerms,      // all of it, with an f32 bias, an addend of codes or an output scale as well
    kActivated,  // those terms; then an activation that is no clamp works on the tile in memory
    kGeneral,    // none
};

// What holds for a whole run. Zero points of codes are those of their own dtype.
struct Requantization {
    StorePath path;
    DType dtype;
    DType addend_dtype;
    const EpilogueF64* epilogue;
    float addend_scale;
    int32_t addend_zero_point;
    float output_scale;
    // For a result of codes, which are made as u8. They repeat their value to fill 32 bits.
    float highest;        // that a value may have before it is rounded
    int32_t zero_points;  // as s16
    int32_t lowest_codes;
    int32_t flips;
};

// Where a call's results go. The arrays have a value for each column, and room for a tile's more.
struct Int8StoreArgs {
    const Requantization* requantization;
    void* c;
    const void* addend;      // with the offsets of c, or null
    const int32_t* initial;  // what the sums start from
    const float* scale;
    const float* bias;  // or null
    // Unless null, each sum loses weights_zero_points[column] * window_sums[its offset in c].
    const int32_t* window_sums;
    const int32_t* weights_zero_points;
    // Unless null, the s32 bias in `initial`, which may carry a sum past 32 bits. It needs
    // kGeneral.
    const int32_t* large_bias;
    float divisor;  // of an average, or else one
};

// initial[column] = bias[column] - zero_point * the sum of weight_sums[rows[i]][column], for each
// of some panels. Whole vectors are read and written.
struct InitialSumsArgs {
    const int32_t* bias;  // or null
    int32_t zero_point;
    const std::byte* weight_sums;
    const int64_t* rows;  // their offsets in bytes
    int64_t row_count;
    int64_t columns;
    int64_t panel_columns;
    int64_t b_panel_bytes;
    int32_t* initial;
};

}  // namespace convops::cpu
