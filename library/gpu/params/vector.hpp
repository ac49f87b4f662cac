// A few elements that are loaded and stored as one.
#pragma once

#include <cstddef>
#include <type_traits>

#include "core/base/integers.hpp"

namespace convops::gpu {

inline constexpr int kVectorBytes = 16;  // the widest access of a thread

// load_piece reaches this far past its base: AMD's buffer instructions take 32-bit offsets.
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 31;

// N is a power of two. Index it with constants only, or it leaves the registers.
template <class T, int N>
struct alignas(N * sizeof(T) < kVectorBytes ? N * sizeof(T) : kVectorBytes) Vector {
    T elements[N];

    constexpr T& operator[](int i) { return elements[i]; }
    constexpr const T& operator[](int i) const { return elements[i]; }
};

// The bits of a V as whole registers. Compilers split an access to 16-bit members.
template <class V>
using WordsOf = std::conditional_t<(sizeof(V) < 4), V, Vector<uint32_t, (sizeof(V) + 3) / 4>>;

}  // namespace convops::gpu
