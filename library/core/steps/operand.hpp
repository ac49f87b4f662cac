// A tensor that a step of a graph reads or writes, as a back end sees it.
#pragma once

#include <array>

#include "core/base/dtype.hpp"
#include "core/problem/requantize.hpp"

namespace convops::core {

inline constexpr int kMaxRank = 6;
inline constexpr int kMaxStepOperands = 8;
inline constexpr int kCodeCount = 256;  // of an 8-bit type

using Dims = std::array<int64_t, kMaxRank>;

// A stored integer, or code, stands for (code - zero_point) * scale.
struct Quantization {
    float scale = 1;
    int32_t zero_point = 0;

    constexpr float to_real(int32_t code) const {
        return rounded_product(static_cast<float>(code) - static_cast<float>(zero_point), scale);
    }

    // It saturates. An s32 is stored only from a whole number, and has no scale or zero point.
    constexpr int32_t to_code(float real, DType dtype) const {
        if (dtype == DType::kS32) {
            if (real >= 0x1p31F) return INT32_MAX;
            return real > -0x1p31F ? static_cast<int32_t>(real) : INT32_MIN;
        }
        return quantize(real / scale, dtype, zero_point);
    }

    bool operator==(const Quantization&) const = default;
};

struct StepOperand {
    DType dtype = DType::kF32;
    Dims strides{};  // in elements; zero where it is broadcast
    Quantization quantization{};

    constexpr float load(const void* data, int64_t offset) const {
        if (is_float(dtype)) return load_element(data, dtype, offset);
        return quantization.to_real(load_integer(data, dtype, offset));
    }

    constexpr void store(void* data, int64_t offset, float value) const {
        if (is_float(dtype)) return store_element(data, dtype, offset, value);
        store_integer(data, dtype, offset, quantization.to_code(value, dtype));
    }

    // The offset of element `index` of the first `rank` axes, in row-major order.
    constexpr int64_t offset(const Dims& dims, int rank, int64_t index) const {
        int64_t sum = 0;
        for (int i = rank - 1; i >= 0 && index != 0; --i) {
            sum += index % dims[i] * strides[i];
            index /= dims[i];
        }
        return sum;
    }
};

}  // namespace convops::core
