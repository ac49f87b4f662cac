// Cutting a step down to a band of rows. The rows are the first spatial axis of a layer.
#pragma once

#include "graph/schedule/schedule.hpp"

namespace convops::graph {

inline constexpr int kSampleAxis = 0;
inline constexpr int kRowAxis = 2;

// A step whose samples are independent, and whose rows each depend on a few rows of its inputs.
class BandableStep {
public:
    // Empty for any other step. It refers to `step`. Where a step can be cut in several ways, it
    // follows the one before it, which may be null.
    static std::optional<BandableStep> of(const ScheduledStep& step, const BandableStep* before);

    // Those that have rows have their samples and rows on kSampleAxis and kRowAxis.
    std::span<const TensorView> operands() const {
        return rearranged_.empty() ? step_.operands : rearranged_;
    }
    const TensorView& result() const { return operands()[0]; }
    int64_t samples() const { return result().dims[kSampleAxis]; }
    int64_t height() const { return result().dims[kRowAxis]; }

    bool has_rows(size_t operand) const {
        return operands()[operand].rank() > kRowAxis &&
               !(needs_stack() && operand == 1 + kLayerWeights);
    }

    // The rows of an operand that these rows of the result need.
    Range rows_of(size_t operand, Range result_rows) const {
        return operand == 1 ? source_rows(result_rows) : result_rows;
    }

    // Whether each row of the result needs the same row of each input, and no other.
    bool keeps_rows() const;

    // Whether it can run in no other way than by bands.
    bool needs_stack() const;

    // Whether it is a convolution that a Fourier transform would serve, but not in thin bands.
    bool has_long_kernel() const { return has_long_kernel_; }

    // In the time of one multiply-add of a dense layer.
    double work_per_row() const { return work_per_row_; }
    int64_t weight_bytes() const { return weight_bytes_; }

    // The rows of the result and of the input, and where they lie to each other: all in which two
    // cuts can differ.
    using CutSizes = std::array<int64_t, 3>;
    CutSizes sizes_of_cut(Range result_rows) const;

    // The step for these rows of one sample, with each operand's part moved to its start.
    ScheduledStep cut(Range result_rows) const;

private:
    explicit BandableStep(const ScheduledStep& step) : step_(step) {}

    bool adopt_layer(const LayerStep& layer);
    bool adopt_rows(const Shape& domain, const Shape& reduced_axes, int instructions,
                    const BandableStep* before);
    Range source_rows(Range result_rows) const;
    int64_t padding_before(Range result_rows, Range source) const;
    void cut_problem(ProblemDesc& desc, Range result_rows) const;

    const ScheduledStep& step_;
    std::vector<TensorView> rearranged_;  // the operands of a row step or a lookup
    Shape domain_;                        // of a row step, likewise
    Shape reduced_axes_;
    Axis window_{};  // of the first input; of the result, if the layer is transposed
    bool is_transposed_ = false;
    bool has_long_kernel_ = false;
    const ResampleAxis* resampling_ = nullptr;
    double work_per_row_ = 0;
    int64_t weight_bytes_ = 0;
};

}  // namespace convops::graph
