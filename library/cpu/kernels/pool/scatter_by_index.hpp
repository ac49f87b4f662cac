// Takes a maximum's gradient to the taps that won, by looking each index up.
#pragma once

#include "cpu/kernels/pool/scatter.hpp"

namespace convops::cpu::CONVOPS_ISA {

// For windows of any size, with adjacent taps. A vector of indices is taken apart into offsets,
// which must fit 32 bits, and then each value goes to its own.
struct ScatterByIndex {
    using Args = ScatterArgs;
    static constexpr KernelShape kShape{.mr = 1, .nr = kLanes};

    // Leaves the remainder. Half a step keeps rounding from reaching the next quotient.
    CONVOPS_INLINE static Bits divide(Bits& number, int64_t divisor, Real reciprocal) {
        const Bits bounded = number & static_cast<LaneBits>(kMostSplitIndex - 1);
        const Vec quotient = (__builtin_convertvector(as<Ints>(bounded), Vec) + 0.5F) * reciprocal;
        const Bits whole = as<Bits>(__builtin_convertvector(quotient, Ints));
        number -= whole * static_cast<LaneBits>(divisor);
        return whole;
    }

    // The offsets of a block of indices, or -1 for those outside their windows.
    template <int kRank, bool kIsPlanar>
    [[gnu::noinline]] static void locate(const Args& args, Range outer, Range inner, Ints* places) {
        const auto bits = [](int64_t value) { return Bits{} + static_cast<LaneBits>(value); };
        const int64_t index_step = (kIsPlanar ? args.channels : args.pixels).index_step;
        const Real per_row = 1 / static_cast<Real>(args.width.size);
        const Real per_plane = 1 / static_cast<Real>(args.height.size);
        const Bits corner = bits(first_index(args));
        const Bits rows = bits(*args.height.counts);
        const Bits planes = bits(*args.depth.counts);
        const auto place_of = [&](auto tile, int64_t o, int64_t i) CONVOPS_ALWAYS {
            const auto of_pixel = [&](const int32_t* table) CONVOPS_ALWAYS {
                if constexpr (!kIsPlanar) return bits(table[o]);
                if constexpr (kLaneBytes > sizeof *table) {
                    return load_lanes<Bits>(table + i, tile.lanes());
                }
                return as<Bits>(tile.read(reinterpret_cast<const Real*>(table) + i, 0));
            };
            // With no signs, one comparison on each axis finds an index outside its window.
            Bits w = read_indices(args, tile, o * index_step + i, 0) - corner;
            Bits h = kRank > 1 ? divide(w, args.width.size, per_row) : Bits{};
            const Bits d = kRank > 2 ? divide(h, args.height.size, per_plane) : Bits{};
            Ints is_inside = w - of_pixel(args.width.firsts) < of_pixel(args.width.counts);
            Bits offsets =
                kIsPlanar ? w : w * bits(args.width.sum_step) + as<Bits>(lane_numbers()) + bits(i);
            if constexpr (kRank > 1) {
                is_inside &= h < rows;
                offsets += h * bits(args.height.sum_step);
            }
            if constexpr (kRank > 2) {
                is_inside &= d < planes;
                offsets += d * bits(args.depth.sum_step);
            }
            return as<Ints>(offsets) | ~is_inside;
        };
        for (int64_t o = outer.begin; o < outer.end; ++o) {
            int64_t i = inner.begin;
            for (; i + kLanes <= inner.end; i += kLanes) {
                *places++ = place_of(VectorTile<1, false>{}, o, i);
            }
            if (i < inner.end) *places++ = place_of(VectorTile<1, true>{inner.end - i}, o, i);
        }
    }

    template <bool kIsPlanar>
    static auto locator(const Args& args) {
        if (args.depth.size > 1) return locate<3, kIsPlanar>;
        return args.height.size > 1 ? locate<2, kIsPlanar> : locate<1, kIsPlanar>;
    }

    // A block at a time. Stores that waited for each vector's arithmetic would stall the next
    // one's.
    template <class Element>
    static void scatter(const Args& given) {
        constexpr int64_t kBlockVectors = 32;
        const Args args = given;  // a copy, which the stores cannot alias
        const ScatterLoop inner = args.is_planar ? args.pixels : args.channels;
        const ScatterLoop outer = args.is_planar ? args.channels : args.pixels;
        const auto locate_block = args.is_planar ? locator<true>(args) : locator<false>(args);
        Ints block[kBlockVectors];
        for (int64_t first = 0; first < inner.count; first += kBlockVectors * kLanes) {
            const int64_t count = std::min(inner.count - first, kBlockVectors * kLanes);
            const int64_t vectors = (count + kLanes - 1) / kLanes;
            const int64_t together = kBlockVectors / vectors;
            for (int64_t o = 0; o < outer.count;) {
                const int64_t end = std::min(o + together, outer.count);
                locate_block(args, {o, end}, {first, first + count}, block);
                for (const Ints* line = block; o < end; ++o, line += vectors) {
                    const auto* places =
                        reinterpret_cast<const std::make_signed_t<LaneBits>*>(line);
                    const Element* values =
                        static_cast<const Element*>(args.values) + o * outer.value_step + first;
                    Element* sums = static_cast<Element*>(args.sums) +
                                    (args.is_planar ? o * args.channel_sum_step : 0);
                    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) {
                        const int64_t place = places[i];
                        if (place < 0) [[unlikely]] {
                            continue;
                        }
                        sums[place] =
                            std::is_same_v<Element, Real> ? sums[place] + values[i] : values[i];
                    }
                }
            }
        }
    }

    static void run(const Args& args) {
        if (args.dtype == kRealDtype) return scatter<Real>(args);
        scatter<uint16_t>(args);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
