// Stores a register tile, with the epilogue and the conversion. The usual case stays in registers.
// Every other one spills the tile and takes a rolled loop, which all the micro-kernels share.
#pragma once

#include "cpu/kernels/args/conv.hpp"
#include "cpu/kernels/data/activations.hpp"
#include "cpu/kernels/simd/codec.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Which results of a TileStore a tile holds.
struct TilePlace {
    const int64_t* row_offsets;
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t columns;
};

CONVOPS_INLINE const RealEpilogue& epilogue_of(const TileStore& store) {
    return *static_cast<const RealEpilogue*>(store.epilogue);
}

CONVOPS_INLINE const Real* bias_of(const TileStore& store) {
    return static_cast<const Real*>(store.bias);
}

// Row r of the tile starts at sums[r * pitch]. Defined once for each instruction set, in isa.cpp.
void store_spilled_tile(const Vec* sums, int pitch, const TileStore& store, const TilePlace& place);

// Likewise, for any activation but PReLU.
void activate_vectors(Vec* values, int count, const RealEpilogue& epilogue);

// Fetches the cache lines of a tile while its sums are being made.
template <DType kDtype, int kRows, int kVectors>
CONVOPS_INLINE void prefetch_tile(const void* first, const int64_t* row_offsets) {
    constexpr int kLineElements = kCacheLineBytes / size_of(kDtype);
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) {
        const auto* row =
            static_cast<const typename Codec<kDtype>::Element*>(first) + row_offsets[r];
        CONVOPS_UNROLL
        for (int c = 0; c < kVectors * kLanes; c += kLineElements) __builtin_prefetch(row + c, 1);
    }
}

// The same for the addend of a store, or else its results, if they have the usual dtype.
template <DType kUsual, int kRows, int kVectors>
CONVOPS_INLINE void prefetch_results(const TileStore& store, const TilePlace& place) {
    if (store.dtype != kUsual) return;
    using Element = typename Codec<kUsual>::Element;
    const auto* first = static_cast<const Element*>(store.addend ? store.addend : store.c);
    prefetch_tile<kUsual, kRows, kVectors>(first + place.first_column, place.row_offsets);
}

// Rounds and writes rows of whole vectors. Tiles of every height share this.
template <int kVectors>
[[gnu::noinline]] void write_rounded_rows(const Vec* values, void* c, DType dtype,
                                          const int64_t* row_offsets, int64_t rows) {
    with_dtype<DType::kF16, DType::kBF16>(dtype, [&]<DType kDtype>() CONVOPS_ALWAYS {
        for (int64_t r = 0; r < rows; ++r, values += kVectors) {
            uint16_t* row = static_cast<uint16_t*>(c) + row_offsets[r];
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                Codec<kDtype>::write(values[v], row + v * kLanes, kLanes);
            }
        }
    });
}

template <int kRows, int kVectors>
CONVOPS_INLINE void add_row_biases(Vec (&sums)[kRows][kVectors], const Real* biases) {
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) {
        const Vec bias = splat(biases[r]);
        CONVOPS_UNROLL
        for (Vec& sum : sums[r]) sum += bias;
    }
}

// For a ReLU or a clamp.
template <int kRows, int kVectors>
CONVOPS_INLINE void clamp_tile(Vec (&sums)[kRows][kVectors], const RealEpilogue& epilogue) {
    const auto at = [&](int i) CONVOPS_ALWAYS -> Vec& { return sums[i / kVectors][i % kVectors]; };
    const bool is_relu = epilogue.activation == Activation::kRelu;
    const Vec low = splat(is_relu ? 0 : epilogue.clamp_min);
    CONVOPS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) at(i) = at_least(at(i), low);
    if (is_relu) return;
    const Vec high = splat(epilogue.clamp_max);
    CONVOPS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) at(i) = at_most(at(i), high);
}

// For results of kDtype; or, where that is f32, for whole rows of 16-bit results with no addend.
template <DType kDtype, int kRows, int kVectors>
class RegisterStore {
public:
    using Element = typename Codec<kDtype>::Element;
    using Sums = Vec[kRows][kVectors];

    CONVOPS_INLINE static bool takes(const TileStore& store, const TilePlace& place) {
        const int64_t tail = place.columns - (kVectors - 1) * kLanes;
        const bool can_round = kDtype == DType::kF32 && tail == kLanes && !store.addend;
        return (store.dtype == kDtype || can_round) && place.rows == kRows &&
               (kMasksTails ? tail > 0 : tail == kLanes) &&
               (!store.epilogue || is_usual(epilogue_of(store)));
    }

    CONVOPS_INLINE RegisterStore(Sums& sums, const TilePlace& place)
        : sums_(sums), place_(place), tail_(place.columns - (kVectors - 1) * kLanes) {}

    CONVOPS_INLINE void store(const TileStore& to) const {
        Element* c = static_cast<Element*>(to.c) + place_.first_column;
        if (kDtype == kRealDtype && to.accumulate) add_memory(c);
        if (to.epilogue) {
            if (to.bias) add_bias(to);
            if (to.addend) {
                add_memory(static_cast<const Element*>(to.addend) + place_.first_column);
            }
            activate(epilogue_of(to));
        }
        if constexpr (kDtype == DType::kF32) {
            if (to.dtype != kDtype) [[unlikely]] {
                Vec values[kRows * kVectors];
                CONVOPS_UNROLL
                for (int i = 0; i < kRows * kVectors; ++i) values[i] = at(i);
                return write_rounded_rows<kVectors>(
                    values, static_cast<uint16_t*>(to.c) + place_.first_column, to.dtype,
                    place_.row_offsets, kRows);
            }
        }
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) write_row<0>(sums_[r], c + place_.row_offsets[r]);
    }

private:
    // Adds alone, which AMD's processors do beside the next tile's multiply-adds.
    CONVOPS_INLINE static bool is_usual(const RealEpilogue& epilogue) {
        return epilogue.alpha == 1 && epilogue.beta == 1;
    }

    static constexpr bool is_masked(int v) { return kMasksTails && v == kVectors - 1; }

    template <DType kRead>
    CONVOPS_INLINE Vec read(const typename Codec<kRead>::Element* row, int v) const {
        if (is_masked(v)) return Codec<kRead>::decode(load_n(row + v * kLanes, tail_));
        return Codec<kRead>::read(row + v * kLanes, kLanes);
    }

    // The vectors of a row from kFirst on.
    template <int kFirst>
    CONVOPS_INLINE void write_row(const Vec (&sums)[kVectors], Element* row) const {
        Element* to = row + kFirst * kLanes;
#ifdef CONVOPS_HAS_BF16_SHUFFLES
        if constexpr (kDtype == DType::kBF16 && kFirst + 2 <= kVectors) {
            store_two_as_bfloat16(sums[kFirst], sums[kFirst + 1], to,
                                  kLanes + (is_masked(kFirst + 1) ? tail_ : kLanes));
            return write_row<kFirst + 2>(sums, row);
        }
#endif
        if constexpr (is_masked(kFirst)) {
            store_n(Codec<kDtype>::encode(sums[kFirst]), to, tail_);
        } else if constexpr (kFirst < kVectors) {
            Codec<kDtype>::write(sums[kFirst], to, kLanes);
            write_row<kFirst + 1>(sums, row);
        }
    }

    CONVOPS_INLINE void add_memory(const Element* first) const {
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            const Element* row = first + place_.row_offsets[r];
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) sums_[r][v] += read<kDtype>(row, v);
        }
    }

    CONVOPS_INLINE void add_bias(const TileStore& to) const {
        if (to.bias_by_row) return add_row_biases(sums_, bias_of(to) + place_.first_row);
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            const Vec bias = read<kRealDtype>(bias_of(to) + place_.first_column, v);
            CONVOPS_UNROLL
            for (int r = 0; r < kRows; ++r) sums_[r][v] += bias;
        }
    }

    CONVOPS_INLINE void activate(const RealEpilogue& epilogue) const {
        if (epilogue.activation == Activation::kNone) return;
        if (epilogue.activation > Activation::kClamp) {  // these need the registers for themselves
            Vec values[kRows * kVectors];
            CONVOPS_UNROLL
            for (int i = 0; i < kRows * kVectors; ++i) values[i] = at(i);
            activate_vectors(values, kRows * kVectors, epilogue);
            CONVOPS_UNROLL
            for (int i = 0; i < kRows * kVectors; ++i) at(i) = values[i];
            return;
        }
        clamp_tile(sums_, epilogue);
    }

    CONVOPS_INLINE Vec& at(int i) const { return sums_[i / kVectors][i % kVectors]; }

    Sums& sums_;
    const TilePlace& place_;
    int64_t tail_;  // the columns of the last vector
};

template <int kRows, int kVectors>
CONVOPS_INLINE void spill_and_store(Vec (&sums)[kRows][kVectors], const TileStore& store,
                                    const TilePlace& place) {
    // Copies, since what has its address taken cannot live in registers.
    const TilePlace spilled_place = place;
    Vec spilled[kRows * kVectors];
    CONVOPS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) spilled[i] = sums[i / kVectors][i % kVectors];
    store_spilled_tile(spilled, kVectors, store, spilled_place);
}

// kUsual is the result's dtype that is worth a path in registers.
template <DType kUsual, int kRows, int kVectors>
CONVOPS_INLINE void store_tile(Vec (&sums)[kRows][kVectors], const TileStore& store,
                               const TilePlace& place) {
    using InRegisters = RegisterStore<kUsual, kRows, kVectors>;
    if (InRegisters::takes(store, place)) [[likely]] {
        return InRegisters(sums, place).store(store);
    }
    spill_and_store(sums, store, place);
}

}  // namespace convops::cpu::CONVOPS_ISA
