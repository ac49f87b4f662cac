// The warp-wide matrix instructions: gather the lanes' fragments, multiply, and deal the sums back.
#include "emulator/block.hpp"
#include "emulator/fault.hpp"
#include "emulator/layouts.hpp"
#include "emulator/truncation.hpp"
#include "emulator/widening.hpp"
#include "gpu/platform/matrix_primitives.hpp"

namespace convops::emulator {
namespace {

using core::DType;

// As a template's dtype, these stand for all that share their code. A Fragments has the real ones.
constexpr DType kAny16Bit = DType::kF16;
constexpr DType kAnyFp8 = DType::kF8E4M3;

// Unsigned sums wrap, as the instructions' do.
template <DType kDtype>
using SumOf = std::conditional_t<is_int8(kDtype), uint32_t, float>;

template <DType kDtype, bool kIsTf32>
SumOf<kDtype> element(const void* fragment, int i, const float* table) {
    if constexpr (is_int8(kDtype)) {
        return load_integer(fragment, kDtype, i);
    } else if constexpr (kDtype == DType::kF32) {
        return kIsTf32 ? tf32_element(fragment, i) : element_bits<float>(fragment, i);
    } else {
        return widened_element(fragment, i, size_of(kDtype), table);
    }
}

template <class Matrix>
void flush_half_subnormals(Matrix& matrix) {
    constexpr float kLeastNormalHalf = 0x1p-14F;
    for (auto& row : matrix) {
        for (float& value : row) value = std::abs(value) < kLeastNormalHalf ? 0 : value;
    }
}

// Given the first row of A, and the first column of B.
template <class Layout>
void add_as_ada(std::span<void* const> lanes, const Fp8Terms& a, const Fp8Terms& b) {
    for (int lane = 0; lane < Layout::kLanes; ++lane) {
        auto* sums = static_cast<float*>(static_cast<const Fragments*>(lanes[lane])->sums);
        for (int i = 0; i < Layout::kSums; ++i) {
            const Cell cell = Layout::sum(lane, i);
            const Fp8Terms row{a.dtype, a.values + cell.position * Layout::kTerms, a.stride};
            const Fp8Terms column{b.dtype, b.values + cell.term, b.stride};
            sums[i] = add_truncating(sums[i], row, column, Layout::kTerms, kAdaTerms);
        }
    }
}

template <class Layout, DType kDtype>
void multiply(std::span<void* const> lanes) {
    if (lanes.size() != Layout::kLanes) {
        fault("a matrix instruction for {} lanes runs on {}", Layout::kLanes, lanes.size());
    }
    using Sum = SumOf<kDtype>;
    constexpr auto kElement = element<kDtype, Layout::kColumns == 8>;
    constexpr auto kElementOfB = element < is_int8(kDtype) ? DType::kS8 : kDtype,
                   Layout::kColumns == 8 > ;
    const auto of_lane = [&](int lane) { return *static_cast<const Fragments*>(lanes[lane]); };
    const DType a_dtype = of_lane(0).a_dtype;
    const DType b_dtype = of_lane(0).b_dtype;
    if (is_fp8(kDtype) && fp8_unit == Fp8Unit::kNone) fault("this device's unit takes no fp8");
    const float* a_table = widening_table(a_dtype);
    const float* b_table = widening_table(b_dtype);
    Sum a[Layout::kRows][Layout::kTerms];
    Sum b[Layout::kTerms][Layout::kColumns];
    for (int lane = 0; lane < Layout::kLanes; ++lane) {
#pragma GCC unroll 16
        for (int i = 0; i < Layout::kA; ++i) {
            const Cell cell = Layout::a(lane, i);
            a[cell.position][cell.term] = kElement(of_lane(lane).a, i, a_table);
        }
#pragma GCC unroll 16
        for (int i = 0; i < Layout::kB; ++i) {
            const Cell cell = Layout::b(lane, i);
            b[cell.term][cell.position] = kElementOfB(of_lane(lane).b, i, b_table);
        }
    }
    if constexpr (kDtype == kAny16Bit) {
        if (flushes_half_subnormals && a_dtype == DType::kF16) {
            flush_half_subnormals(a);
            flush_half_subnormals(b);
        }
    }
    if constexpr (is_fp8(kDtype)) {
        if (fp8_unit == Fp8Unit::kTruncating) {
            return add_as_ada<Layout>(lanes, {a_dtype, &a[0][0], 1},
                                      {b_dtype, &b[0][0], Layout::kColumns});
        }
    }
    Sum product[Layout::kRows][Layout::kColumns] = {};
    for (int row = 0; row < Layout::kRows; ++row) {
        for (int k = 0; k < Layout::kTerms; ++k) {
#pragma GCC unroll 16
            for (int c = 0; c < Layout::kColumns; ++c) product[row][c] += a[row][k] * b[k][c];
        }
    }
    for (int lane = 0; lane < Layout::kLanes; ++lane) {
#pragma GCC unroll 16
        for (int i = 0; i < Layout::kSums; ++i) {
            const Cell cell = Layout::sum(lane, i);
            static_cast<Sum*>(of_lane(lane).sums)[i] += product[cell.position][cell.term];
        }
    }
}

template <DType kDtype>
void multiply_on_rdna3(std::span<void* const> lanes) {
    constexpr size_t kBytes = Rdna3Layout::kTerms * size_of(kDtype);
    for (size_t lane = 16; lane < lanes.size(); ++lane) {
        const auto& upper = *static_cast<const Fragments*>(lanes[lane]);
        const auto& lower = *static_cast<const Fragments*>(lanes[lane - 16]);
        if (std::memcmp(upper.a, lower.a, kBytes) != 0 ||
            std::memcmp(upper.b, lower.b, kBytes) != 0) {
            fault("lanes {} and {} give WMMA different operands", lane - 16, lane);
        }
    }
    multiply<Rdna3Layout, kDtype>(lanes);
}

Collective mma_of(DType dtype) {
    if (dtype == DType::kU8) return multiply<MmaLayout<4>, DType::kU8>;
    if (dtype == DType::kS8) return multiply<MmaLayout<4>, DType::kS8>;
    if (is_fp8(dtype)) return multiply<MmaLayout<4>, kAnyFp8>;
    return dtype == DType::kF32 ? multiply<MmaLayout<1>, DType::kF32>
                                : multiply<MmaLayout<2>, kAny16Bit>;
}

template <int kSize>
Collective mfma_of(DType dtype) {
    if (dtype == DType::kS8) return multiply<MfmaLayout<8, kSize>, DType::kS8>;
    if (is_fp8(dtype)) return multiply<MfmaLayout<8, kSize>, kAnyFp8>;
    return dtype == DType::kF32 ? multiply<MfmaLayout<1, kSize>, DType::kF32>
                                : multiply<MfmaLayout<4, kSize>, kAny16Bit>;
}

Collective rdna3_wmma_of(DType dtype) {
    return dtype == DType::kS8 ? multiply_on_rdna3<DType::kS8> : multiply_on_rdna3<kAny16Bit>;
}

Collective rdna4_wmma_of(DType dtype) {
    if (dtype == DType::kS8) return multiply<Rdna4Layout<8>, DType::kS8>;
    return is_fp8(dtype) ? multiply<Rdna4Layout<8>, kAnyFp8> : multiply<Rdna4Layout<4>, kAny16Bit>;
}

struct MatrixRow {
    std::array<uint16_t, 8> given;
    void* registers;
};

template <bool kTransposed>
void deal_rows(std::span<void* const> lanes) {
    if (lanes.size() != 32) fault("ldmatrix runs on {} lanes", lanes.size());
    for (int lane = 0; lane < 32; ++lane) {
        std::array<uint16_t, 8> taken{};
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i) {
            const Cell cell = ldmatrix_cell(lane, i, kTransposed);
            taken[i] = static_cast<const MatrixRow*>(lanes[cell.position])->given[cell.term];
        }
        std::memcpy(static_cast<MatrixRow*>(lanes[lane])->registers, taken.data(), sizeof taken);
    }
}

}  // namespace

void load_matrices(int at, bool transposed, void* registers) {
    MatrixRow row{gpu::load_shared<std::array<uint16_t, 8>>(at), registers};
    block.meet(transposed ? deal_rows<true> : deal_rows<false>, &row);
}

void mma(Fragments fragments) { block.meet(mma_of(fragments.a_dtype), &fragments); }

void mfma(int sums, Fragments fragments) {
    const DType dtype = fragments.a_dtype;
    block.meet(sums == 4 ? mfma_of<16>(dtype) : mfma_of<32>(dtype), &fragments);
}

void wmma(int terms, Fragments fragments) {
    const DType dtype = fragments.a_dtype;
    block.meet(terms == Rdna3Layout::kA ? rdna3_wmma_of(dtype) : rdna4_wmma_of(dtype), &fragments);
}

}  // namespace convops::emulator
