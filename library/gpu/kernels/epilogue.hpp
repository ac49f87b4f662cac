// result = activation(alpha * sum + bias + beta * addend), on a vector of sums.
#pragma once

#include "gpu/params/fusion.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

template <class T>
CONVOPS_DEVICE float load_bias(const Fusion& fusion, int64_t channel) {
    if (!fusion.bias) return 0;
    const int64_t at = channel * fusion.bias_stride;
    return fusion.bias_is_f32 ? static_cast<const float*>(fusion.bias)[at]
                              : widen(static_cast<const T*>(fusion.bias)[at]);
}

// The bias of N consecutive channels. Load it once for all the pixels that a thread finishes.
template <class T, int N>
CONVOPS_DEVICE Vector<float, N> load_biases(const Fusion& fusion, int64_t first_channel) {
    Vector<float, N> bias{};
    if (fusion.bias) {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) bias[i] = load_bias<T>(fusion, first_channel + i);
    }
    return bias;
}

// `others` is the scalar form of the activations that are not clamps.
template <int N, class Others>
CONVOPS_DEVICE void activate(const Epilogue& epilogue, Vector<float, N>& values, Others others) {
    if (epilogue.activation == Activation::kNone) return;
    if (epilogue.activation == Activation::kRelu) {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) values[i] = values[i] < 0 ? 0 : values[i];
        return;
    }
    if (epilogue.activation == Activation::kClamp) {
        values = narrow_clamped<float>(values, epilogue.clamp_min, epilogue.clamp_max);
        return;
    }
    // Rotating the vector keeps it in registers with a single copy of the activations' code.
    CONVOPS_ROLLED
    for (int turn = 0; turn < N; ++turn) {
        const float done = others(values[0]);
        CONVOPS_UNROLL
        for (int i = 1; i < N; ++i) values[i - 1] = values[i];
        values[N - 1] = done;
    }
}

template <int N>
CONVOPS_DEVICE void activate(const Epilogue& epilogue, Vector<float, N>& values) {
    activate(epilogue, values, [&](float value) { return epilogue.activate(value); });
}

// The addend's N elements must be consecutive and aligned. Call this from a rolled loop: each call
// is a copy of every activation.
template <class T, int N>
CONVOPS_DEVICE Vector<T, N> finish(const Fusion& fusion, Vector<float, N> sums,
                                   const Vector<float, N>& bias, int64_t addend_offset) {
    CONVOPS_UNROLL
    for (int i = 0; i < N; ++i) sums[i] = fusion.epilogue.alpha * sums[i] + bias[i];
    if (fusion.addend) {
        const auto addend = load_floats<N>(static_cast<const T*>(fusion.addend) + addend_offset);
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) sums[i] += fusion.epilogue.beta * addend[i];
    }
    activate(fusion.epilogue, sums);
    return narrow<T>(sums);
}

}  // namespace convops::gpu
