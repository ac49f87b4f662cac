// AMD's 16x16 matrix instructions, as LaneWarp takes them.
#pragma once

#include "gpu/kernels/gemm/warp_lanes.hpp"
#include "gpu/platform/matrix_primitives.hpp"

namespace convops::gpu {

struct Square16 {
    static constexpr int kRows = 16;
    static constexpr int kColumns = 16;

    static constexpr int a_row(int lane) { return lane % 16; }
    static constexpr int column(int lane) { return lane % 16; }
};

template <class T>
struct MfmaInstruction : Square16 {
    static constexpr int kTerms = kMfmaTerms<T>;
    static constexpr int kTermGroups = 4;
    static constexpr int kSums = 4;

    static constexpr int term_group(int lane) { return lane / 16; }
    static constexpr int sum_row(int lane, int sum) { return lane / 16 * 4 + sum; }

    CONVOPS_DEVICE static void multiply(Vector<float, kSums>& sums, const Vector<T, kTerms>& a,
                                        const Vector<T, kTerms>& b) {
        mfma<T>(sums, a, b);
    }
};

// The two halves of the warp give the same operands.
template <class T>
struct WmmaInstruction : Square16 {
    static constexpr int kTerms = 16;
    static constexpr int kTermGroups = 1;
    static constexpr int kSums = 8;

    static constexpr int term_group(int) { return 0; }
    static constexpr int sum_row(int lane, int sum) { return 2 * sum + lane / 16; }

    CONVOPS_DEVICE static void multiply(Vector<float, kSums>& sums, const Vector<T, kTerms>& a,
                                        const Vector<T, kTerms>& b) {
        wmma<T>(sums, a, b);
    }
};

template <class Shape>
using MfmaWarp = LaneWarp<Shape, MfmaInstruction<typename Shape::Element>>;

template <class Shape>
using WmmaWarp = LaneWarp<Shape, WmmaInstruction<typename Shape::Element>>;

}  // namespace convops::gpu
