// Makes pairs of bf16 values whose members lie apart.
#pragma once

#include "cpu/kernels/data/convert.hpp"

namespace convops::cpu::CONVOPS_ISA {

CONVOPS_INLINE Vec make_pairs(Vec first, Vec second) {
    return as<Vec>(as<Bits>(first) >> 16 | (as<Bits>(second) & 0xffff0000));
}

struct SplitPairs {
    using Element = uint16_t;

    CONVOPS_INLINE Vec read(const uint16_t* from, int64_t count) const {
        using BFloat16s = Codec<DType::kBF16>;
        return make_pairs(BFloat16s::read(from, count),
                          has_partner ? BFloat16s::read(from + partner, count) : Vec{});
    }

    bool has_partner;
    int64_t partner;
};

inline void load_pairs(const Matrix& from, std::optional<int64_t> partner, const Block& to) {
    using Load = Copy<SplitPairs, Codec<DType::kF32>>;
    const SplitPairs reader{partner.has_value(), partner ? *partner : 0};
    const auto* data = static_cast<const uint16_t*>(from.data);
    if (from.column_stride == 1) {
        return Load::rows(data, from.row_stride, to.data, to.pitch, to.rows, to.columns, reader);
    }
    if (from.row_stride == 1) {
        return Load::transposed(data, from.column_stride, to.data, to.pitch, to.columns, to.rows,
                                true, reader);
    }
    for (int64_t r = 0; r < to.rows; ++r) {
        for (int64_t c = 0; c < to.columns; ++c) {
            const uint16_t* first = data + r * from.row_stride + c * from.column_stride;
            const uint16_t pair[] = {first[0],
                                     reader.has_partner ? first[reader.partner] : uint16_t{}};
            std::memcpy(to.data + r * to.pitch + c, pair, sizeof pair);
        }
    }
}

// Going upwards, each partner is read before it is turned into a pair itself.
inline void pair_up(float* values, int64_t count, int64_t distance) {
    int64_t i = 0;
    for (; i + distance + kLanes <= count; i += kLanes) {
        store(make_pairs(load(values + i), load(values + i + distance)), values + i);
    }
    for (; i < count; i += kLanes) {
        const int64_t partners = count - i - distance;
        const Vec second =
            partners > 0 ? load_n(values + i + distance, lanes_left(partners)) : Vec{};
        const int64_t lanes = lanes_left(count - i);
        store_n(make_pairs(load_n(values + i, lanes), second), values + i, lanes);
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
