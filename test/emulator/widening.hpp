// Elements as the matrix instructions read them.
#pragma once

#include <cstring>
#include <vector>

#include "core/base/dtype.hpp"

namespace convops::emulator {

template <class Bits>
Bits element_bits(const void* elements, int i) {
    Bits bits{};
    std::memcpy(&bits, static_cast<const std::byte*>(elements) + i * sizeof bits, sizeof bits);
    return bits;
}

// A TF32 multiplier ignores the low 13 bits.
inline float tf32_element(const void* elements, int i) {
    return std::bit_cast<float>(element_bits<uint32_t>(elements, i) & ~0x1fffU);
}

// Every 16-bit value, since each instruction converts all the operands that it reads.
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
