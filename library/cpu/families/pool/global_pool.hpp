// Forward pooling whose one window is the whole plane.
#pragma once

#include "cpu/data/output_stage.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/pool/plane_reducer.hpp"
#include "cpu/families/pool/pool_axis.hpp"

namespace convops::cpu {

class GlobalPool {
public:
    using Config = const Isa*;

    static Verdict check(const Request& request, Config) {
        if (!is_global(request.problem)) return refuse("needs one window that is the whole plane");
        if (request.problem.indices.present()) return refuse("writes no indices");
        if (request.problem.batch() == 0) return refuse("needs a batch of at least 1");
        return accept();
    }

    GlobalPool(const Request& request, Config isa)
        : problem_(request.problem), isa_(*isa), reducer_(isa_, problem_.x, request, false) {}

    Requirements requirements() const { return reducer_.requirements(); }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
        const OutputViews views(problem_, buffers);
        const Reduction reduction = problem_.is_max_pool() ? Reduction::kMax : Reduction::kSum;
        const int64_t divisor = problem_.divisor != 0 ? problem_.divisor : problem_.taps();
        reducer_.run(buffers.x, reduction, workspace, queue, [&](RealArray totals, const Box& box) {
            totals.with_type([&](auto* reals) {
                for (int64_t c = 0; reduction == Reduction::kSum && c < box[kC].size(); ++c) {
                    reals[c] /= divisor;
                }
            });
            views.finish(isa_, View::planar(totals, box), box);
        });
    }

private:
    const Problem& problem_;
    const Isa& isa_;
    PlaneReducer reducer_;
};

}  // namespace convops::cpu
