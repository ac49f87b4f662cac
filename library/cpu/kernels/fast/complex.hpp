// Vectors of complex numbers, with their real and imaginary parts apart.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

struct Complex {
    Vec re;
    Vec im;
};

CONVOPS_INLINE Complex load_complex(const Real* from, int64_t im_offset = kLanes) {
    return {load(from), load(from + im_offset)};
}

CONVOPS_INLINE void store_complex(const Complex& value, Real* to, int64_t im_offset = kLanes) {
    store(value.re, to);
    store(value.im, to + im_offset);
}

CONVOPS_INLINE Complex operator+(const Complex& a, const Complex& b) {
    return {a.re + b.re, a.im + b.im};
}

CONVOPS_INLINE Complex operator-(const Complex& a, const Complex& b) {
    return {a.re - b.re, a.im - b.im};
}

CONVOPS_INLINE Complex times(const Complex& a, const Complex& b) {
    return {fma(-a.im, b.im, a.re * b.re), fma(a.re, b.im, a.im * b.re)};
}

CONVOPS_INLINE Complex times_conjugate(const Complex& a, const Complex& b) {
    return {fma(a.im, b.im, a.re * b.re), fma(-a.re, b.im, a.im * b.re)};
}

}  // namespace convops::cpu::CONVOPS_ISA
