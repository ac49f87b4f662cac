#include "graph/ir/operation.hpp"

#include "graph/schedule/step_builder.hpp"

namespace convops::graph {

// Among equals, an input that a node wrote is more likely to suit the next.
Shape Operation::order(const InputViews& inputs) const {
    const auto weight = [&](size_t i) {
        const bool is_written = inputs.node().inputs[i] >= std::ssize(inputs.network().inputs) &&
                                !inputs.value(i).is_constant();
        return std::tuple(inputs.shape(i).size(), element_count(inputs.shape(i)), is_written);
    };
    size_t largest = 0;
    for (size_t i = 1; i < inputs.count(); ++i) {
        if (inputs.has(i) && weight(i) > weight(largest)) largest = i;
    }
    const size_t rank = inputs.result_shape().size();
    return inputs.shape(largest).size() == rank ? inputs.view(largest).order() : row_major(rank);
}

void ViewOperation::lower(StepBuilder& steps) const { steps.copy(strided(steps), steps.result()); }

void CompositeOperation::lower(StepBuilder& steps) const {
    fail(Status::kInternalError, "{} was not decomposed", steps.node().label());
}

}  // namespace convops::graph
