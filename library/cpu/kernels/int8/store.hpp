// From a tile of s32 sums to the result. Codes are made and stored from registers; what is rare, or
// long, is done in loops on the tile in memory. Every path takes the f32 steps of
// core/problem/requantize.hpp, so this must be built with -ffp-contract=off.
#pragma once

#include "core/problem/requantize.hpp"
#include "cpu/kernels/conv/tile_store.hpp"
#include "cpu/kernels/int8/words.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr int kMaxTileVectors = 4;  // of a row: their codes fill one vector

// The last steps: from values that have the output's scale, to codes.
class CodeWriter {
public:
    CONVOPS_INLINE explicit CodeWriter(const Requantization& requantization)
        : highest_(splat(requantization.highest)),
          zero_points_(splat_word(requantization.zero_points)),
          lowest_(as<Bytes>(splat_word(requantization.lowest_codes))),
          flips_(as<Bytes>(splat_word(requantization.flips))) {}

    template <int kVectors>
    CONVOPS_INLINE Bytes codes(const Vec (&values)[kVectors]) const {
        Ints whole[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            whole[v] = round_to_ints(highest_ < values[v] ? highest_ : values[v]);
        }
        const Bytes packed = pack_codes(whole[0], whole[1 % kVectors], whole[2 % kVectors],
                                        whole[3 % kVectors], zero_points_);
        return (packed > lowest_ ? packed : lowest_) ^ flips_;
    }

private:
    Vec highest_;
    Ints zero_points_;
    Bytes lowest_;
    Bytes flips_;
};

template <int kCount>
CONVOPS_INLINE void store_first_bytes(Bytes value, uint8_t* to) {
    if constexpr (std::has_single_bit(unsigned{kCount})) {
        using Part [[gnu::vector_size(kCount)]] = uint8_t;
        const auto first = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) -> Part {
            return __builtin_shufflevector(value, value, kIndex...);
        };
        store_vector(first(std::make_index_sequence<kCount>{}), to);
    } else if constexpr (kMasksBytes) {
        store_some_bytes(value, to, kCount);
    } else {
        std::memcpy(to, &value, kCount);
    }
}

template <Activation kActivation>
CONVOPS_INLINE void activate_all(Vec* values, int64_t count, const EpilogueF64& given) {
    const Epilogue epilogue = given;
    for (int64_t i = 0; i < count; ++i) {
        values[i] = ReproducibleMath<Vec, Bits>::activate(kActivation, epilogue, values[i]);
    }
}

// Activates and stores a tile of values, whose rows are `vectors` apart.
[[gnu::noinline]] inline void finish_values(Vec* values, int64_t vectors,
                                            const Int8StoreArgs& store, const TilePlace& place) {
    const Requantization requantization = *store.requantization;
    const EpilogueF64& epilogue = *requantization.epilogue;
    const auto activate_if = [&]<Activation... kActivations>() {
        ((epilogue.activation == kActivations
              ? activate_all<kActivations>(values, place.rows * vectors, epilogue)
              : void()),
         ...);
    };
    using enum Activation;
    activate_if.operator()<kRelu, kClamp, kLeakyRelu, kGelu, kGeluTanh, kSilu, kHardswish, kSigmoid,
                           kTanh, kHardsigmoid, kElu, kMish>();

    const auto [row_offsets, first_row, rows, first_column, columns] = place;
    if (is_int8(requantization.dtype)) {
        const CodeWriter writer(requantization);
        uint8_t* first = static_cast<uint8_t*>(store.c) + first_column;
        for (int64_t r = 0; r < rows; ++r, values += vectors) {
            Vec scaled[kMaxTileVectors];
            CONVOPS_UNROLL
            for (int v = 0; v < kMaxTileVectors; ++v) {
                scaled[v] = values[v < vectors ? v : 0] * requantization.output_scale;
            }
            store_bytes(writer.codes(scaled), first + row_offsets[r], columns);
        }
        return;
    }
    with_float_dtype(requantization.dtype, [&]<DType kDtype>() {
        auto* first = static_cast<typename Codec<kDtype>::Element*>(store.c) + place.first_column;
        for (int64_t r = 0; r < place.rows; ++r, values += vectors) {
            for (int64_t c = 0; c < place.columns; c += kLanes) {
                Codec<kDtype>::write(values[c / kLanes], first + place.row_offsets[r] + c,
                                     lanes_left(place.columns - c));
            }
        }
    });
}

// addend - its zero point, for `count` lanes.
inline Vec read_addend(const Int8StoreArgs& store, int64_t offset, int64_t count) {
    const Requantization& requantization = *store.requantization;
    const DType dtype = requantization.addend_dtype;
    if (is_int8(dtype)) {
        const uint8_t* codes = static_cast<const uint8_t*>(store.addend) + offset;
        return to_floats(widen_some_codes(codes, dtype == DType::kS8, count) -
                         requantization.addend_zero_point);
    }
    Vec values{};
    with_float_dtype(dtype, [&]<DType kDtype>() {
        using Element = typename Codec<kDtype>::Element;
        values = Codec<kDtype>::read(static_cast<const Element*>(store.addend) + offset, count);
    });
    return values;
}

// The values of sums that started from `bias`, and may have wrapped for that reason alone.
inline Vec unwrapped(Ints sums, const int32_t* bias) {
    Vec values{};
    for (int i = 0; i < kLanes; ++i) {
        const auto unbiased = static_cast<int32_t>(int64_t{sums[i]} - bias[i]);
        values[i] = static_cast<float>(int64_t{unbiased} + bias[i]);
    }
    return values;
}

// Any epilogue, on a tile that holds the bits of its sums.
[[gnu::noinline]] inline void finish_sums(Vec* tile, int64_t vectors, const Int8StoreArgs& store,
                                          const TilePlace& place) {
    const Requantization& requantization = *store.requantization;
    for (int64_t r = 0; r < place.rows; ++r) {
        for (int64_t c = 0; c < place.columns; c += kLanes) {
            const int64_t column = place.first_column + c;
            const int64_t offset = place.row_offsets[r] + column;
            const int64_t count = lanes_left(place.columns - c);
            Vec& value = tile[r * vectors + c / kLanes];
            Ints sum = as<Ints>(value);
            if (store.window_sums) {
                sum = minus_product(sum, load<Ints>(store.weights_zero_points + column),
                                    load<Ints>(store.window_sums + offset));
            }
            if (requantization.dtype == DType::kS32) {
                store_bytes(as<Bytes>(sum), static_cast<uint8_t*>(store.c) + offset * kWordBytes,
                            count * kWordBytes);
                continue;
            }
            value = store.large_bias ? unwrapped(sum, store.large_bias + column) : to_floats(sum);
            if (store.divisor != 1) value /= store.divisor;
            value *= load(store.scale + column);
            if (store.bias) value += load(store.bias + column);
            if (store.addend) {
                value += read_addend(store, offset, count) * requantization.addend_scale;
            }
        }
    }
    if (requantization.dtype != DType::kS32) finish_values(tile, vectors, store, place);
}

template <int kVectors>
CONVOPS_INLINE void add_terms(Vec (&values)[kVectors], const Int8StoreArgs& store, int64_t column,
                              int64_t offset) {
    const Requantization& requantization = *store.requantization;
    if (store.bias) {
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) values[v] += load(store.bias + column + v * kLanes);
    }
    if (!store.addend) return;
    const uint8_t* codes = static_cast<const uint8_t*>(store.addend) + offset;
    const auto add = [&]<bool kIsSigned>() {
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            const Ints term =
                widen_codes<kIsSigned>(codes + v * kLanes) - requantization.addend_zero_point;
            values[v] += to_floats(term) * requantization.addend_scale;
        }
    };
    if (requantization.addend_dtype == DType::kS8) return add.template operator()<true>();
    add.template operator()<false>();
}

// `sums` holds the bits of s32 values.
template <bool kAverages = false, int kRows, int kVectors>
CONVOPS_INLINE void store_sums(const Vec (&sums)[kRows][kVectors], const Int8StoreArgs& store,
                               const TilePlace place) {
    static_assert(kVectors <= kMaxTileVectors);
    constexpr int kNr = kVectors * kLanes;
    const Requantization& requantization = *store.requantization;
    const StorePath path = requantization.path;
    const bool is_whole = place.columns == kNr;
    Vec tile[kRows * kVectors];
    if (path == StorePath::kGeneral || (!is_whole && (!kMasksBytes || store.addend))) [[unlikely]] {
        CONVOPS_UNROLL
        for (int i = 0; i < kRows * kVectors; ++i) tile[i] = sums[i / kVectors][i % kVectors];
        return finish_sums(tile, kVectors, store, TilePlace(place));
    }
    const auto value_of = [&](Vec sum) CONVOPS_ALWAYS {
        const Vec value = to_floats(as<Ints>(sum));
        return kAverages ? value / store.divisor : value;
    };
    const CodeWriter writer(requantization);
    const float* scale = store.scale + place.first_column;
    uint8_t* first = static_cast<uint8_t*>(store.c) + place.first_column;
    if (path == StorePath::kScale && is_whole) [[likely]] {
        Vec scales[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) scales[v] = load(scale + v * kLanes);
        CONVOPS_UNROLL
        for (int r = 0; r < kRows; ++r) {
            Vec values[kVectors];
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) values[v] = value_of(sums[r][v]) * scales[v];
            store_first_bytes<kNr>(writer.codes(values), first + place.row_offsets[r]);
        }
        return;
    }
    CONVOPS_UNROLL
    for (int r = 0; r < kRows; ++r) {
        const int64_t offset = place.row_offsets[r];
        Vec values[kVectors];
        CONVOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            values[v] = value_of(sums[r][v]) * load(scale + v * kLanes);
        }
        add_terms(values, store, place.first_column, offset + place.first_column);
        if (path == StorePath::kActivated) {
            CONVOPS_UNROLL
            for (int v = 0; v < kVectors; ++v) tile[r * kVectors + v] = values[v];
            continue;
        }
        CONVOPS_UNROLL
        for (Vec& value : values) value *= requantization.output_scale;
        const Bytes codes = writer.codes(values);
        if (kMasksBytes && !is_whole) {
            store_some_bytes(codes, first + offset, place.columns);
        } else {
            store_first_bytes<kNr>(codes, first + offset);
        }
    }
    if (path == StorePath::kActivated) finish_values(tile, kVectors, store, TilePlace(place));
}

}  // namespace convops::cpu::CONVOPS_ISA
