// One element of a convolution or a pooling in float64, from inputs that have errors of their own.
#pragma once

#include "core/verify/step_reference.hpp"
#include "graph/verify/recorded_tensor.hpp"

namespace convops::graph {

class LayerEstimator {
public:
    // Nothing may be fused into the step but an activation. It is allowed the errors that
    // `arithmetic` would make.
    LayerEstimator(const ScheduledStep& step, const Arithmetic& arithmetic);

    // `position` is in the step's result.
    Estimate at(const Shape& position, const LoadElement& load);

    // The same for the index that a max pooling writes.
    Estimate index_at(const Shape& position, const LoadElement& load) const;

private:
    class Sum;

    Sum convolve(const Coord& at, const LoadElement& load) const;
    Estimate weight(int64_t offset, const LoadElement& load) const;
    Estimate convolution(const Coord& at, const LoadElement& load);
    Estimate pooling(const Coord& at, const LoadElement& load) const;
    double largest_window_norm(const LoadElement& load);

    Problem problem_;
    Arithmetic arithmetic_;
    const void* weights_ = nullptr;  // as they were written, if they are constant
    std::optional<double> largest_window_norm_{};
};

}  // namespace convops::graph
