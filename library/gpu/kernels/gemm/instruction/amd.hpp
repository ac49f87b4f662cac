// AMD's matrix instructions, as LaneWarp takes them.
#pragma once

#include "gpu/kernels/gemm/instruction/lanes.hpp"
#include "gpu/platform/matrix_primitives.hpp"

namespace convops::gpu {

template <int kSize>
struct Square {
    static constexpr int kRows = kSize;
    static constexpr int kColumns = kSize;

    static constexpr int a_row(int lane) { return lane % kSize; }
    static constexpr int column(int lane) { return lane % kSize; }
};

// Terms in the fp8 format F8 as f16 or bf16, for a unit that cannot take them. Their order changes,
// but alike in both operands.
template <class Wide, class F8, class T, int N>
CONVOPS_DEVICE Vector<Wide, N> widened(const Vector<T, N>& terms) {
    const auto words = std::bit_cast<Vector<uint32_t, N / 4>>(terms);
    Vector<uint32_t, N / 2> pairs;
    CONVOPS_UNROLL
    for (int i = 0; i < N / 2; ++i) {
        pairs[i] = to_halves<F8>(words[i / 2])[i % 2];
        if constexpr (std::is_same_v<Wide, BFloat16>) {  // no bit is lost, so none is rounded
            const auto singles =
                std::bit_cast<Vector<uint32_t, 2>>(widen_words<Half, 1>({pairs[i]}));
            pairs[i] = singles[0] >> 16 | (singles[1] & 0xffff0000);
        }
    }
    return std::bit_cast<Vector<Wide, N>>(pairs);
}

// A lane's sums come in runs of four rows.
template <class T, int kSize>
struct MfmaInstruction : Square<kSize> {
    static constexpr int kTerms = kMfmaTerms<T>;
    static constexpr int kTermGroups = 64 / kSize;
    static constexpr int kSums = kSize / kTermGroups;

    static constexpr int term_group(int lane) { return lane / kSize; }
    static constexpr int sum_row(int lane, int sum) {
        return (sum / 4 * kTermGroups + lane / kSize) * 4 + sum % 4;
    }

    template <class Sums>
    CONVOPS_DEVICE static void multiply(Sums& sums, const Vector<T, kTerms>& a,
                                        const Vector<T, kTerms>& b) {
        if constexpr (kIsFp8<T>) {
            if (!has_exact_fp8()) return multiply_widened(sums, a, b);
        } else if constexpr (std::is_same_v<T, Half>) {
            if (mfma_flushes_subnormals()) return multiply_as_floats(sums, a, b);
        }
        mfma<T>(sums, a, b);
    }

private:
    // At a quarter of the rate, but the small gradients of f16 training do not vanish.
    template <class Sums, class Terms>
    CONVOPS_DEVICE static void multiply_as_floats(Sums& sums, const Terms& a, const Terms& b) {
        CONVOPS_UNROLL
        for (int i = 0; i < kTerms; ++i) {
            mfma<float>(sums, Vector<float, 1>{widen(a[i])}, Vector<float, 1>{widen(b[i])});
        }
    }

    // E5M2 goes to bf16, because in f16 its subnormals would still be subnormal.
    template <class Sums, class Terms>
    CONVOPS_DEVICE static void multiply_widened(Sums& sums, const Terms& a, const Terms& b) {
        using Wide = std::conditional_t<std::is_same_v<T, Fp8<F8E4M3, F8E4M3>>, Half, BFloat16>;
        using Parts = std::array<Vector<Wide, kMfmaTerms<Wide>>, 2>;
        const auto wide_a = std::bit_cast<Parts>(widened<Wide, typename T::Source>(a));
        const auto wide_b = std::bit_cast<Parts>(widened<Wide, typename T::Weights>(b));
        mfma<Wide>(sums, wide_a[0], wide_b[0]);
        mfma<Wide>(sums, wide_a[1], wide_b[1]);
    }
};

// The two halves of the warp give the same operands.
template <class T>
struct Rdna3Instruction : Square<16> {
    static constexpr int kTerms = 16;
    static constexpr int kTermGroups = 1;
    static constexpr int kSums = 8;

    static constexpr int term_group(int) { return 0; }
    static constexpr int sum_row(int lane, int sum) { return 2 * sum + lane / 16; }

    template <class Sums>
    CONVOPS_DEVICE static void multiply(Sums& sums, const Vector<T, kTerms>& a,
                                        const Vector<T, kTerms>& b) {
        if constexpr (kIsFp8<T>) {
            wmma<Half>(sums, widened<Half, typename T::Source>(a),
                       widened<Half, typename T::Weights>(b));
        } else {
            wmma<T>(sums, a, b);
        }
    }
};

// Each half of the warp gives half of the terms, and gets half of the rows.
template <class T>
struct Rdna4Instruction : Square<16> {
    static constexpr int kTerms = 8;
    static constexpr int kTermGroups = 2;
    static constexpr int kSums = 8;

    static constexpr int term_group(int lane) { return lane / 16; }
    static constexpr int sum_row(int lane, int sum) { return lane / 16 * kSums + sum; }

    template <class Sums>
    CONVOPS_DEVICE static void multiply(Sums& sums, const Vector<T, kTerms>& a,
                                        const Vector<T, kTerms>& b) {
        wmma<T>(sums, a, b);
    }
};

// The 32x32 instructions read half as many registers for each product. In the weight gradient they
// would halve the width of each load from shared memory.
template <class Shape>
using MfmaWarp =
    LaneWarp<Shape, MfmaInstruction<typename Shape::Element, Shape::kGradient ? 16 : 32>>;

template <class Shape>
using Rdna3Warp = LaneWarp<Shape, Rdna3Instruction<typename Shape::Element>>;

template <class Shape>
using Rdna4Warp = LaneWarp<Shape, Rdna4Instruction<typename Shape::Element>>;

}  // namespace convops::gpu
