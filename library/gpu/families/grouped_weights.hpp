// The weights of the depthwise and narrow-group families: packing them, and finishing their
// gradient.
#pragma once

#include "gpu/families/bias_gradient.hpp"
#include "gpu/families/direct.hpp"
#include "gpu/families/grouped_params.hpp"

namespace convops::gpu {

// The channels of one group, as the problem's direction reads and writes them. The weight gradient
// counts as forward.
struct GroupShape {
    explicit GroupShape(const Problem& problem)
        : in(problem.writes_x() ? problem.y_channels_per_group() : problem.x_channels_per_group()),
          out(problem.writes_x() ? problem.x_channels_per_group()
                                 : problem.y_channels_per_group()) {}

    int64_t in;
    int64_t out;
};

// What every grouped family needs of a problem.
Verdict check_grouped(const Problem& problem);

class PackedGroups {
public:
    // The order is [tap][in][result channel] in f32, or for matrix units
    // [tap][result channel][in] in the problem's dtype.
    PackedGroups(const Request& request, bool for_matrix_units);

    // Adds the packed weights to the needs of the kernel that reads them.
    Needs needs(double seconds) const;
    void pack(const void* weights, void* packed, const Queue& queue) const;

private:
    const Problem& problem_;
    bool packs_each_run_;
    bool for_matrix_units_;
    DType dtype_;
};

// Partial gradients, [split][tap][in][y channel] in f32, at the start of the workspace.
class PartialGradients {
public:
    PartialGradients(const Request& request, int64_t splits);

    // Adds their sum, and the bias gradient, to the needs of the kernel that writes them.
    Needs needs(double seconds) const;
    void finish(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    int64_t bytes() const;

    const Problem& problem_;
    GpuHardware gpu_;
    int64_t splits_;
    BiasGradient bias_;
};

}  // namespace convops::gpu
