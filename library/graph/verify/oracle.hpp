// The nodes of a network as they were written, evaluated in float64. It computes only the elements
// that it is asked for, from the recorded tensors that the plan read to make them. So the errors of
// a network never add up.
#pragma once

#include "graph/verify/recording.hpp"
#include "graph/verify/step_evaluator.hpp"

namespace convops::graph {

class Oracle {
public:
    // No pass has run on `written`. It fails unless the recording is of such a network, whose
    // tensors between nodes are of type `compute_dtype`.
    Oracle(Network written, DType compute_dtype, const Recording& recording);

    // Turns to a tensor of the recording. The rest of the class is about that one.
    void focus_on(const RecordedTensor& tensor);

    // Those between it and the recorded tensors that it is computed from, in their order.
    const std::vector<std::string>& node_names() const { return node_names_; }
    bool reads_finite_values() const { return reads_finite_values_; }
    bool holds_codes() const { return !is_float(schedule_.views[focus_].dtype); }

    // Element `index` in row-major order.
    Estimate at(int64_t index) { return load(schedule_.views[focus_], index); }

    // A recorded tensor of which it has needed an element that no band computed, or null.
    const RecordedTensor* incomplete_source() const { return incomplete_source_; }

    // The elements that it has read.
    int64_t work() const { return work_; }

private:
    struct Writer {
        const ScheduledStep* step;
        TensorView result;
        Shape order;  // of the result's axes
    };

    // What is known of a buffer for the tensor in focus.
    struct Known {
        const RecordedTensor* recorded = nullptr;
        std::unordered_map<int64_t, Estimate> computed{};  // by offset
    };

    const RecordedTensor* start_from(ValueId value, const RecordedTensor& tensor) const;
    Estimate load(const TensorView& view, int64_t offset);
    void compute(int32_t buffer, int64_t offset);
    Estimate as_written(Estimate x, DType dtype) const;

    const Recording& recording_;
    Network network_;
    Schedule schedule_;
    std::unordered_map<std::string, ValueId> results_;  // of nodes, by name
    std::vector<const Node*> producers_;                // of each value
    std::vector<std::vector<Writer>> writers_;          // of each buffer

    ValueId focus_ = kAbsent;
    Arithmetic arithmetic_;
    std::vector<std::string> node_names_;
    bool reads_finite_values_ = true;
    const RecordedTensor* incomplete_source_ = nullptr;
    std::unordered_map<int32_t, Known> known_;  // by buffer
    std::unordered_map<const ScheduledStep*, StepEvaluator> evaluators_;
    int64_t work_ = 0;
    int depth_ = 0;  // of the steps that wait for an element
};

}  // namespace convops::graph
