// Turns runs of codes into what the int8 tiles read.
#pragma once

#include "cpu/kernels/int8/words.hpp"

namespace convops::cpu::CONVOPS_ISA {

// Calls visit(run, first code, count, place to write) for up to a vector of codes at a time, each
// of which becomes kCodeBytes.
template <int kCodeBytes, class Visit>
CONVOPS_INLINE void for_each_vector(const CodeRuns runs, Visit visit) {
    for (int64_t run = 0; run < runs.count; ++run) {
        std::byte* to = runs.to + run * runs.to_step;
        int64_t i = 0;
        for (; i + kVectorBytes <= runs.codes; i += kVectorBytes) {
            visit(run, i, kVectorBytes, to + i * kCodeBytes);
        }
        if (i < runs.codes) visit(run, i, runs.codes - i, to + i * kCodeBytes);
    }
}

inline void convert_codes(CodeSource source, const CodeRuns& runs) {
    const Bytes flips = splat_byte(runs.flip);
    for_each_vector<kWordBytes / kWordCodes>(
        runs, [=](int64_t run, int64_t at, int64_t count, std::byte* to) CONVOPS_ALWAYS {
            const Bytes codes = load_bytes(source.first + run * source.step + at, count) ^ flips;
            if constexpr (kWordCodes == 4) return store_vector(codes, to);
            Bytes halves[2];
            widen_to_shorts(codes, halves);
            store_vector(halves[0], to);
            store_vector(halves[1], to + kVectorBytes);
        });
}

inline void interleave_codes(const CodeSource* sources, const CodeRuns& runs) {
    const Bytes flips = splat_byte(runs.flip);
    CodeSource rows[kWordCodes];
    CONVOPS_UNROLL
    for (int i = 0; i < kWordCodes; ++i) rows[i] = sources[i];
    for_each_vector<kWordBytes>(
        runs, [&](int64_t run, int64_t at, int64_t count, std::byte* to) CONVOPS_ALWAYS {
            Bytes parts[4] = {};  // between two codes of 16 bits lie zeros
            CONVOPS_UNROLL
            for (int i = 0; i < kWordCodes; ++i) {
                parts[i * 4 / kWordCodes] =
                    load_bytes(rows[i].first + run * rows[i].step + at, count) ^ flips;
            }
            Bytes words[4];
            interleave_bytes(parts[0], parts[1], parts[2], parts[3], words);
            CONVOPS_UNROLL
            for (int v = 0; v < 4; ++v) store_vector(words[v], to + v * kVectorBytes);
        });
}

inline void fill_words(std::byte* to, int64_t bytes, int32_t word) {
    for (int64_t i = 0; i < bytes; i += kVectorBytes) store_vector(splat_word(word), to + i);
}

}  // namespace convops::cpu::CONVOPS_ISA
