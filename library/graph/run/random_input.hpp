// Values for an input of a graph that is tuned or verified.
#pragma once

#include "graph/ir/view.hpp"

namespace convops::graph {

// From -1 to 1, any codes, or indices below their count, over the whole span of the view, which
// begins at `start` on the host.
inline void fill_randomly(const TensorView& view, void* start, uint64_t seed = 0) {
    const int64_t count = view.byte_span().size() / size_of(view.dtype);
    const uint64_t first = mix_bits(seed);
    for (int64_t i = 0; i < count; ++i) {
        const auto sixteen_bits = static_cast<int16_t>(mix_bits(first + i));
        if (is_float(view.dtype)) {
            store_element(start, view.dtype, i, static_cast<float>(sixteen_bits) * 0x1p-15F);
        } else if (view.dtype == DType::kI64) {
            static_cast<int64_t*>(start)[i] = static_cast<int64_t>(mix_bits(first + i) % count);
        } else {
            store_integer(start, view.dtype, i, sixteen_bits);
        }
    }
}

}  // namespace convops::graph
