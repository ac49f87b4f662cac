// Cutting a step down to a band of rows. The rows are the first spatial axis of a layer.
#pragma once

#include "core/graph/schedule.hpp"

namespace convops::core {

inline constexpr int kSampleAxis = 0;
inline constexpr int kRowAxis = 2;

// A step whose samples are independent, and whose rows each depend on a few rows of its inputs.
class BandableStep {
public:
    // Empty for any other step.
    static std::optional<BandableStep> of(const ScheduledStep& step);

    // Those of rank 3 or more have their samples and rows on kSampleAxis and kRowAxis.
    std::span<const TensorView> operands() const { return step_.operands; }
    const TensorView& result() const { return step_.operands[0]; }
    bool has_rows(size_t operand) const { return step_.operands[operand].rank() > kRowAxis; }

    // The rows of an operand that these rows of the result need.
    Range rows_of(size_t operand, Range result_rows) const;

    // In the time of one multiply-add of a dense layer.
    double work_per_element() const { return work_per_element_; }
    int64_t weight_bytes() const { return weight_bytes_; }

    // The step for these rows of the first sample.
    Stack::Part cut(Range result_rows) const;

private:
    explicit BandableStep(ScheduledStep step) : step_(std::move(step)) {}

    bool adopt_layer(LayerProblem& layer);
    bool adopt_elementwise();

    ScheduledStep step_;
    Axis window_{};  // of the first input
    double work_per_element_ = 0;
    int64_t weight_bytes_ = 0;
};

}  // namespace convops::core
