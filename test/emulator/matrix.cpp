// The warp-wide matrix instructions: gather the lanes' fragments, multiply, and deal the sums back.
#include "emulator/matrix.hpp"

#include "emulator/block.hpp"
#include "emulator/fault.hpp"
#include "emulator/layouts.hpp"
#include "emulator/widening.hpp"

namespace convops::emulator {
namespace {

using core::DType;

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
        return table[element_bits<uint16_t>(fragment, i)];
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
    const float* table = widening_table(kDtype);
    const auto of_lane = [&](int lane) { return *static_cast<const Fragments*>(lanes[lane]); };
    Sum a[Layout::kRows][Layout::kTerms];
    Sum b[Layout::kTerms][Layout::kColumns];
    for (int lane = 0; lane < Layout::kLanes; ++lane) {
#pragma GCC unroll 16
        for (int i = 0; i < Layout::kA; ++i) {
            const Cell cell = Layout::a(lane, i);
            a[cell.position][cell.term] = kElement(of_lane(lane).a, i, table);
        }
#pragma GCC unroll 16
        for (int i = 0; i < Layout::kB; ++i) {
            const Cell cell = Layout::b(lane, i);
            b[cell.term][cell.position] = kElementOfB(of_lane(lane).b, i, table);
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
void multiply_wmma(std::span<void* const> lanes) {
    constexpr size_t kBytes = WmmaLayout::kTerms * size_of(kDtype);
    for (size_t lane = 16; lane < lanes.size(); ++lane) {
        const auto& upper = *static_cast<const Fragments*>(lanes[lane]);
        const auto& lower = *static_cast<const Fragments*>(lanes[lane - 16]);
        if (std::memcmp(upper.a, lower.a, kBytes) != 0 ||
            std::memcmp(upper.b, lower.b, kBytes) != 0) {
            fault("lanes {} and {} give WMMA different operands", lane - 16, lane);
        }
    }
    multiply<WmmaLayout, kDtype>(lanes);
}

template <int kSize>
Collective mfma_of(DType dtype) {
    if (dtype == DType::kS8) return multiply<MfmaLayout<8, kSize>, DType::kS8>;
    if (dtype == DType::kF32) return multiply<MfmaLayout<1, kSize>, DType::kF32>;
    return dtype == DType::kF16 ? multiply<MfmaLayout<4, kSize>, DType::kF16>
                                : multiply<MfmaLayout<4, kSize>, DType::kBF16>;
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

void mma(DType dtype, Fragments fragments) {
    if (dtype == DType::kU8) return block.meet(multiply<MmaLayout<4>, DType::kU8>, &fragments);
    if (dtype == DType::kS8) return block.meet(multiply<MmaLayout<4>, DType::kS8>, &fragments);
    if (dtype == DType::kF32) return block.meet(multiply<MmaLayout<1>, DType::kF32>, &fragments);
    block.meet(dtype == DType::kF16 ? multiply<MmaLayout<2>, DType::kF16>
                                    : multiply<MmaLayout<2>, DType::kBF16>,
               &fragments);
}

void mfma(DType dtype, int sums, Fragments fragments) {
    block.meet(sums == 4 ? mfma_of<16>(dtype) : mfma_of<32>(dtype), &fragments);
}

void wmma(DType dtype, Fragments fragments) {
    if (dtype == DType::kS8) return block.meet(multiply_wmma<DType::kS8>, &fragments);
    block.meet(dtype == DType::kF16 ? multiply_wmma<DType::kF16> : multiply_wmma<DType::kBF16>,
               &fragments);
}

}  // namespace convops::emulator
