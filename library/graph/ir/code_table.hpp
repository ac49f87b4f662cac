// Functions of an 8-bit tensor, as tables.
#pragma once

#include "graph/ir/constant.hpp"

namespace convops::graph {

// One number for each byte that an 8-bit tensor can hold.
using CodeReals = std::array<float, kCodeCount>;

inline CodeReals reals_of_codes(const Storage& storage) {
    CodeReals reals{};
    for (int32_t code = lowest_code(storage.dtype); code <= highest_code(storage.dtype); ++code) {
        reals[static_cast<uint8_t>(code)] = storage.quantization.to_real(code);
    }
    return reals;
}

// As a LookupProblem takes it.
inline RawConstant to_table(const CodeReals& reals, const Storage& storage) {
    RawConstant table(kCodeCount);
    for (int i = 0; i < kCodeCount; ++i) {
        store_integer(table.data(), storage.dtype, i,
                      storage.quantization.to_code(reals[i], storage.dtype));
    }
    return table;
}

}  // namespace convops::graph
