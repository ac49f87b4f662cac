// Bilinear sampling and its gradients. Samples are located with pixels in the lanes, and then taken
// one by one with channels in the lanes.
#pragma once

#include "cpu/kernels/args/sampling.hpp"
#include "cpu/kernels/data/reduce.hpp"

namespace convops::cpu::CONVOPS_ISA {

CONVOPS_INLINE const Real* reals(const void* data) { return static_cast<const Real*>(data); }
CONVOPS_INLINE Real* reals(void* data) { return static_cast<Real*>(data); }

CONVOPS_INLINE Ints load_positions(const int32_t* from) {
    using Stored = int32_t __attribute__((vector_size(sizeof(int32_t) * kLanes)));
    return __builtin_convertvector(load<Stored>(from), Ints);
}

// The two positions along one axis that each sample lies between.
struct Neighbours {
    CONVOPS_INLINE Neighbours(Ints taps, Vec offsets, int32_t size) {
        constexpr Real kOutside = Real{2} * kMostSampleReach;  // of any image, from any tap
        const Ints is_near = (offsets > -kOutside) & (offsets < kOutside);
        const Vec near = is_near ? offsets : splat(kOutside);
        Ints whole = __builtin_convertvector(near, Ints);
        whole += __builtin_convertvector(whole, Vec) > near;  // true is -1
        const Vec fraction = near - __builtin_convertvector(whole, Vec);
        weights[1] = is_nan(offsets) ? offsets : fraction;
        weights[0] = whole == -1 ? -offsets : Real{1} - weights[1];  // only there was it rounded
        first = as<Bits>(taps + whole);
        is_inside[0] = first < static_cast<LaneBits>(size);
        is_inside[1] = first + 1 < static_cast<LaneBits>(size);
    }

    Bits first;
    Ints is_inside[2];
    Vec weights[2];
};

// A vector of samples. Their corners are in the order top left, top right, bottom left and bottom
// right.
struct LocatedSamples {
    static constexpr int kCorners = 4;

    CONVOPS_INLINE LocatedSamples(const SampleArgs& args, int64_t first)
        : down(load_positions(args.rows + first) + args.tap_row,
               load(reals(args.row_offsets) + first), args.height),
          across(load_positions(args.columns + first) + args.tap_column,
                 load(reals(args.column_offsets) + first), args.width),
          mask(args.mask ? load(reals(args.mask) + first) : splat(1)) {
        const auto width = static_cast<LaneBits>(args.width);
        const Bits top_left =
            as<Bits>(load_positions(args.images + first)) + down.first * width + across.first;
        CONVOPS_UNROLL
        for (LaneBits i = 0; i < kCorners; ++i) {
            const Ints is_inside = down.is_inside[i / 2] & across.is_inside[i % 2];
            pixels[i] = as<Ints>(top_left + (i / 2 * width + i % 2)) | ~is_inside;
            weights[i] = down.weights[i / 2] * across.weights[i % 2] * mask;
        }
    }

    template <class T>
    CONVOPS_INLINE T* corner(int index, int lane, T* image, int64_t pitch, T* outside) const {
        const int64_t pixel = pixels[index][lane];
        return pixel < 0 ? outside : image + pixel * pitch;
    }

    Neighbours down;
    Neighbours across;
    Vec mask;
    Ints pixels[kCorners];  // of x, or -1
    Vec weights[kCorners];
};

// Calls visit(first, count) for each vector of channels. The count of a whole one is a constant.
template <class Visit>
CONVOPS_INLINE void for_channel_vectors(int64_t channels, Visit visit) {
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes) visit(c, kLanes);
    if (c < channels) visit(c, channels - c);
}

inline void sample(const SampleArgs& args) {
    using Channels = Codec<kRealDtype>;
    constexpr int kCorners = LocatedSamples::kCorners;
    Real* to = reals(args.samples);
    for (int64_t first = 0; first < args.pixels; first += kLanes) {
        const LocatedSamples located(args, first);
        for (int lane = 0; lane < lanes_left(args.pixels - first); ++lane) {
            const Real* from[kCorners];
            Vec weights[kCorners];
            CONVOPS_UNROLL
            for (int i = 0; i < kCorners; ++i) {
                from[i] = located.corner(i, lane, reals(args.x), args.x_pitch, reals(args.zeros));
                weights[i] = splat(located.weights[i][lane]);
            }
            for_channel_vectors(args.channels, [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
                Vec sum = weights[0] * Channels::read(from[0] + c, count);
                CONVOPS_UNROLL
                for (int i = 1; i < kCorners; ++i) {
                    sum = fma(weights[i], Channels::read(from[i] + c, count), sum);
                }
                Channels::write(sum, to + c, count);
            });
            to += args.samples_pitch;
        }
    }
}

// Adds one sample's gradients to its corners. Their dot product with the values at corner i goes
// to its lane of totals[i].
CONVOPS_INLINE void backpropagate_sample(const SampleArgs& args, const SampleGradients& to,
                                         const LocatedSamples& located, int lane,
                                         const Real* gradients,
                                         Vec (&totals)[LocatedSamples::kCorners]) {
    using Channels = Codec<kRealDtype>;
    constexpr int kCorners = LocatedSamples::kCorners;
    const Real* values[kCorners];
    Real* sums[kCorners];
    Vec weights[kCorners];
    Vec dots[kCorners] = {};
    CONVOPS_UNROLL
    for (int i = 0; i < kCorners; ++i) {
        values[i] = located.corner(i, lane, reals(args.x), args.x_pitch, reals(args.zeros));
        sums[i] = located.corner(i, lane, reals(to.x), to.x_pitch, reals(to.discarded));
        weights[i] = splat(located.weights[i][lane]);
    }
    for_channel_vectors(args.channels, [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
        const Vec gradient = Channels::read(gradients + c, count);
        CONVOPS_UNROLL
        for (int i = 0; i < kCorners; ++i) {
            dots[i] = fma(gradient, Channels::read(values[i] + c, count), dots[i]);
            Channels::write(fma(weights[i], gradient, Channels::read(sums[i] + c, count)),
                            sums[i] + c, count);
        }
    });
    constexpr int kTogether = std::min(kCorners, kLanes);
    CONVOPS_UNROLL
    for (int first = 0; first < kCorners; first += kTogether) {
        Vec parts[kTogether];
        CONVOPS_UNROLL
        for (int i = 0; i < kTogether; ++i) parts[i] = dots[first + i];
        const Vec sums_of_lanes = Reducer<Reduction::kSum>::across_lanes(parts);
        CONVOPS_UNROLL
        for (int i = 0; i < kTogether; ++i) totals[first + i][lane] = sums_of_lanes[i];
    }
}

inline void backpropagate_samples(const SampleArgs& args, const SampleGradients& to) {
    for (int64_t first = 0; first < args.pixels; first += kLanes) {
        const LocatedSamples located(args, first);
        const int64_t count = lanes_left(args.pixels - first);
        Vec dots[LocatedSamples::kCorners] = {};
        for (int lane = 0; lane < count; ++lane) {
            backpropagate_sample(args, to, located, lane,
                                 reals(args.samples) + (first + lane) * args.samples_pitch, dots);
        }
        const auto& [upper, lower] = located.down.weights;
        const auto& [left, right] = located.across.weights;
        const Vec top = left * dots[0] + right * dots[1];
        const Vec bottom = left * dots[2] + right * dots[3];
        const Vec by_row = left * (dots[2] - dots[0]) + right * (dots[3] - dots[1]);
        const Vec by_column = upper * (dots[1] - dots[0]) + lower * (dots[3] - dots[2]);
        store_or_add(located.mask * by_row, reals(to.row_offsets) + first, count, false);
        store_or_add(located.mask * by_column, reals(to.column_offsets) + first, count, false);
        store_or_add(upper * top + lower * bottom, reals(to.mask) + first, count, false);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
