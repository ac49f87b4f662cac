// The bias gradient, which follows any family's weight gradient. With no bias it does nothing.
#pragma once

#include "gpu/families/reduce/partial_sums.hpp"

namespace convops::gpu {

class BiasGradient {
public:
    // The tensor that is summed must have fewer than 2^30 pixels.
    explicit BiasGradient(const Request& request);

    double seconds() const;
    int64_t workspace_bytes() const { return is_wanted() ? partials().bytes() : 0; }
    void list(const Launches& launches) const;

private:
    bool is_wanted() const { return problem_.bias.present() && !problem_.adds_bias(); }
    const Tensor& terms() const { return problem_.bias_sums_x ? problem_.x : problem_.y; }
    int64_t pixels() const { return problem_.batch() * terms().plane_size(); }
    int64_t slices() const { return ceil_div(terms().channels(), width_ * vector_); }
    PartialSums partials() const { return {problem_.bias, PartialSums::kChannelsLast, split_k_}; }

    const Problem& problem_;
    GpuHardware gpu_;
    int64_t vector_ = 1;
    int64_t width_ = 1;
    int64_t split_k_ = 1;
};

}  // namespace convops::gpu
