// Two ways to take a maximum's gradient to the taps that won.
#pragma once

#include "cpu/kernels/args/pool.hpp"
#include "cpu/kernels/pool/vector_tiles.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <class Tile>
CONVOPS_INLINE Bits read_indices(const ScatterArgs& args, Tile tile, int64_t first, int v) {
    if (args.index_dtype == DType::kF32) {
        return as<Bits>(tile.read(static_cast<const float*>(args.indices) + first, v));
    }
    return as<Bits>(
        tile.template read<DType::kI64>(static_cast<const int64_t*>(args.indices) + first, v));
}

// Any 16-bit values, as bits that are only moved.
template <>
struct Codec<DType::kS16> {
    using Element = uint16_t;

    CONVOPS_INLINE static Vec read(const uint16_t* from, int64_t count) {
        return as<Vec>(widen(count == kLanes ? load<Shorts>(from) : load_n(from, count)));
    }

    CONVOPS_INLINE static void write(Vec value, uint16_t* to, int64_t count) {
        const Shorts bits = narrow(as<Bits>(value));
        if (count < kLanes) return store_n(bits, to, count);
        std::memcpy(to, &bits, sizeof bits);
    }
};

// The flat index of the place that `sums` points at.
CONVOPS_INLINE uint32_t first_index(const ScatterArgs& args) {
    return (*args.depth.firsts * args.height.size + *args.height.firsts) * args.width.size;
}

// For small windows. A vector of channels is offered to every tap.
template <DType kDtype>
struct TapOffers {
    using Element = typename Codec<kDtype>::Element;

    // The taps of one pixel in one plane.
    template <class Tile>
    CONVOPS_INLINE static void offer(const ScatterArgs& args, Tile tile, int64_t pixel,
                                     int64_t channel, int64_t rows, uint32_t index, Element* sums) {
        const Element* values =
            static_cast<const Element*>(args.values) + pixel * args.pixels.value_step + channel;
        Ints gradients[Tile::kCount];
        Bits winners[Tile::kCount];
        Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
            gradients[v] = as<Ints>(tile.template read<kDtype>(values, v));
            winners[v] = read_indices(args, tile, pixel * args.pixels.index_step + channel, v);
        });
        const int64_t first = args.width.firsts[pixel];
        const int64_t taps = args.width.counts[pixel];
        const Bits tap_step = Bits{} + static_cast<uint32_t>(args.width.step);
        const Bits row_step = Bits{} + static_cast<uint32_t>(args.height.step * args.width.size);
        Bits row_index = Bits{} + static_cast<uint32_t>(index + first);
        Element* row = sums + first * args.width.sum_step + channel;
        const int64_t step = args.width.step * args.width.sum_step;
        const auto offer_rows = [&](int64_t count) CONVOPS_ALWAYS {
            for (; rows > 0;
                 --rows, row += args.height.step * args.height.sum_step, row_index += row_step) {
                Element* tap = row;
                Bits tap_index = row_index;
                _Pragma("GCC unroll 3") for (int64_t t = 0; t < count;
                                             ++t, tap += step, tap_index += tap_step) {
                    Vec totals[Tile::kCount];
                    Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
                        totals[v] = as<Vec>(gradients[v] & (winners[v] == tap_index));
                        if constexpr (kDtype == DType::kF32) totals[v] += tile.read(tap, v);
                    });
                    Tile::for_each_vector([&](int v) CONVOPS_ALWAYS {
                        tile.template write<kDtype>(totals[v], tap, v);
                    });
                }
            }
        };
        if (taps == 2) return offer_rows(2);  // the usual widths get straight-line code
        if (taps == 3) return offer_rows(3);
        offer_rows(taps);
    }

    template <class Tile>
    static void sweep(const ScatterArgs& given, Range channels) {
        const ScatterArgs args = given;  // a copy, which the stores cannot alias
        const int64_t rows = *args.height.counts;
        for (int64_t d = 0; d < *args.depth.counts * args.depth.step; d += args.depth.step) {
            const uint32_t index = first_index(args) + d * args.height.size * args.width.size;
            Element* sums = static_cast<Element*>(args.sums) + d * args.depth.sum_step;
            for (int64_t pixel = 0; pixel < args.pixels.count; ++pixel) {
                for (int64_t c = channels.begin; c < channels.end; c += Tile::kElements) {
                    offer(args, Tile{channels.end - c}, pixel, c, rows, index, sums);
                }
            }
        }
    }
};

template <int kMostVectors>
struct ScatterByTap {
    using Args = ScatterArgs;
    static constexpr KernelShape kShape{.mr = 1, .nr = int64_t{kMostVectors} * kLanes};

    static void run(const Args& args) {
        if (args.dtype == DType::kF32) {
            return sweep_vectors<kMostVectors, TapOffers<DType::kF32>>(args, args.channels.count);
        }
        sweep_vectors<kMostVectors, TapOffers<DType::kS16>>(args, args.channels.count);
    }
};

// For windows of any size, with adjacent taps. A vector of indices is taken apart into offsets,
// which must fit 32 bits, and then each value goes to its own.
struct ScatterByIndex {
    using Args = ScatterArgs;
    static constexpr KernelShape kShape{.mr = 1, .nr = kLanes};

    // Leaves the remainder. Half a step keeps rounding from reaching the next quotient.
    CONVOPS_INLINE static Bits divide(Bits& number, int64_t divisor, float reciprocal) {
        const Bits bounded = number & static_cast<uint32_t>(kMostSplitIndex - 1);
        const Vec quotient = (__builtin_convertvector(as<Ints>(bounded), Vec) + 0.5F) * reciprocal;
        const Bits whole = as<Bits>(__builtin_convertvector(quotient, Ints));
        number -= whole * static_cast<uint32_t>(divisor);
        return whole;
    }

    // The offsets of a block of indices, or -1 for those outside their windows.
    template <int kRank, bool kIsPlanar>
    [[gnu::noinline]] static void locate(const Args& args, Range outer, Range inner, Ints* places) {
        const auto bits = [](int64_t value) { return Bits{} + static_cast<uint32_t>(value); };
        const int64_t index_step = (kIsPlanar ? args.channels : args.pixels).index_step;
        const float per_row = 1 / static_cast<float>(args.width.size);
        const float per_plane = 1 / static_cast<float>(args.height.size);
        const Bits corner = bits(first_index(args));
        const Bits rows = bits(*args.height.counts);
        const Bits planes = bits(*args.depth.counts);
        const auto place_of = [&](auto tile, int64_t o, int64_t i) CONVOPS_ALWAYS {
            const auto of_pixel = [&](const int32_t* table) CONVOPS_ALWAYS {
                if constexpr (!kIsPlanar) return bits(table[o]);
                return as<Bits>(tile.read(reinterpret_cast<const float*>(table) + i, 0));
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
                    const auto* places = reinterpret_cast<const int32_t*>(line);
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
                            std::is_same_v<Element, float> ? sums[place] + values[i] : values[i];
                    }
                }
            }
        }
    }

    static void run(const Args& args) {
        if (args.dtype == DType::kF32) return scatter<float>(args);
        scatter<uint16_t>(args);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
