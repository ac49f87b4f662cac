// Fills a panel of int8 weights: rows of nr words, then rows of nr sums of the weights.
#pragma once

#include <cstring>

#include "cpu/data/view.hpp"
#include "cpu/kernels/args/int8.hpp"

namespace convops::cpu {

class PanelWriter {
public:
    // With null weights, every weight is one.
    PanelWriter(std::byte* panel, int64_t bytes, const KernelShape& shape, const void* weights,
                DType dtype)
        : panel_(panel),
          row_bytes_(shape.nr * kWordBytes),
          kr_(shape.kr),
          weights_(static_cast<const uint8_t*>(weights)),
          flip_(dtype == DType::kU8 ? kSignBit : 0) {
        std::memset(panel, 0, bytes);
    }

    // Puts `count` weights, which are `step` apart from `offset`, in the terms of a column from
    // `term` on. Returns their sum.
    int32_t put(int64_t column, int64_t term, int64_t offset, int64_t step, int64_t count) const {
        if (kr_ == 4) return put_codes<int8_t>(column, term, offset, step, count);
        return put_codes<int16_t>(column, term, offset, step, count);
    }

    void add_sum(int64_t row_offset, int64_t column, int32_t sum) const {
        std::byte* at = panel_ + row_offset + column * kWordBytes;
        uint32_t total = 0;
        std::memcpy(&total, at, sizeof total);
        total += sum;
        std::memcpy(at, &total, sizeof total);
    }

private:
    template <class Code>
    int32_t put_codes(int64_t column, int64_t term, int64_t offset, int64_t step,
                      int64_t count) const {
        constexpr uint64_t kKr = kWordBytes / sizeof(Code);
        // Stores of bytes could change the members, as far as the compiler knows.
        const uint8_t* const weights = weights_;
        const uint8_t flip = flip_;
        const auto place = [first = panel_ + column * kWordBytes, pitch = row_bytes_](uint64_t k) {
            return first + k / kKr * pitch + k % kKr * sizeof(Code);
        };
        uint32_t sum = 0;
        int64_t i = 0;
        if (kKr == 4 && weights && step == 1 && term % 4 == 0) {
            for (; i + 4 <= count; i += 4) {
                uint32_t word = 0;
                std::memcpy(&word, weights + offset + i, sizeof word);
                word ^= flip * 0x01010101U;
                std::memcpy(place(term + i), &word, sizeof word);
                const uint32_t raised = word ^ 0x80808080;  // each is 128 more, and unsigned
                const uint32_t pairs = (raised & 0x00ff00ff) + (raised >> 8 & 0x00ff00ff);
                sum += (pairs * 0x00010001 >> 16) - 4 * 128;
            }
        }
        for (; i < count; ++i) {
            const int32_t value =
                weights ? (weights[offset + i * step] ^ flip ^ kSignBit) - 128 : 1;
            const auto code = static_cast<Code>(value);
            std::memcpy(place(term + i), &code, sizeof code);
            sum += value;
        }
        return static_cast<int32_t>(sum);
    }

    std::byte* panel_;
    int64_t row_bytes_;
    int64_t kr_;
    const uint8_t* weights_;
    uint8_t flip_;
};

}  // namespace convops::cpu
