// The rolled loop behind store_spilled_tile, for any dtype, activation and ragged edge.
#pragma once

#include "cpu/kernels/conv/tile_store.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <DType kDtype, class Activate>
[[gnu::noinline]] void store_rolled(const Vec* sums, int pitch, const TileStore& given,
                                    const TilePlace& place, Activate activate) {
    using Element = typename Codec<kDtype>::Element;
    const TileStore store = given;  // copies, which the stores cannot alias
    const int64_t rows = place.rows;
    const int64_t* offsets = place.row_offsets;
    const Vec alpha = splat(store.epilogue ? epilogue_of(store).alpha : 1);
    const Vec beta = splat(store.epilogue ? epilogue_of(store).beta : 1);
    const bool is_plain = !store.accumulate && !store.addend && !store.bias_by_row;
    const auto store_column = [&](const Vec* sum, int64_t column, int64_t count) CONVOPS_ALWAYS {
        Element* c = static_cast<Element*>(store.c) + column;
        Vec bias{};
        if (store.bias && !store.bias_by_row) {
            bias = Codec<kRealDtype>::read(bias_of(store) + column, count);
        }
        for (int64_t r = 0; r < rows && is_plain; ++r) {
            Codec<kDtype>::write(activate(fma(sum[r * pitch], alpha, bias)), c + offsets[r], count);
        }
        for (int64_t r = 0; r < rows && !is_plain; ++r) {
            Vec x = sum[r * pitch];
            if (store.accumulate) x += Codec<kDtype>::read(c + offsets[r], count);
            x = fma(x, alpha,
                    store.bias_by_row ? splat(bias_of(store)[place.first_row + r]) : bias);
            if (store.addend) {
                const Element* addend = static_cast<const Element*>(store.addend) + column;
                x = fma(Codec<kDtype>::read(addend + offsets[r], count), beta, x);
            }
            Codec<kDtype>::write(activate(x), c + offsets[r], count);
        }
    };
    const int64_t end = place.first_column + place.columns;
    int64_t column = place.first_column;
    for (; column + kLanes <= end; column += kLanes, ++sums) store_column(sums, column, kLanes);
    if (column < end) store_column(sums, column, end - column);
}

}  // namespace convops::cpu::CONVOPS_ISA
