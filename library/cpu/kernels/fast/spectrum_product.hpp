// Matrix products of spectra, with frequencies in the lanes. Nothing is broadcast, so a tile may be
// as small as one channel by one block.
#pragma once

#include "cpu/kernels/args/fft.hpp"
#include "cpu/kernels/fast/complex.hpp"

namespace convops::cpu::CONVOPS_ISA {

CONVOPS_INLINE Real* entry_of(const Spectra& spectra, int64_t point, int64_t row, int64_t column) {
    return static_cast<Real*>(spectra.data.data()) + point * spectra.point_step +
           row * spectra.row_step + column * spectra.column_step;
}

template <int kMr, int kNr>
struct SpectrumProduct {
    using Args = SpectrumProductArgs;
    static constexpr KernelShape kShape{kMr, kNr};
    static_assert(2 * (kMr * kNr + kNr + 1) <= kRegisters, "the tile would spill");

    template <int kRows, int kColumns>
    CONVOPS_INLINE static void step(const Real* a, int64_t a_step, const Real* b, int64_t b_step,
                                    Complex (&sums)[kRows][kColumns]) {
        Complex factors[kColumns];
        CONVOPS_UNROLL
        for (int j = 0; j < kColumns; ++j) factors[j] = load_complex(b + j * b_step);
        CONVOPS_UNROLL
        for (int i = 0; i < kRows; ++i) {
            const Complex value = load_complex(a + i * a_step);
            CONVOPS_UNROLL
            for (int j = 0; j < kColumns; ++j) {
                Complex& sum = sums[i][j];
                sum.re = fma(value.im, factors[j].im, fma(value.re, factors[j].re, sum.re));
                sum.im = fma(-value.re, factors[j].im, fma(value.im, factors[j].re, sum.im));
            }
        }
    }

    template <int kRows, int kColumns>
    [[gnu::noinline]] static void tile(const Args& given, int64_t row, int64_t column) {
        const Args args = given;  // which no store can change
        for (int64_t point = args.points.begin; point < args.points.end; ++point) {
            const Real* a = entry_of(args.a, point, row, 0);
            const Real* b = entry_of(args.b, point, column, 0);
            Complex sums[kRows][kColumns] = {};
            CONVOPS_ROLLED
            for (int64_t k = 0; k < args.terms; ++k) {
                step(a, args.a.row_step, b, args.b.row_step, sums);
                a += args.a.column_step;
                b += args.b.column_step;
            }
            CONVOPS_UNROLL
            for (int i = 0; i < kRows * kColumns; ++i) {
                Real* const c = entry_of(args.c, point, row + i / kColumns, column + i % kColumns);
                const Complex& sum = sums[i / kColumns][i % kColumns];
                store_complex(args.accumulate ? sum + load_complex(c) : sum, c);
            }
        }
    }

    template <int kColumns, int kRows = kMr>
    CONVOPS_INLINE static void rows_from(const Args& args, int64_t row, int64_t column) {
        for (; row + kRows <= args.rows; row += kRows) tile<kRows, kColumns>(args, row, column);
        if constexpr (kRows > 1) rows_from<kColumns, kRows / 2>(args, row, column);
    }

    template <int kColumns>
    CONVOPS_INLINE static void columns_from(const Args& args, int64_t column) {
        for (; column + kColumns <= args.columns; column += kColumns) {
            rows_from<kColumns>(args, 0, column);
        }
        if constexpr (kColumns > 1) columns_from<kColumns / 2>(args, column);
    }

    static void run(const Args& args) { columns_from<kNr>(args, 0); }
};

}  // namespace convops::cpu::CONVOPS_ISA
