// Depthwise and narrow-group convolution on the FMA units, for any window.
#pragma once

#include "gpu/families/grouped/grouped_weights.hpp"
#include "gpu/families/reduce/bias_gradient.hpp"

namespace convops::gpu {

// "depthwise_k3s1_2x7_g4i1o1"
std::string variant_of(const SlidingTile& tile);

// Forward and backward-data.
class GroupedConvFamily {
public:
    using Config = GroupedConvKernel;

    static Verdict check(const Request& request, const Config& config);
    GroupedConvFamily(const Request& request, const Config& config);
    Verdict check_blocking() const;
    Requirements requirements() const;
    void list(const Launches& launches) const;
    void list_packing(const Launches& launches) const { weights_.list_packing(launches); }

private:
    const Problem& problem_;
    Config config_;
    GpuHardware gpu_;
    PackedGroups weights_;
    GroupedConvParams params_{};
    int64_t threads_;
};

class GroupedGradientFamily {
public:
    using Config = GroupedGradientKernel;

    static Verdict check(const Request& request, const Config& config);
    GroupedGradientFamily(const Request& request, const Config& config);
    Requirements requirements() const;
    void list(const Launches& launches) const;

private:
    int64_t split_k() const { return ceil_div(params_.tiles, params_.tiles_per_split); }

    const Problem& problem_;
    Config config_;
    GpuHardware gpu_;
    GroupedGradientParams params_;
    PartialSums partials_;  // [split][tap][in][y channel]
    BiasGradient bias_;
};

}  // namespace convops::gpu
