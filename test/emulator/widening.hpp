// 16-bit elements as floats, by table: the matrix instructions convert every operand they read.
#pragma once

#include <vector>

#include "core/base/dtype.hpp"

namespace convops::emulator {

inline const float* widening_table(core::DType dtype) {
    static const std::vector<float> both = [] {
        std::vector<float> table(2 << 16);
        for (int bits = 0; bits < 1 << 16; ++bits) {
            table[bits] = to_float(core::Half{static_cast<uint16_t>(bits)});
            table[bits + (1 << 16)] = to_float(core::BFloat16{static_cast<uint16_t>(bits)});
        }
        return table;
    }();
    return both.data() + (dtype == core::DType::kF16 ? 0 : 1 << 16);
}

}  // namespace convops::emulator
