// result = activation(alpha * sum + bias + beta * addend), on a vector of sums.
#pragma once

#include "gpu/params/fusion.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

// `others` is the scalar form of the activations that are not clamps. It gets the values in order.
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

// Finishes the sums of N adjacent channels, in any number of pixels. T is the kernel's own dtype.
template <class T, int N>
class FusedStore {
    using Floats = Vector<float, N>;

public:
    CONVOPS_DEVICE FusedStore(const Fusion& fusion, int channel)
        : fusion_(fusion), channel_(channel) {
        if (!fusion.bias.data) return;
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) bias_[i] = value_of(fusion.bias, channel + i);
    }

    // The N elements of the result, and of the addend, must be consecutive and aligned. Call this
    // from a rolled loop: each call is a copy of every activation.
    CONVOPS_DEVICE void write(Floats sums, void* result, int64_t at, int64_t addend_at) const {
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) sums[i] = fusion_.epilogue.alpha * sums[i] + bias_[i];
        if (fusion_.addend) {
            const Floats addend = load<N>(fusion_.addend, fusion_.addend_is_f32, addend_at);
            CONVOPS_UNROLL
            for (int i = 0; i < N; ++i) sums[i] += fusion_.epilogue.beta * addend[i];
        }
        // Slopes are loaded one at a time. Otherwise they, or their addresses, would take registers
        // in every kernel.
        activate(fusion_.epilogue, sums, [&, channel = channel_](float sum) mutable {
            Epilogue own = fusion_.epilogue;
            if (fusion_.slopes.data) own.slope = value_of(fusion_.slopes, channel);
            ++channel;
            return own.activate(sum);
        });
        if (kIsF32 || fusion_.result_is_f32) {
            store_global(static_cast<float*>(result) + at, sums);
        } else {
            store_global(static_cast<T*>(result) + at, narrow<T>(sums));
        }
    }

private:
    static constexpr bool kIsF32 = std::is_same_v<T, float>;

    template <int kCount>
    CONVOPS_DEVICE static Vector<float, kCount> load(const void* data, bool is_f32, int64_t at) {
        return kIsF32 || is_f32 ? load_floats<kCount>(static_cast<const float*>(data) + at)
                                : load_floats<kCount>(static_cast<const T*>(data) + at);
    }

    CONVOPS_DEVICE static float value_of(const ChannelValues& values, int channel) {
        return load<1>(values.data, values.is_f32, channel * values.stride)[0];
    }

    const Fusion& fusion_;
    int channel_;
    Floats bias_{};
};

}  // namespace convops::gpu
