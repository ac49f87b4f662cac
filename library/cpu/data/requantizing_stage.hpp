// The output stage of a quantized problem. The micro-kernels store into the result if its channels
// are adjacent; else into a box in scratch memory, which is then copied.
//
// The weights' zero point is taken off afterwards, as zw * sum(x - zx). The same micro-kernel makes
// that sum, with weights that are all one, so a zero point other than 0 doubles the work.
#pragma once

#include "cpu/data/output_stage.hpp"

namespace convops::cpu {

// As s8, the weights of such a problem may have a zero point.
inline bool needs_window_sums(const Problem& problem) {
    return problem.is_conv() &&
           (problem.w.dtype == DType::kU8 || problem.weights_zero_point.present());
}

// To finish and store one vector of sums.
double requantizing_cycles(const Problem& problem);

class RequantizingStage {
public:
    RequantizingStage(const Isa& isa, const Problem& problem);

    bool in_place() const { return in_place_; }

    // To stage the whole result.
    double cycles() const;

    void reserve(Scratch& scratch, const Coord& largest);

    // A worker's means to write boxes.
    class Writer {
    public:
        Writer(const RequantizingStage& stage, const Buffers& buffers, std::byte* scratch);

        void open(const Box& box);
        void close() const;

        // The strides of the open box's results.
        const Coord& strides() const { return target_.strides; }

        // For a tile whose first result is at `at`. Its sums start from the s32 bias.
        Int8StoreArgs store(const Coord& at) const;

        // Runs a convolution's kernel on whole sums, whose first result is at `at`.
        void run(const Kernel<IgemmArgs>& kernel, IgemmArgs& args, const Coord& at,
                 const PartialSum& partial_sum) {
            start_sums(kernel, args, at[kC], partial_sum);
            finish_sums(kernel, args, at, partial_sum.ones);
        }

        // Its two halves, so that calls with the same channels and weights can share the first.
        void start_sums(const Kernel<IgemmArgs>& kernel, const IgemmArgs& args, int64_t channel,
                        const PartialSum& partial_sum);
        void finish_sums(const Kernel<IgemmArgs>& kernel, IgemmArgs& args, const Coord& at,
                         const std::byte* ones) const;

    private:
        void load_channels();

        const RequantizingStage& stage_;
        const Buffers& buffers_;
        std::byte* scratch_;
        Requantization requantization_;
        StorePath usual_path_;
        bool has_window_sums_;
        bool has_large_bias_ = false;  // among the open box's channels
        bool has_zero_point_ = false;
        Box box_{};
        View target_;
        View addend_;
    };

private:
    const Isa& isa_;
    const Problem& problem_;
    bool in_place_;
    Scratch::Array<std::byte> results_;
    Scratch::Array<std::byte> addends_;
    Scratch::Array<int32_t> window_sums_;
    // By channel of the open box.
    Scratch::Array<int32_t> integer_bias_;
    Scratch::Array<int32_t> initial_;
    Scratch::Array<float> scale_;
    Scratch::Array<float> float_bias_;
    Scratch::Array<int32_t> weights_zero_points_;
    Scratch::Array<int32_t> window_initial_;
};

}  // namespace convops::cpu
