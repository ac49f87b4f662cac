// Copies between a matrix of any type and strides and a block of floats: by rows where the matrix's
// columns are adjacent, by register transposes where its rows are, and else element by element.
#pragma once

#include <type_traits>

#include "cpu/kernels/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Reads and writes up to a vector of adjacent elements.
template <DType kDtype>
struct Codec;

template <>
struct Codec<DType::kF32> {
    using Element = float;

    CONVOPS_INLINE static Vec read(const float* from, int64_t count) {
        return count == kLanes ? load(from) : load_n(from, count);
    }

    CONVOPS_INLINE static void write(Vec value, float* to, int64_t count) {
        deposit(value, to, count, false);
    }
};

template <DType kDtype>
    requires(kDtype == DType::kF16 || kDtype == DType::kBF16)
struct Codec<kDtype> {
    using Element = uint16_t;

    CONVOPS_INLINE static Vec read(const uint16_t* from, int64_t count) {
        const Shorts bits = count == kLanes ? load<Shorts>(from) : load_n(from, count);
        return kDtype == DType::kF16 ? from_half(bits) : as<Vec>(widen(bits) << 16);
    }

    CONVOPS_INLINE static void write(Vec value, uint16_t* to, int64_t count) {
        const Shorts bits = kDtype == DType::kF16 ? to_half(value) : to_bfloat16(value);
        if (count < kLanes) return store_n(bits, to, count);
        std::memcpy(to, &bits, sizeof bits);
    }

    CONVOPS_INLINE static Shorts to_bfloat16(Vec value) {
        const Bits bits = as<Bits>(value);
        const Bits nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
        return narrow((is_nan(value) ? bits | 0x400000 : nearest_even) >> 16);
    }
};

template <>
struct Codec<DType::kI64> {
    using Element = int64_t;
    using Longs = int64_t __attribute__((vector_size(8 * kLanes)));

    CONVOPS_INLINE static Vec read(const int64_t* from, int64_t count) {
        if (count < kLanes) {
            Ints value{};
            for (int i = 0; i < count; ++i) value[i] = static_cast<int32_t>(from[i]);
            return as<Vec>(value);
        }
        static_assert(std::endian::native == std::endian::little);
        return even_lanes(load(from), load(from + kLanes / 2));
    }

    CONVOPS_INLINE static void write(Vec value, int64_t* to, int64_t count) {
        if (count < kLanes) return store_lanes(as<Ints>(value), to, count);
        const Longs wide = __builtin_convertvector(as<Ints>(value), Longs);
        std::memcpy(to, &wide, sizeof wide);
    }
};

CONVOPS_INLINE void transpose(Vec (&square)[kLanes]) {
    CONVOPS_UNROLL
    for (int width = 1; width < kLanes; width *= 2) {
        Vec next[kLanes];
        CONVOPS_UNROLL
        for (int i = 0; i < kLanes / 2; ++i) {
            next[i] = even_lanes(square[2 * i], square[2 * i + 1]);
            next[kLanes / 2 + i] = odd_lanes(square[2 * i], square[2 * i + 1]);
        }
        CONVOPS_UNROLL
        for (int i = 0; i < kLanes; ++i) square[i] = next[i];
    }
}

template <DType kFrom, DType kTo>
struct Copy {
    using From = Codec<kFrom>;
    using To = Codec<kTo>;
    using Source = const typename From::Element*;
    using Target = typename To::Element*;

    static void rows(Source from, int64_t from_pitch, Target to, int64_t to_pitch, int64_t rows,
                     int64_t columns) {
        for (int64_t r = 0; r < rows; ++r, from += from_pitch, to += to_pitch) {
            int64_t c = 0;
            for (; c + kLanes <= columns; c += kLanes) {
                To::write(From::read(from + c, kLanes), to + c, kLanes);
            }
            if (c < columns) To::write(From::read(from + c, columns - c), to + c, columns - c);
        }
    }

    CONVOPS_INLINE static void square(Source from, int64_t from_pitch, Target to, int64_t to_pitch,
                                      int64_t height, int64_t width) {
        Vec lines[kLanes];
        CONVOPS_UNROLL
        for (int i = 0; i < kLanes; ++i, from += from_pitch) {
            lines[i] = i < height ? From::read(from, width) : Vec{};
        }
        transpose(lines);
        CONVOPS_UNROLL
        for (int i = 0; i < kLanes; ++i, to += to_pitch) {
            if (i < width) To::write(lines[i], to, height);
        }
    }

    // to[c][r] = from[r][c]. The outer loop is over the caller's lines, each of which is walked to
    // its end while the hardware prefetches it.
    static void transposed(Source from, int64_t from_pitch, Target to, int64_t to_pitch,
                           int64_t rows, int64_t columns, bool rows_outermost) {
        const int64_t outer_size = rows_outermost ? rows : columns;
        const int64_t inner_size = rows_outermost ? columns : rows;
        for (int64_t outer = 0; outer < outer_size; outer += kLanes) {
            for (int64_t inner = 0; inner < inner_size; inner += kLanes) {
                const int64_t r = rows_outermost ? outer : inner;
                const int64_t c = rows_outermost ? inner : outer;
                const Source source = from + r * from_pitch + c;
                const Target target = to + c * to_pitch + r;
                if (r + kLanes <= rows && c + kLanes <= columns) {
                    square(source, from_pitch, target, to_pitch, kLanes, kLanes);
                } else {
                    square(source, from_pitch, target, to_pitch, lanes_left(rows - r),
                           lanes_left(columns - c));
                }
            }
        }
    }
};

template <DType kDtype>
void load_as(const Matrix& from, const Block& to) {
    using Element = typename Codec<kDtype>::Element;
    using Load = Copy<kDtype, DType::kF32>;
    const auto* data = static_cast<const Element*>(from.data);
    if (from.column_stride == 1 || (to.columns == 1 && from.row_stride != 1)) {
        return Load::rows(data, from.row_stride, to.data, to.pitch, to.rows, to.columns);
    }
    if (from.row_stride == 1 && to.rows > 1) {
        return Load::transposed(data, from.column_stride, to.data, to.pitch, to.columns, to.rows,
                                true);
    }
    // Elements are gathered a good way ahead of their conversion, which else waits for the stores.
    constexpr int64_t kChunk = 256;
    Element gathered[kChunk];
    for (int64_t r = 0; r < to.rows; ++r) {
        for (int64_t c = 0; c < to.columns; c += kChunk) {
            const int64_t count = to.columns - c < kChunk ? to.columns - c : kChunk;
            const Element* line = data + r * from.row_stride + c * from.column_stride;
            for (int64_t i = 0; i < count; ++i) gathered[i] = line[i * from.column_stride];
            Load::rows(gathered, 0, to.data + r * to.pitch + c, 0, 1, count);
        }
    }
}

template <DType kDtype>
void store_as(const Block& from, const Matrix& to) {
    using Element = typename Codec<kDtype>::Element;
    using Store = Copy<DType::kF32, kDtype>;
    auto* data = static_cast<Element*>(to.data);
    if (to.column_stride == 1 || (from.columns == 1 && to.row_stride != 1)) {
        return Store::rows(from.data, from.pitch, data, to.row_stride, from.rows, from.columns);
    }
    if (to.row_stride == 1 && from.rows > 1) {
        return Store::transposed(from.data, from.pitch, data, to.column_stride, from.rows,
                                 from.columns, false);
    }
    Element converted[kLanes];
    for (int64_t r = 0; r < from.rows; ++r) {
        for (int64_t c = 0; c < from.columns; c += kLanes) {
            const int64_t count = lanes_left(from.columns - c);
            const Vec value = Codec<DType::kF32>::read(from.data + r * from.pitch + c, count);
            Codec<kDtype>::write(value, converted, kLanes);
            Element* line = data + r * to.row_stride + c * to.column_stride;
            for (int64_t i = 0; i < count; ++i) line[i * to.column_stride] = converted[i];
        }
    }
}

inline void load_block(const Matrix& from, const Block& to) {
    if (from.dtype == DType::kF32) return load_as<DType::kF32>(from, to);
    if (from.dtype == DType::kF16) return load_as<DType::kF16>(from, to);
    if (from.dtype == DType::kBF16) return load_as<DType::kBF16>(from, to);
    load_as<DType::kI64>(from, to);
}

inline void store_block(const Block& from, const Matrix& to) {
    if (to.dtype == DType::kF32) return store_as<DType::kF32>(from, to);
    if (to.dtype == DType::kF16) return store_as<DType::kF16>(from, to);
    if (to.dtype == DType::kBF16) return store_as<DType::kBF16>(from, to);
    store_as<DType::kI64>(from, to);
}

}  // namespace convops::cpu::CONVOPS_ISA
