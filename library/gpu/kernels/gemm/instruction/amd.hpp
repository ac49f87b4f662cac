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
        mfma<T>(sums, a, b);
    }
};

// The two halves of the warp give the same operands.
template <class T>
struct WmmaInstruction : Square<16> {
    static constexpr int kTerms = 16;
    static constexpr int kTermGroups = 1;
    static constexpr int kSums = 8;

    static constexpr int term_group(int) { return 0; }
    static constexpr int sum_row(int lane, int sum) { return 2 * sum + lane / 16; }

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
using WmmaWarp = LaneWarp<Shape, WmmaInstruction<typename Shape::Element>>;

}  // namespace convops::gpu
