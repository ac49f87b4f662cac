// The canonical problem: what kernels see. Everything is grouped and 3-D, x is the side of the
// window that is read by a forward pass and y the side that is written. A transposed convolution
// is the same three kinds with x and y swapped, and unpooling too goes from y to x.
#pragma once

#include "core/problem/axis.hpp"
#include "core/problem/epilogue.hpp"
#include "core/problem/padding.hpp"
#include "core/problem/tensor.hpp"

namespace convops::core {

enum class Kind : int32_t {
    kConvFwd,              // x, w -> y
    kConvBwdData,          // y, w -> x
    kConvBwdWeight,        // x, y -> w, bias
    kDeformConvFwd,        // x, w, offsets, mask -> y
    kDeformConvBwdData,    // y, w, forward_x, offsets, mask -> x, grad_offsets, grad_mask
    kDeformConvBwdWeight,  // x, y, offsets, mask -> w, bias
    kMaxPoolFwd,           // x -> y, indices
    kMaxPoolBwd,           // y, indices -> x
    kAvgPoolFwd,           // x -> y
    kAvgPoolBwd,           // y -> x
    kMaxUnpoolFwd,         // y, indices -> x
    kMaxUnpoolBwd,         // x, indices -> y
    kLpPoolFwd,            // x -> y
    kLpPoolBwd,            // y, forward_x -> x
};

// The kinds that a problem in 8 bits can have. Its kConvBwdData is a transposed convolution.
inline constexpr std::array kQuantizedKinds = {Kind::kConvFwd, Kind::kConvBwdData,
                                               Kind::kMaxPoolFwd, Kind::kAvgPoolFwd};

struct Problem {
    Kind kind = Kind::kConvFwd;
    int64_t groups = 1;
    std::array<Axis, 3> axes;
    Tensor x;
    Tensor w;
    Tensor y;
    Tensor bias;  // read, or written along with w
    Tensor addend;
    Tensor indices;
    Tensor slopes;     // of a PReLU, shaped as the bias
    Tensor forward_x;  // what x was in the forward pass, where x is a gradient that depends on that
    // Of a deformable convolution. They have y's pixels, and a channel for each offset group and
    // tap: the offsets two, for the row and then the column.
    Tensor offsets;
    Tensor mask;
    Tensor grad_offsets;
    Tensor grad_mask;
    // Of a problem in 8 bits, whose input is source() and whose output is result(). The scale and
    // the weights' zero point are indexed by the result's channel, with stride 0 if per tensor.
    Tensor scale;
    Tensor input_zero_point;
    Tensor weights_zero_point;
    Tensor output_scale;
    Tensor output_zero_point;
    Tensor addend_scale;
    Tensor addend_zero_point;
    EpilogueF64 epilogue;
    Padding padding = Padding::kZeros;  // and zeros if no window reaches any
    // Where a back end has made that padding part of x: the positions that are stored.
    std::array<Range, 3> stored{};
    bool bias_sums_x = false;  // the bias gradient of a transposed convolution sums x, not y
    bool count_pad = false;
    int64_t divisor = 0;
    // Lp pooling gives (taps() * the average of x^power)^(1 / power), with |x| for x in a norm.
    double power = 0;
    bool is_norm = false;

    constexpr int64_t batch() const { return x.dims[0]; }
    constexpr int64_t x_channels_per_group() const { return x.channels() / groups; }
    constexpr int64_t y_channels_per_group() const { return y.channels() / groups; }
    constexpr int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
    constexpr int64_t offset_groups() const { return offsets.channels() / (2 * taps()); }
    constexpr DType dtype() const { return source().dtype; }

    constexpr bool is_quantized() const { return is_int8(dtype()); }

    // Whether an operand differs from dtype(), other than indices and an f32 bias. Every problem in
    // 8 bits has several types, so its instances check them for themselves.
    constexpr bool mixes_dtypes() const {
        if (is_scaled(dtype())) return false;
        const auto differs = [&](const Tensor& tensor) {
            return tensor.present() && tensor.dtype != dtype();
        };
        return differs(x) || differs(w) || differs(y) || differs(addend) ||
               (differs(bias) && bias.dtype != DType::kF32);
    }

    constexpr bool is_conv() const { return kind <= Kind::kDeformConvBwdWeight; }
    constexpr bool is_deformable() const { return offsets.present(); }
    constexpr bool is_lp_pool() const {
        return kind == Kind::kLpPoolFwd || kind == Kind::kLpPoolBwd;
    }
    constexpr bool is_max_unpool() const {
        return kind == Kind::kMaxUnpoolFwd || kind == Kind::kMaxUnpoolBwd;
    }
    constexpr bool is_max_pool() const {
        return kind == Kind::kMaxPoolFwd || kind == Kind::kMaxPoolBwd;
    }
    constexpr bool reads_weights() const { return is_conv() && !writes_weights(); }
    constexpr bool writes_weights() const {
        return kind == Kind::kConvBwdWeight || kind == Kind::kDeformConvBwdWeight;
    }
    constexpr bool writes_x() const {
        return kind == Kind::kConvBwdData || kind == Kind::kDeformConvBwdData ||
               kind == Kind::kMaxPoolBwd || kind == Kind::kAvgPoolBwd ||
               kind == Kind::kMaxUnpoolFwd || kind == Kind::kLpPoolBwd;
    }
    constexpr bool adds_bias() const { return bias.present() && !writes_weights(); }
    constexpr bool has_epilogue() const {
        return adds_bias() || addend.present() || epilogue.alpha != 1 ||
               epilogue.activation != Activation::kNone || (is_fp8(dtype()) && scale.present());
    }

    // The activations that are read, whose dtype and layout an instance is named for.
    constexpr const Tensor& source() const { return writes_x() ? y : x; }

    constexpr const Tensor& result() const {
        if (writes_weights()) return w;
        return writes_x() ? x : y;
    }

    // Multiply-adds, or for pooling taps, with those on padding.
    constexpr double work() const {
        const int64_t depth = is_conv() ? x_channels_per_group() : 1;
        return static_cast<double>(y.size()) * static_cast<double>(taps()) *
               static_cast<double>(depth);
    }

    // What an average is divided by; zero for a window that has nothing to count.
    constexpr int64_t average_divisor(const Window& d, const Window& h, const Window& w_) const {
        if (divisor != 0) return divisor;
        if (count_pad) return d.padded_count * h.padded_count * w_.padded_count;
        return d.count * h.count * w_.count;
    }
};

// The address of the first element of each operand of a canonical problem.
struct Buffers {
    void* x = nullptr;
    void* w = nullptr;
    void* y = nullptr;
    void* bias = nullptr;
    void* addend = nullptr;
    void* indices = nullptr;
    void* slopes = nullptr;
    void* forward_x = nullptr;
    void* offsets = nullptr;
    void* mask = nullptr;
    void* grad_offsets = nullptr;
    void* grad_mask = nullptr;
    void* scale = nullptr;
    void* input_zero_point = nullptr;
    void* weights_zero_point = nullptr;
    void* output_scale = nullptr;
    void* output_zero_point = nullptr;
    void* addend_scale = nullptr;
    void* addend_zero_point = nullptr;

    constexpr void* source(const Problem& problem) const { return problem.writes_x() ? y : x; }

    constexpr void* result(const Problem& problem) const {
        if (problem.writes_weights()) return w;
        return problem.writes_x() ? x : y;
    }
};

// One operand, for code that treats them all alike.
struct Slot {
    Tensor Problem::* tensor;
    void* Buffers::* buffer;

    constexpr bool is_written(const Problem& problem) const {
        if (tensor == &Problem::bias) return problem.writes_weights();
        if (tensor == &Problem::grad_offsets || tensor == &Problem::grad_mask) return true;
        if (tensor == &Problem::indices) return problem.kind == Kind::kMaxPoolFwd;
        return &(problem.*tensor) == &problem.result();
    }
};

inline constexpr std::array<Slot, 19> kSlots = {{
    {&Problem::x, &Buffers::x},
    {&Problem::w, &Buffers::w},
    {&Problem::y, &Buffers::y},
    {&Problem::bias, &Buffers::bias},
    {&Problem::addend, &Buffers::addend},
    {&Problem::indices, &Buffers::indices},
    {&Problem::slopes, &Buffers::slopes},
    {&Problem::forward_x, &Buffers::forward_x},
    {&Problem::offsets, &Buffers::offsets},
    {&Problem::mask, &Buffers::mask},
    {&Problem::grad_offsets, &Buffers::grad_offsets},
    {&Problem::grad_mask, &Buffers::grad_mask},
    {&Problem::scale, &Buffers::scale},
    {&Problem::input_zero_point, &Buffers::input_zero_point},
    {&Problem::weights_zero_point, &Buffers::weights_zero_point},
    {&Problem::output_scale, &Buffers::output_scale},
    {&Problem::output_zero_point, &Buffers::output_zero_point},
    {&Problem::addend_scale, &Buffers::addend_scale},
    {&Problem::addend_zero_point, &Buffers::addend_zero_point},
}};

// Positions in kSlots.
enum SlotIndex : int {
    kSlotX,
    kSlotW,
    kSlotY,
    kSlotBias,
    kSlotAddend,
    kSlotIndices,
    kSlotSlopes,
    kSlotForwardX,
    kSlotOffsets,
    kSlotMask,
    kSlotGradOffsets,
    kSlotGradMask,
    kSlotScale,
    kSlotInputZeroPoint,
    kSlotWeightsZeroPoint,
    kSlotOutputScale,
    kSlotOutputZeroPoint,
    kSlotAddendScale,
    kSlotAddendZeroPoint,
};

}  // namespace convops::core
