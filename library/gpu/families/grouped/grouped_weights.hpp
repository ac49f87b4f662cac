// The weights of the depthwise and narrow-group families.
#pragma once

#include "gpu/families/direct.hpp"
#include "gpu/params/grouped.hpp"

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
    // The order is [tap][in][result channel], in f32.
    explicit PackedGroups(const Request& request)
        : problem_(request.problem), packs_each_run_(!request.options.packed_weights) {}

    // Adds the packed weights to the requirements of the kernel that reads them.
    Requirements requirements(double seconds) const;
    void list_packing(const Launches& launches) const;

private:
    const Problem& problem_;
    bool packs_each_run_;
};

}  // namespace convops::gpu
