// What a back end must compute for graphs, besides convolution and pooling. All arithmetic is in
// f32. These are plain values, which GPU kernels take as parameters.
#pragma once

#include <array>

#include "core/base/dtype.hpp"
#include "core/problem/epilogue.hpp"
#include "core/problem/requantize.hpp"

namespace convops::core {

inline constexpr int kMaxRank = 6;
inline constexpr int kMaxElementOps = 6;
inline constexpr int kMaxNodeOperands = kMaxElementOps + 2;  // with the result and the first input
inline constexpr int kCodeCount = 256;                       // of an 8-bit type

using Dims = std::array<int64_t, kMaxRank>;

// A stored integer, or code, stands for (code - zero_point) * scale.
struct Quantization {
    float scale = 1;
    int32_t zero_point = 0;

    constexpr float to_real(int32_t code) const {
        return rounded_product(static_cast<float>(code) - static_cast<float>(zero_point), scale);
    }

    constexpr int32_t to_code(float real, DType dtype) const {
        return quantize(real / scale, dtype, zero_point);
    }

    bool operator==(const Quantization&) const = default;
};

struct NodeOperand {
    DType dtype = DType::kF32;
    Dims strides{};  // in elements; zero where it is broadcast
    Quantization quantization{};

    constexpr float load(const void* data, int64_t offset) const {
        if (is_float(dtype)) return load_element(data, dtype, offset);
        return quantization.to_real(load_integer(data, dtype, offset));
    }

    constexpr void store(void* data, int64_t offset, float value) const {
        if (is_float(dtype)) return store_element(data, dtype, offset, value);
        store_integer(data, dtype, offset, quantization.to_code(value, dtype));
    }

    // The offset of element `index` of the first `rank` axes, in row-major order.
    constexpr int64_t offset(const Dims& dims, int rank, int64_t index) const {
        int64_t sum = 0;
        for (int i = rank - 1; i >= 0 && index != 0; --i) {
            sum += index % dims[i] * strides[i];
            index /= dims[i];
        }
        return sum;
    }
};

enum class Function : int32_t {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kPrelu,  // the other operand has the slopes
    kActivation,
    kHardsigmoid,
    kTanh,
    kErf,
    kSqrt,
    kRound,  // to the nearest whole number, ties to even
    kLookup,
};

struct ElementOp {
    Function function = Function::kAdd;
    bool reversed = false;  // a binary function takes the other operand first
    Epilogue epilogue{};    // kActivation
    float slope = 0;        // these two are kHardsigmoid's
    float offset = 0;

    constexpr bool is_binary() const { return function <= Function::kPrelu; }
    constexpr bool is_arithmetic() const { return function <= Function::kDivide; }

    // The scalar form. A unary function ignores `other`.
    constexpr float apply(float x, float other) const {
        switch (function) {
            case Function::kAdd:
                return x + other;
            case Function::kSubtract:
                return reversed ? other - x : x - other;
            case Function::kMultiply:
                return x * other;
            case Function::kDivide:
                return reversed ? other / x : x / other;
            case Function::kPrelu:
                if (reversed) return other < 0 ? other * x : other;
                return x < 0 ? x * other : x;
            case Function::kActivation:
                return epilogue.activate(x);
            case Function::kHardsigmoid:
                return Epilogue::clamp(slope * x + offset, 0, 1);
            case Function::kTanh:
                return tanhf(x);
            case Function::kErf:
                return erff(x);
            case Function::kSqrt:
                return sqrtf(x);
            case Function::kRound:
                return rintf(x);
            case Function::kLookup:
                break;
        }
        return x;
    }
};

// result = the ops, applied in turn to the first input. Each binary op takes the next input. With
// no ops it is a copy. The first input may be the result itself.
//
// kLookup stands alone, between 8-bit operands: the second input is a table of kCodeCount bytes,
// and each byte of the result is the entry that the first input's byte names.
struct ElementwiseProblem {
    Dims dims{};  // the result's innermost axis is last, and the leading sizes may be 1
    std::array<NodeOperand, kMaxNodeOperands> operands{};  // the result, then the inputs
    std::array<ElementOp, kMaxElementOps> ops{};
    int op_count = 0;

    constexpr bool is_lookup() const {
        return op_count > 0 && ops[0].function == Function::kLookup;
    }
};

// result = (x - mean) / sqrt(variance + epsilon) * scale + bias, along the last axis. The operands
// are the result, x, and the scale and bias in dense f32, or null. x may be the result itself.
struct LayerNormProblem {
    Dims dims{};
    NodeOperand result{};
    NodeOperand x{};
    float epsilon = 0;
};

enum class Rounding : int32_t { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil };

// The result at one position is (1 - weight) * source[first] + weight * source[second].
struct SourceTaps {
    int64_t first;
    int64_t second;
    float weight;
};

// Position o of the result lies at (o + shift) * numerator / denominator - shift in the source.
// Dividing last keeps a position that falls on a pixel, or half-way between two, exact.
struct UpsampleAxis {
    int64_t in = 1;
    int64_t out = 1;
    double shift = 0;
    double numerator = 1;
    double denominator = 1;
    bool linear = false;
    Rounding rounding = Rounding::kFloor;

    constexpr SourceTaps taps(int64_t o) const {
        const double position = (static_cast<double>(o) + shift) * numerator / denominator - shift;
        if (position <= 0) return {0, 0, 0};
        if (position >= static_cast<double>(in - 1)) return {in - 1, in - 1, 0};
        const auto below = static_cast<int64_t>(position);
        const double fraction = position - static_cast<double>(below);
        if (linear) return {below, below + (fraction > 0 ? 1 : 0), static_cast<float>(fraction)};
        const int64_t nearest = below + (rounds_up(fraction) ? 1 : 0);
        return {nearest, nearest, 0};
    }

    constexpr bool rounds_up(double fraction) const {
        if (rounding == Rounding::kRoundPreferFloor) return fraction > 0.5;
        if (rounding == Rounding::kRoundPreferCeil) return fraction >= 0.5;
        return rounding == Rounding::kCeil && fraction > 0;
    }
};

// The operands are the result and x, with the axes (N, C, H, W).
struct UpsampleProblem {
    int64_t batch = 0;
    int64_t channels = 0;
    UpsampleAxis height{};
    UpsampleAxis width{};
    NodeOperand result{};
    NodeOperand x{};
};

}  // namespace convops::core
