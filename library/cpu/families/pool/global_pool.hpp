// Forward pooling whose one window is the whole plane.
#pragma once

#include "cpu/families/checks.hpp"
#include "cpu/families/pool/plane_reducer.hpp"

namespace convops::cpu {

class GlobalPool {
public:
    using Config = const Isa*;

    static Verdict check(const Request& request, Config) {
        for (const Axis& axis : request.problem.axes) {
            if (axis != Axis{.in = axis.in, .kernel = axis.in}) {
                return refuse("needs one window that is the whole plane");
            }
        }
        if (request.problem.indices.present()) return refuse("writes no indices");
        if (request.problem.batch() == 0) return refuse("needs a batch of at least 1");
        return accept();
    }

    GlobalPool(const Request& request, Config isa)
        : problem_(request.problem),
          isa_(*isa),
          reducer_(isa_, problem_.x, request.options, problem_.batch()) {}

    Requirements requirements() const {
        return {.seconds = seconds_for(reducer_.cycles(), reducer_.scheduler()),
                .workspace_bytes = reducer_.scheduler().workspace_bytes()};
    }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
        const OutputStage output(isa_, problem_, buffers);
        reducer_.scheduler().run(queue.pool, workspace, [&](std::byte* scratch) {
            return [&, scratch](int64_t task) { pool(task, buffers.x, output, scratch); };
        });
    }

private:
    void pool(int64_t task, const void* x, const OutputStage& output, std::byte* scratch) const {
        const int64_t n = task / reducer_.blocks();
        const Box box = Box::whole(problem_.y.dims)
                            .with(kN, {n, n + 1})
                            .with(kC, reducer_.channels(task % reducer_.blocks()));
        const Reduction reduction = problem_.is_max_pool() ? Reduction::kMax : Reduction::kSum;
        float* totals = reducer_.reduce(x, box[kN], box[kC], reduction, scratch);
        if (reduction == Reduction::kSum) {
            const auto divisor =
                static_cast<float>(problem_.divisor != 0 ? problem_.divisor : problem_.taps());
            for (int64_t c = 0; c < box[kC].size(); ++c) totals[c] /= divisor;
        }
        output.finish(View::planar(totals, box), box);
    }

    const Problem& problem_;
    const Isa& isa_;
    PlaneReducer reducer_;
};

}  // namespace convops::cpu
