// Cutting a step down to a band of rows. The rows are the first spatial axis of a layer.
#pragma once

#include "core/graph/schedule.hpp"

namespace convops::core {

inline constexpr int kSampleAxis = 0;
inline constexpr int kRowAxis = 2;

// A step whose samples are independent, and whose rows each depend on a few rows of its inputs.
class BandableStep {
public:
    // Empty for any other step. It refers to `step`.
    static std::optional<BandableStep> of(const ScheduledStep& step);

    // Those of rank 3 or more have their samples and rows on kSampleAxis and kRowAxis.
    std::span<const TensorView> operands() const {
        return transposed_.empty() ? step_.operands : transposed_;
    }
    const TensorView& result() const { return operands()[0]; }
    bool has_rows(size_t operand) const { return operands()[operand].rank() > kRowAxis; }

    // The rows of an operand that these rows of the result need.
    Range rows_of(size_t operand, Range result_rows) const {
        if (operand != 1) return result_rows;
        const Range reach = {window_.origin(result_rows.begin),
                             window_.origin(result_rows.end - 1) + window_.extent()};
        return intersect(reach, {0, window_.in});
    }

    // In the time of one multiply-add of a dense layer.
    double work_per_element() const { return work_per_element_; }
    int64_t weight_bytes() const { return weight_bytes_; }

    // The rows of the result, of the input and of padding: all in which two cuts can differ.
    using CutSizes = std::array<int64_t, 3>;
    CutSizes sizes_of_cut(Range result_rows) const;

    // The step for these rows of one sample, with each operand's part moved to its start.
    ScheduledStep cut(Range result_rows) const;

private:
    explicit BandableStep(const ScheduledStep& step) : step_(step) {}

    bool adopt_layer(const LayerProblem& layer);
    bool adopt_elementwise();

    const ScheduledStep& step_;
    std::vector<TensorView> transposed_;  // the operands of an elementwise step
    Axis window_{};                       // of the first input
    double work_per_element_ = 0;
    int64_t weight_bytes_ = 0;
};

}  // namespace convops::core
