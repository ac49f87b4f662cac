// Loads pairs of bf16 values whose members lie apart.
#pragma once

#include "cpu/kernels/data/convert.hpp"

namespace convops::cpu::CONVOPS_ISA {

struct SplitPairs {
    using Element = uint16_t;

    CONVOPS_INLINE Vec read(const uint16_t* from, int64_t count) const {
        const Bits first = as<Bits>(Codec<DType::kBF16>::read(from, count));
        const Bits second = as<Bits>(Codec<DType::kBF16>::read(from + partner, count));
        return as<Vec>(first >> 16 | second);
    }

    int64_t partner;
};

inline void load_block_or_pairs(const Matrix& from, const Block& to) {
    if (!from.partner) return load_block(from, to);
    using Load = Copy<SplitPairs, Codec<DType::kF32>>;
    const SplitPairs reader{*from.partner};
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
            const uint16_t pair[] = {first[0], first[reader.partner]};
            std::memcpy(to.data + r * to.pitch + c, pair, sizeof pair);
        }
    }
}

}  // namespace convops::cpu::CONVOPS_ISA
