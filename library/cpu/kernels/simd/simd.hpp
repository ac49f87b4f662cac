// The vector type of this translation unit's instruction set, in namespace cpu::CONVOPS_ISA.
//
// Arithmetic, comparisons and ?: come from the compiler's vector extension. The rest comes from
// Highway or, with CONVOPS_PORTABLE_LANES, from plain loops: those serve a processor that has no
// tuned instruction set, and let the tests run 16-lane tiles on any machine.
//
// Kernel sources are built with wide instruction-set flags. So that none of that code can be linked
// into a baseline caller, all that they define stays in their namespace, and their tables are
// constant data.
#pragma once

#include <cassert>
#include <cstring>
#include <utility>

#include "cpu/kernels/args/contract.hpp"

#ifndef CONVOPS_PORTABLE_LANES
#include <hwy/highway.h>
#endif

#define CONVOPS_UNROLL _Pragma("GCC unroll 64")
#define CONVOPS_ROLLED _Pragma("GCC unroll 1")
#define CONVOPS_INLINE [[gnu::always_inline]] inline
#define CONVOPS_ALWAYS __attribute__((always_inline))  // inlines a lambda

namespace convops::cpu::CONVOPS_ISA {

// What a lane holds, and an integer of its size.
#ifdef CONVOPS_ISA_F64
using Real = double;
using LaneBits = uint64_t;
#else
using Real = float;
using LaneBits = uint32_t;
#endif
inline constexpr int kLaneBytes = sizeof(Real);

#ifdef CONVOPS_PORTABLE_LANES
inline constexpr int kLanes = CONVOPS_PORTABLE_LANES * kWordBytes / kLaneBytes;
#else
namespace hn = hwy::HWY_NAMESPACE;
inline constexpr int kLanes = HWY_LANES(Real);
static_assert(kLanes * kLaneBytes >= 16 && kLanes <= kMaxLanes,
              "the flags must select a fixed-width target");
#endif

inline constexpr int kRegisters = CONVOPS_ISA_REGISTERS;
inline constexpr int kRegisterBytes = kLanes * kLaneBytes;

inline constexpr DType kNativeDtype = DType::CONVOPS_ISA_DTYPE;
inline constexpr DType kRealDtype = real_dtype(kNativeDtype);

// Whether a product can take its factor from any lane of a vector, as NEON's can.
#if defined(__aarch64__) && !defined(CONVOPS_PORTABLE_LANES)
#define CONVOPS_MULTIPLIES_BY_LANE
inline constexpr bool kMultipliesByLane = true;
#else
inline constexpr bool kMultipliesByLane = false;
#endif

using Vec = Real __attribute__((vector_size(kRegisterBytes)));
using Ints = std::make_signed_t<LaneBits> __attribute__((vector_size(kRegisterBytes)));
using Bits = LaneBits __attribute__((vector_size(kRegisterBytes)));
using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));

template <class To, class From>
CONVOPS_INLINE To as(From value) {
    return __builtin_bit_cast(To, value);
}

template <class V = Vec>
CONVOPS_INLINE V load(const void* from) {
    V value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

CONVOPS_INLINE void store(Vec value, Real* to) {
    // Unlike memcpy, a store of floats lets the compiler keep pointers and counts in registers.
    using Unaligned [[gnu::aligned(kLaneBytes)]] = Vec;
    *reinterpret_cast<Unaligned*>(to) = value;
}

CONVOPS_INLINE BlockOf<Real> typed(const RealBlock& block) {
    return {static_cast<Real*>(block.data), block.pitch, block.rows, block.columns};
}

// Keeps the compiler from rearranging the address arithmetic around a value.
template <class T>
CONVOPS_INLINE T opaque(T value) {
    asm volatile("" : "+r"(value));
    return value;
}

// Calls visit.operator()<i>() for each i below kCount.
template <int kCount, class Visit>
CONVOPS_INLINE void for_each_constant(Visit visit) {
    if constexpr (kCount > 1) for_each_constant<kCount - 1>(visit);
    visit.template operator()<kCount - 1>();
}

CONVOPS_INLINE Vec splat(Real value) { return value - Vec{}; }

CONVOPS_INLINE Ints lane_numbers() {
    Ints numbers{};
    CONVOPS_UNROLL
    for (int i = 0; i < kLanes; ++i) numbers[i] = i;
    return numbers;
}

CONVOPS_INLINE Ints is_nan(Vec value) {
    return value != value;  // NOLINT(misc-redundant-expression)
}

CONVOPS_INLINE int64_t lanes_left(int64_t count) { return count < kLanes ? count : kLanes; }

// The first `count` lanes, touching no other memory; the rest read as zero.
template <class V, class T>
CONVOPS_INLINE V load_lanes(const T* from, int64_t count) {
    V value{};
    for (int i = 0; i < count; ++i) value[i] = from[i];
    return value;
}

template <class V, class T>
CONVOPS_INLINE void store_lanes(V value, T* to, int64_t count) {
    for (int i = 0; i < count; ++i) to[i] = value[i];
}

extern const Isa kIsa;

template <class MicroKernel>
constexpr Kernel<typename MicroKernel::Args> describe() {
    KernelTypes types{kRealDtype, kRealDtype, kRealDtype};
    KernelReads reads;
    if constexpr (requires { MicroKernel::kTypes; }) types = MicroKernel::kTypes;
    if constexpr (requires { MicroKernel::kReads; }) reads = MicroKernel::kReads;
    return {&kIsa, types, MicroKernel::kShape, &MicroKernel::run, reads};
}

// The descriptors of some micro-kernels that take the same arguments.
template <class First, class... Rest>
inline constexpr Kernel<typename First::Args> table[] = {describe<First>(), describe<Rest>()...};

// Calls Body::run<rows>(call, first, repeats), for `rows` from 1 to kRows.
template <int kRows, class Body, class Args>
CONVOPS_INLINE void run_tiles(const Args& args, int64_t rows, int64_t first, int64_t repeats) {
    if (rows == kRows && repeats > 0) return Body::template run<kRows>(args, first, repeats);
    if constexpr (kRows > 1) run_tiles<kRows - 1, Body>(args, rows, first, repeats);
}

// Deals `count` rows into the fewest tiles of at most kRows, as evenly as can be, so that no tile
// is left with too few accumulators to hide latency.
template <int kRows, class Body, class Args>
CONVOPS_INLINE void for_even_tiles(const Args& args, int64_t count) {
    const int64_t tile_count = (count + kRows - 1) / kRows;
    if (tile_count == 0) return;
    const int64_t rows = count / tile_count;
    const int64_t taller = count % tile_count;
    run_tiles<kRows, Body>(args, rows + 1, 0, taller);
    run_tiles<kRows, Body>(args, rows, taller * (rows + 1), tile_count - taller);
}

}  // namespace convops::cpu::CONVOPS_ISA

#ifdef CONVOPS_PORTABLE_LANES
#include "cpu/kernels/simd/portable.hpp"
#else
#include "cpu/kernels/simd/highway.hpp"
#ifdef __x86_64__
#include "cpu/kernels/x86/instructions.hpp"
#else
#include "cpu/kernels/arm/instructions.hpp"
#endif
#endif

namespace convops::cpu::CONVOPS_ISA {

// Writes, or adds to memory, those of a vector's lanes that lie within `count`.
CONVOPS_INLINE void store_or_add(Vec value, Real* to, int64_t count, bool accumulate) {
    if (count >= kLanes) {
        store(accumulate ? value + load(to) : value, to);
    } else if (count > 0) {
        store_n(accumulate ? value + load_n(to, count) : value, to, count);
    }
}

// The greater of the two. NaN wins, and a tie keeps the first.
CONVOPS_INLINE Vec max_with_nan(Vec first, Vec second) {
    return unless_either_is_nan(second > first ? second : first, second, second);
}

}  // namespace convops::cpu::CONVOPS_ISA
