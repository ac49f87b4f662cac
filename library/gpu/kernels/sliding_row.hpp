// The stretch of one source row that a tile's windows cover, held in a thread's registers.
#pragma once

#include "gpu/kernels/codes.hpp"
#include "gpu/params/grouped.hpp"

namespace convops::gpu {

template <class T, int kChannels, int kColumns>
class SlidingRow {
public:
    using Values = std::array<Vector<float, kChannels>, kColumns>;

    // The columns are first, first + step, ... Those outside [0, size) read as zero.
    CONVOPS_DEVICE SlidingRow(int first, int step, int size, int64_t step_bytes)
        : step_bytes_(step_bytes) {
        CONVOPS_UNROLL
        for (int j = 0; j < kColumns; ++j) {
            inside_ |= is_within(first + j * step, size) ? 1U << j : 0;
        }
    }

    // Every load is issued before the first is waited for. With no `present` row, all are zero.
    CONVOPS_DEVICE Values load(const T* column, bool present = true) const {
        using Stored = Vector<T, kChannels>;
        const uint32_t inside = present ? inside_ : 0;
        std::array<WordsOf<Stored>, kColumns> stored{};
        CONVOPS_UNROLL
        for (int j = 0; j < kColumns; ++j) {
            if ((inside >> j & 1) != 0) stored[j] = load_global<WordsOf<Stored>>(column);
            column = advance(column, step_bytes_);
        }
        Values values;
        CONVOPS_UNROLL
        for (int j = 0; j < kColumns; ++j) values[j] = widen(std::bit_cast<Stored>(stored[j]));
        return values;
    }

    // The same for codes, less their zero point.
    CONVOPS_DEVICE Values load(const T* column, const CodeReader<uint8_t>& reader) const {
        static_assert(kChannels <= 4, "a column's codes must fit in a word");
        std::array<Codes<kChannels>, kColumns> stored;
        CONVOPS_UNROLL
        for (int j = 0; j < kColumns; ++j) {
            stored[j] = {reader.padding()};
            if ((inside_ >> j & 1) != 0) stored[j] = load_codes<kChannels>(column);
            column = advance(column, step_bytes_);
        }
        Values values;
        CONVOPS_UNROLL
        for (int j = 0; j < kColumns; ++j) values[j] = reader.differences<kChannels>(stored[j]);
        return values;
    }

private:
    static_assert(kColumns <= 32, "each column has one bit of the mask");

    int64_t step_bytes_;
    uint32_t inside_ = 0;
};

}  // namespace convops::gpu
