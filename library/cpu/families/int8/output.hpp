// Takes the int8 micro-kernels' sums to the result. They store into it directly if its channels are
// adjacent; else into a box in scratch memory, which is then copied.
//
// The weights' zero point is taken off afterwards, as zw * sum(x - zx). The same micro-kernel makes
// that sum, with weights that are all one, so a zero point other than 0 doubles the work.
#pragma once

#include "cpu/families/int8/input.hpp"

namespace convops::cpu {

// As s8, the weights of such a problem may have a zero point.
inline bool needs_window_sums(const Problem& problem) {
    return problem.is_conv() &&
           (problem.w.dtype == DType::kU8 || problem.weights_zero_point.present());
}

class Int8Output {
public:
    Int8Output(const Problem& problem, const Int8Kernels& kernels);

    bool in_place() const { return in_place_; }

    // To finish and store one vector of sums, and to stage the whole result.
    double vector_cycles() const;
    double staging_cycles() const;

    void reserve(Scratch& scratch, const Coord& largest);

    // A worker's means to write boxes.
    class Writer {
    public:
        Writer(const Int8Output& stage, const Buffers& buffers, std::byte* scratch);

        void open(const Box& box);
        void close() const;

        // The strides of the open box's results.
        const Coord& strides() const { return target_.strides; }

        // For a tile whose first result is at `at`. Its sums start from the s32 bias.
        Int8Store store(const Coord& at) const;

        // Takes the input's zero point off the starting sums of a convolution's calls, which begin
        // at `channel`. `rows` are the offsets in a panel of the sums of the weights that they use.
        void start_sums(const Int8ConvArgs& args, int64_t channel, int32_t zero_point,
                        std::span<const int64_t> rows, const std::byte* ones);

        // Makes one such call. `ones` is the panel that stands in for all of args.b.
        void convolve(const Kernel<Int8ConvArgs>& kernel, Int8ConvArgs& args, const Coord& at,
                      const std::byte* ones) const;

    private:
        void load_channels();

        const Int8Output& stage_;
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
    const Problem& problem_;
    const Int8Kernels& kernels_;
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
