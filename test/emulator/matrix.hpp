// The primitives of gpu/platform/matrix_primitives.hpp on the host emulator.
#pragma once

#include "emulator/platform.hpp"

namespace convops::emulator {

inline bool flushes_half_subnormals = false;  // the matrix unit of the device that is running

struct Fragments {
    void* sums;  // s32 for 8-bit codes, else f32
    const void* a;
    const void* b;
    core::DType a_dtype;
    core::DType b_dtype;
};

template <class T>
Fragments fragments_of(void* sums, const void* a, const void* b) {
    return {sums, a, b, gpu::kDTypeOf<T>, gpu::kWeightsDTypeOf<T>};
}

void load_matrices(int at, bool transposed, void* registers);
void mma(Fragments fragments);
void mfma(int sums, Fragments fragments);
void wmma(int terms, Fragments fragments);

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
    emulator::mma(emulator::fragments_of<T>(sums.elements, &a, &b));
}

// Ties go away from zero. Infinities and NaN pass.
inline uint32_t round_to_tf32(uint32_t bits) {
    return (bits & 0x7f800000) == 0x7f800000 ? bits : (bits + 0x1000) & ~0x1fffU;
}

inline bool mfma_flushes_subnormals() { return emulator::flushes_half_subnormals; }

template <class T, class Sum, int kSums, int N>
void mfma(Vector<Sum, kSums>& sums, const Vector<T, N>& a, const Vector<T, N>& b) {
    emulator::mfma(kSums, emulator::fragments_of<T>(sums.elements, &a, &b));
}

template <class T, class Sum, int N>
void wmma(Vector<Sum, 8>& sums, const Vector<T, N>& a, const Vector<T, N>& b) {
    emulator::wmma(N, emulator::fragments_of<T>(sums.elements, &a, &b));
}

}  // namespace convops::gpu
