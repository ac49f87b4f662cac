// How host code names a kernel. Kernels are compiled in .cu files, which see no catalog, string or
// exception; families are ordinary C++, and receive kernels as these handles.
#pragma once

#include <type_traits>

#include "core/base/dtype.hpp"

namespace convops::gpu {

using namespace core;

template <class Params>
struct Kernel {
    const void* entry = nullptr;
    int threads = 0;  // the most that a block may have
};

template <class T>
inline constexpr DType kDTypeOf = DType::kDefault;
template <>
inline constexpr DType kDTypeOf<float> = DType::kF32;
template <>
inline constexpr DType kDTypeOf<Half> = DType::kF16;
template <>
inline constexpr DType kDTypeOf<BFloat16> = DType::kBF16;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kU8;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kS8;

// Whether the build has tuned instances for a dtype; see CONVOPS_GPU_DTYPES.
constexpr bool is_built(DType dtype) {
    return (CONVOPS_GPU_DTYPE_MASK >> static_cast<int>(dtype) & 1) != 0;
}

}  // namespace convops::gpu
