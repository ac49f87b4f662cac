// The primitives of gpu/platform/matrix_primitives.hpp on the host emulator.
#pragma once

#include "emulator/platform.hpp"

namespace convops::emulator {

struct Fragments {
    float* sums;
    const void* a;
    const void* b;
};

void load_matrices(int at, bool transposed, void* registers);
void mma(core::DType dtype, Fragments fragments);
void mfma(core::DType dtype, Fragments fragments);
void wmma(core::DType dtype, Fragments fragments);

}  // namespace convops::emulator

namespace convops::gpu {

template <bool kTransposed>
Vector<uint32_t, 4> load_matrices(int at) {
    Vector<uint32_t, 4> registers;
    emulator::load_matrices(at, kTransposed, &registers);
    return registers;
}

template <class T>
void mma(Vector<float, 4>& sums, const Vector<uint32_t, 4>& a, const Vector<uint32_t, 2>& b) {
    emulator::mma(kDTypeOf<T>, {sums.elements, &a, &b});
}

// Ties go away from zero. Infinities and NaN pass.
inline uint32_t round_to_tf32(uint32_t bits) {
    return (bits & 0x7f800000) == 0x7f800000 ? bits : (bits + 0x1000) & ~0x1fffU;
}

template <class T, int N>
void mfma(Vector<float, 4>& sums, const Vector<T, N>& a, const Vector<T, N>& b) {
    emulator::mfma(kDTypeOf<T>, {sums.elements, &a, &b});
}

template <class T>
void wmma(Vector<float, 8>& sums, const Vector<T, 16>& a, const Vector<T, 16>& b) {
    emulator::wmma(kDTypeOf<T>, {sums.elements, &a, &b});
}

}  // namespace convops::gpu
