// Element types, and access to one element of any of them.
#pragma once

#include <array>

#include "core/base/float_formats.hpp"

namespace convops::core {

enum class DType : int32_t {
    // These have the values of the C API.
    kDefault,
    kF32,
    kF16,
    kBF16,
    kI64,
    kU8,
    kS8,
    kS32,
    kF64,
    kF8E4M3,
    kF8E5M2,
    // Only the operands of the CPU's micro-kernels have these.
    kS16 = 64,
    kFixed16,  // s16, in blocks that each have an f32 scale
};

// Switches over DType have no default, so that the compiler lists those that a new type must join.
constexpr int64_t size_of(DType dtype) {
    switch (dtype) {
        case DType::kU8:
        case DType::kS8:
        case DType::kF8E4M3:
        case DType::kF8E5M2:
            return 1;
        case DType::kF16:
        case DType::kBF16:
        case DType::kS16:
        case DType::kFixed16:
            return 2;
        case DType::kS32:
        case DType::kDefault:
        case DType::kF32:
            return 4;
        case DType::kI64:
        case DType::kF64:
            return 8;
    }
    return 0;
}

// The floats that are summed in f32 with no scales. One problem, or graph, may have them all.
inline constexpr std::array kMixableFloats = {DType::kF32, DType::kF16, DType::kBF16};
inline constexpr std::array kInt8Dtypes = {DType::kU8, DType::kS8};
inline constexpr std::array kFp8Dtypes = {DType::kF8E4M3, DType::kF8E5M2};

constexpr bool is_mixable_float(DType dtype) {
    return dtype == DType::kF32 || dtype == DType::kF16 || dtype == DType::kBF16;
}

constexpr bool is_int8(DType dtype) { return dtype == DType::kU8 || dtype == DType::kS8; }
constexpr bool is_fp8(DType dtype) { return dtype == DType::kF8E4M3 || dtype == DType::kF8E5M2; }

constexpr bool is_float(DType dtype) {
    return is_mixable_float(dtype) || is_fp8(dtype) || dtype == DType::kF64;
}

// Whether its values come with scales. Such a problem is forward only.
constexpr bool is_scaled(DType dtype) { return is_int8(dtype) || is_fp8(dtype); }

// The reals of a problem of this dtype: the floats that its arithmetic is done in.
constexpr DType real_dtype(DType dtype) { return dtype == DType::kF64 ? dtype : DType::kF32; }

// A code is a value of an 8-bit integer type.
constexpr int32_t lowest_code(DType dtype) { return dtype == DType::kS8 ? -128 : 0; }
constexpr int32_t highest_code(DType dtype) { return lowest_code(dtype) + 255; }

// Element access for code that learns the type at run time. These two are for u8 to s32.
constexpr int32_t load_integer(const void* data, DType dtype, int64_t offset) {
    if (dtype == DType::kS32) return static_cast<const int32_t*>(data)[offset];
    if (dtype == DType::kS16) return static_cast<const int16_t*>(data)[offset];
    const int32_t byte = static_cast<const uint8_t*>(data)[offset];
    return dtype == DType::kS8 ? (byte ^ 128) - 128 : byte;
}

constexpr void store_integer(void* data, DType dtype, int64_t offset, int32_t value) {
    if (dtype == DType::kS32) {
        static_cast<int32_t*>(data)[offset] = value;
    } else if (dtype == DType::kS16) {
        static_cast<int16_t*>(data)[offset] = static_cast<int16_t>(value);
    } else {
        static_cast<uint8_t*>(data)[offset] = static_cast<uint8_t>(value);
    }
}

// These two take the integer types as well. A value that is stored as one must be whole, and fit.
template <class Real = float>
constexpr Real load_element(const void* data, DType dtype, int64_t offset) {
    switch (dtype) {
        case DType::kF16:
            return to_float(static_cast<const Half*>(data)[offset]);
        case DType::kBF16:
            return to_float(static_cast<const BFloat16*>(data)[offset]);
        case DType::kF8E4M3:
            return to_float(static_cast<const F8E4M3*>(data)[offset]);
        case DType::kF8E5M2:
            return to_float(static_cast<const F8E5M2*>(data)[offset]);
        case DType::kF64:
            return static_cast<Real>(static_cast<const double*>(data)[offset]);
        case DType::kU8:
        case DType::kS8:
        case DType::kS16:
        case DType::kS32:
            return static_cast<Real>(load_integer(data, dtype, offset));
        case DType::kDefault:
        case DType::kF32:
        case DType::kI64:  // indices and scaled blocks are never read one value at a time
        case DType::kFixed16:
            break;
    }
    return static_cast<const float*>(data)[offset];
}

template <class Real>
constexpr void store_element(void* data, DType dtype, int64_t offset, Real value) {
    const auto single = static_cast<float>(value);
    switch (dtype) {
        case DType::kF16:
            static_cast<Half*>(data)[offset] = from_float<Half>(single);
            return;
        case DType::kBF16:
            static_cast<BFloat16*>(data)[offset] = from_float<BFloat16>(single);
            return;
        case DType::kF8E4M3:
            static_cast<F8E4M3*>(data)[offset] = from_float<F8E4M3>(single);
            return;
        case DType::kF8E5M2:
            static_cast<F8E5M2*>(data)[offset] = from_float<F8E5M2>(single);
            return;
        case DType::kF64:
            static_cast<double*>(data)[offset] = value;
            return;
        case DType::kU8:
        case DType::kS8:
        case DType::kS16:
        case DType::kS32:
            store_integer(data, dtype, offset, static_cast<int32_t>(value));
            return;
        case DType::kDefault:
        case DType::kF32:
        case DType::kI64:  // nor written
        case DType::kFixed16:
            static_cast<float*>(data)[offset] = single;
    }
}

}  // namespace convops::core
