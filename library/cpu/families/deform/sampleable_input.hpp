// A sample may lie anywhere in its image, so x cannot be staged box by box. Where it does not suit
// sampling as it lies, this copies it into the workspace first, and runs a family on the copy.
#pragma once

#include "cpu/data/staging.hpp"
#include "cpu/families/deform/sample_stage.hpp"
#include "cpu/schedule/partition.hpp"

namespace convops::cpu {

template <class Family>
class WithSampleableInput {
public:
    using Config = typename Family::Config;

    static Verdict check(const Request& request, const Config& config) {
        return Family::check(request, config);
    }

    WithSampleableInput(const Request& request, const Config& config)
        : isa_(*config.isa),
          given_(request.problem.x),
          problem_(with_copy_of_x(request.problem)),
          family_({problem_, request.options, request.hardware}, config),
          boxes_(given_.dims, kBoxPixels),
          cycles_(real(given_.size()) * staging_cycles(isa_, given_, kC)),
          team_(team_for(cycles_, request.options.threads)),
          cycles_per_second_(request.hardware.cpu.cycles_per_second) {}

    Verdict check_blocking() const { return family_.check_blocking(); }

    void make_tables()
        requires requires(Family& family) { family.make_tables(); }
    {
        family_.make_tables();
    }

    Requirements requirements() const {
        Requirements requirements = family_.requirements();
        if (suits_sampling(given_)) return requirements;
        requirements.seconds += cycles_ / real(team_.workers) / cycles_per_second_;
        requirements.workspace_bytes += copy_bytes();
        return requirements;
    }

    void pack(const void* weights, void* packed, const Queue& queue) const
        requires requires(const Family& family) { family.pack(weights, packed, queue); }
    {
        family_.pack(weights, packed, queue);
    }

    void run(Buffers buffers, std::byte* workspace, const Queue& queue) const {
        if (suits_sampling(given_)) return family_.run(buffers, workspace, queue);
        const View from = View::of(given_, buffers.x);
        const View to = View::of(problem_.x, workspace);
        parallel_items(queue.pool, team_, boxes_.count(),
                       [&](int64_t index) { stage(isa_, from, to, boxes_.box(index)); });
        buffers.x = workspace;
        family_.run(buffers, workspace + copy_bytes(), queue);
    }

private:
    static constexpr int64_t kBoxPixels = 128;

    static Problem with_copy_of_x(Problem problem) {
        if (suits_sampling(problem.x)) return problem;
        const Box whole = Box::whole(problem.x.dims);
        problem.x.dtype = real_dtype(problem.x.dtype);
        problem.x.strides = View::interleaved(RealArray(), whole,
                                              friendly_pitch(problem.x.channels(), problem.x.dtype))
                                .strides;
        return problem;
    }

    int64_t copy_bytes() const {
        return round_up(problem_.x.byte_span().size(), kWorkspaceAlignment);
    }

    const Isa& isa_;
    Tensor given_;
    Problem problem_;
    Family family_;
    Tiling boxes_;
    double cycles_;
    Team team_;
    double cycles_per_second_;
};

}  // namespace convops::cpu
