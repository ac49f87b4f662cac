// Cuts adjacent elements into tiles of vectors, without touching memory beyond them.
#pragma once

#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// The vectors of a tile that has `left` elements from its start to the end. A ragged last vector
// overlaps the one before it, which is in the same tile, so a tile must read before it writes. Only
// fewer elements than lanes make a partial vector.
template <int kVectors, bool kIsPartial>
struct VectorTile {
    static constexpr int kCount = kVectors;
    static constexpr int64_t kElements = int64_t{kVectors} * kLanes;

    // The mask tells the compiler that a partial vector is never whole.
    CONVOPS_INLINE int64_t lanes() const { return kIsPartial ? left & (kLanes - 1) : kLanes; }

    CONVOPS_INLINE int64_t offset(int v) const {
        if (kVectors == 1 || v < kVectors - 1) return int64_t{v} * kLanes;
        return (left < kElements ? left : kElements) - kLanes;
    }

    template <DType kDtype = kRealDtype>
    CONVOPS_INLINE Vec read(const typename Codec<kDtype>::Element* from, int v) const {
        return Codec<kDtype>::read(from + offset(v), lanes());
    }

    template <DType kDtype = kRealDtype>
    CONVOPS_INLINE void write(Vec value, typename Codec<kDtype>::Element* to, int v) const {
        Codec<kDtype>::write(value, to + offset(v), lanes());
    }

    template <class Visit>
    CONVOPS_INLINE static void for_each_vector(Visit visit) {
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) visit(v);
    }

    int64_t left;
};

// Calls Body::sweep<Tile>(args, elements) for at most two ranges of whole tiles, of nearly the same
// width. The wider ones come last, so that a ragged vector has another to overlap.
template <int kMostVectors, class Body, class Args>
CONVOPS_INLINE void sweep_vectors(const Args& args, int64_t count) {
    if (count < kLanes) return Body::template sweep<VectorTile<1, true>>(args, {0, count});
    const auto sweep = [&]<int... kLess>(int64_t width, Range elements,
                                         std::integer_sequence<int, kLess...>) {
        constexpr void (*kSweeps[])(
            const Args&, Range) = {Body::template sweep<VectorTile<kLess + 1, false>>...};
        if (elements.begin < elements.end) kSweeps[width - 1](args, elements);
    };
    const int64_t vectors = (count + kLanes - 1) / kLanes;
    const int64_t tiles = (vectors + kMostVectors - 1) / kMostVectors;
    const int64_t width = (vectors + tiles - 1) / tiles;
    const int64_t narrower_end = (tiles * width - vectors) * (width - 1) * kLanes;
    sweep(width - 1, {0, narrower_end}, std::make_integer_sequence<int, kMostVectors>{});
    sweep(width, {narrower_end, count}, std::make_integer_sequence<int, kMostVectors>{});
}

}  // namespace convops::cpu::CONVOPS_ISA
