// Gives the int8 micro-kernels boxes of codes with adjacent channels: where they lie if they are
// like that, and else copied into the worker's scratch memory.
#pragma once

#include "cpu/data/copy_box.hpp"
#include "cpu/kernels/args/int8.hpp"
#include "cpu/model/cost.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

inline constexpr double kTransposeCodeCycles = 0.2;

// So that a window with absurd padding is left to the generic instance.
inline constexpr double kMaxStagedBytes = 1 << 28;

inline Verdict check_staged_bytes(double bytes) {
    if (bytes <= kMaxStagedBytes) return accept();
    return refuse("needs a window of at most {} bytes, with its padding",
                  static_cast<int64_t>(kMaxStagedBytes));
}

class Int8Input {
public:
    explicit Int8Input(const Tensor& tensor) : in_place_(is_contiguous(tensor, kC)) {}

    bool in_place() const { return in_place_; }
    double cycles(double codes) const { return in_place_ ? 0 : codes * kTransposeCodeCycles; }

    void reserve(Scratch& scratch, const Coord& largest) {
        if (!in_place_) codes_ = scratch.reserve<uint8_t>(pixel_count(largest) * largest[kC]);
    }

    View fetch(const View& operand, const Box& box, std::byte* scratch) const {
        if (in_place_) return operand;
        const View local =
            View::interleaved(codes_.in(scratch), box, box[kC].size(), operand.dtype);
        copy_box(operand, local, box);
        return local;
    }

private:
    bool in_place_;
    Scratch::Array<uint8_t> codes_;
};

// What turns the source's codes into those of the kernels' words.
inline uint8_t source_flip(const Problem& problem, const Int8Kernels& kernels) {
    return (problem.dtype() == DType::kS8) == kernels.takes_signed ? 0 : kSignBit;
}

// The input's zero point, in each form that a run needs.
struct InputZeroPoint {
    InputZeroPoint(const Problem& problem, const Buffers& buffers, const Int8Kernels& kernels)
        : code(*static_cast<const uint8_t*>(buffers.input_zero_point)) {
        const uint32_t flipped = code ^ source_flip(problem, kernels);
        value = static_cast<int32_t>(kernels.takes_signed ? (flipped ^ kSignBit) - 128 : flipped);
        word = static_cast<int32_t>(flipped * (kernels.kr == 4 ? 0x01010101 : 0x00010001));
    }

    uint8_t code;   // as the source has it
    int32_t value;  // as the kernels see it
    int32_t word;   // of padding
};

// Converts `pixels` of `channels` codes each as one run, if they follow each other.
inline CodeRuns pixel_runs(int64_t pixels, int64_t channels, int64_t source_step, std::byte* to,
                           int64_t code_bytes, uint8_t flip) {
    if (source_step == channels) return {1, pixels * channels, to, 0, flip};
    return {pixels, channels, to, channels * code_bytes, flip};
}

}  // namespace convops::cpu
