// The primitives of gpu/platform/matrix_primitives.hpp on the host emulator.
#pragma once

#include "emulator/platform.hpp"

namespace convops::emulator {

struct Fragments {
    void* sums;  // s32 for 8-bit codes, else f32
    const void* a;
    const void* b;
};

void load_matrices(int at, bool transposed, void* registers);
void mma(core::DType dtype, Fragments fragments);
void mfma(core::DType dtype, int sums, Fragments fragments);
void wmma(core::DType dtype, Fragments fragments);

}  // namespace convops::emulator

namespace convops::gpu {

template <bool kTransposed>
Vector<uint32_t, 4> load_matrices(int at) {
    Vector<uint32_t, 4> registers;
    emulator::load_matrices(at, kTransposed, &registers);
    return registers;
}

template <class T, class Sum>
void mma(Vector<Sum, 4>& sums, const Vector<uint32_t, 4>& a, const Vector<uint32_t, 2>& b) {
    emulator::mma(kDTypeOf<T>, {sums.elements, &a, &b});
}

// Ties go away from zero. Infinities and NaN pass.
inline uint32_t round_to_tf32(uint32_t bits) {
    return (bits & 0x7f800000) == 0x7f800000 ? bits : (bits + 0x1000) & ~0x1fffU;
}

template <class T, class Sum, int kSums, int N>
void mfma(Vector<Sum, kSums>& sums, const Vector<T, N>& a, const Vector<T, N>& b) {
    emulator::mfma(kDTypeOf<T>, kSums, {sums.elements, &a, &b});
}

template <class T, class Sum>
void wmma(Vector<Sum, 8>& sums, const Vector<T, 16>& a, const Vector<T, 16>& b) {
    emulator::wmma(kDTypeOf<T>, {sums.elements, &a, &b});
}

}  // namespace convops::gpu
