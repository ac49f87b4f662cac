// Each thread gathers one vector of channels from any strides, and fills it up with zeros.
#pragma once

#include "gpu/params/pad.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

template <class Bits, int N>
struct PadChannels {
    using Params = PadChannelsParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& p) {
        const int index = block_index() * kThreads + thread_index();
        if (index >= p.loops.count) return;
        const Loops::Positions at = p.loops.positions(index);
        const int64_t first = Loops::offset(at, p.source_steps);
        const int64_t left = p.channels - Loops::offset(at, p.channel_steps);
        Vector<Bits, N> values;
        CONVOPS_UNROLL
        for (int i = 0; i < N; ++i) {
            values[i] = i < left ? read(p, first + i * p.channel_stride) : Bits{};
        }
        store_global(static_cast<Bits*>(p.target) + Loops::offset(at, p.target_steps), values);
    }

private:
    CONVOPS_DEVICE static Bits read(const Params& p, int64_t at) {
        const auto* source = static_cast<const Bits*>(p.source);
        if (sizeof(Bits) > 1) return source[at];
        return static_cast<Bits>((source ? source[at] : 0) ^ p.flip);
    }
};

}  // namespace convops::gpu
