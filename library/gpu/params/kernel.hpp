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
inline constexpr DType kDTypeOf = std::is_same_v<T, float>  ? DType::kF32
                                  : std::is_same_v<T, Half> ? DType::kF16
                                                            : DType::kBF16;

// Whether the build has tuned instances for a dtype; see CONVOPS_GPU_DTYPES.
constexpr bool is_built(DType dtype) {
    return (CONVOPS_GPU_DTYPE_MASK >> static_cast<int>(dtype) & 1) != 0;
}

// Returns make(T{}) for the element type of a dtype that is built, and else an empty result.
// Nothing is instantiated for the others.
template <class Result, class Make>
Result with_built_type(DType dtype, Make make) {
    const auto pick = [&]<class T>(T element) -> Result {
        if constexpr (is_built(kDTypeOf<T>)) {
            return make(element);
        } else {
            return {};
        }
    };
    if (dtype == DType::kF32) return pick(float{});
    return dtype == DType::kF16 ? pick(Half{}) : pick(BFloat16{});
}

}  // namespace convops::gpu
