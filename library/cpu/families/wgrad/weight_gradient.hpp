// Backward-weight convolution. The weights are cut into blocks and the pixels of y into chunks; a
// task sums one block over a run of chunks. Where there are too few blocks for the threads, the
// chunks are split among several tasks, whose sums are then added in a fixed order.
//
// The Core knows the blocks and the kernel:
//     static Verdict check(const Request&, const Config&);
//     Core(const Request&, const Config&, int64_t workers, Scratch&);
//     int64_t blocks(), block_floats();  const Tiling& chunks();  double cycles();
//     // Sums `block` over `chunks` into `sums`. With a destination, finishes it too.
//     void sum(block, Range chunks, const Buffers&, float* sums, const OutputStage*, scratch);
//     void finish(block, float* sums, const OutputStage&);
#pragma once

#include <optional>

#include "cpu/families/pool/plane_reducer.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

template <class Core>
class WeightGradient {
public:
    using Config = typename Core::Config;

    static Verdict check(const Request& request, const Config& config) {
        return Core::check(request, config);
    }

    WeightGradient(const Request& request, const Config& config)
        : problem_(request.problem),
          isa_(*config.isa),
          workers_(workers_for(problem_.work() / real(isa_.lanes) + streaming_cycles(problem_.x),
                               request.options)),
          core_(request, config, workers_, scratch_),
          block_floats_(round_up(core_.block_floats(), kMaxLanes)) {
        split_k_ = choose_split_k();
        if (split_k_ == 1) sums_ = scratch_.reserve<float>(block_floats_);
        scheduler_ = TaskScheduler(workers_, core_.blocks() * split_k_, scratch_);
        if (problem_.bias.present()) {
            bias_.emplace(isa_, problem_.bias_sums_x ? problem_.x : problem_.y, request.options, 1);
        }
    }

    Requirements requirements() const {
        const int64_t partial_bytes = split_k_ == 1 ? 0 : split_k_ * split_floats() * 4;
        double cycles = core_.cycles() + real(partial_bytes) / kSharedCacheBytesPerCycle;
        if (bias_) cycles += bias_->cycles();
        return {.seconds = seconds_for(cycles, scheduler_),
                .workspace_bytes = std::max(scheduler_.workspace_bytes() + partial_bytes,
                                            bias_ ? bias_->scheduler().workspace_bytes() : 0)};
    }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
        const OutputStage output(isa_, problem_, buffers);
        auto* partials = reinterpret_cast<float*>(workspace + scheduler_.workspace_bytes());
        scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
            return [&, scratch](int64_t task) {
                const Range chunks =
                    even_share(core_.chunks().count(), split_k_, task / core_.blocks());
                float* sums = split_k_ == 1 ? sums_.in(scratch) : partials + task * block_floats_;
                core_.sum(task % core_.blocks(), chunks, buffers, sums,
                          split_k_ == 1 ? &output : nullptr, scratch);
            };
        });
        if (split_k_ > 1) reduce_split_k(partials, output, queue);
        if (bias_) sum_bias(*bias_, buffers, workspace, queue);
    }

private:
    // Enough to give the threads equal shares, and where the sums are few enough to make that
    // cheap, several tasks each, so that one that falls behind is helped.
    int64_t choose_split_k() const {
        constexpr int64_t kTasksPerWorker = 4;
        constexpr int64_t kFewSums = 1 << 16;
        if (workers_ == 1 || core_.blocks() >= kTasksPerWorker * workers_) return 1;
        const int64_t even = balanced_parts(1, core_.blocks(), workers_);
        const int64_t chunks = core_.chunks().count();
        const int64_t many = round_up(kTasksPerWorker * workers_ / core_.blocks(), even);
        return split_floats() <= kFewSums && chunks >= many ? many : std::min(even, chunks);
    }

    int64_t split_floats() const { return core_.blocks() * block_floats_; }

    void reduce_split_k(float* partials, const OutputStage& output, const Queue& queue) const {
        const int64_t total = split_floats();
        const int64_t workers = total * split_k_ < 4 * kForkJoinCycles ? 1 : workers_;
        parallel_for(queue.pool, workers, [&](int64_t worker) {
            const Range lines = even_share(total / kMaxLanes, workers, worker);
            float* first = partials + lines.begin * kMaxLanes;
            isa_.reduce_columns({first + total, total, split_k_ - 1, lines.size() * kMaxLanes},
                                Reduction::kSum, first);
        });
        parallel_items(queue.pool, workers, core_.blocks(), [&](int64_t block) {
            core_.finish(block, partials + block * block_floats_, output);
        });
    }

    void sum_bias(const PlaneReducer& reducer, const Buffers& buffers, std::byte* workspace,
                  const Queue& queue) const {
        const void* terms = problem_.bias_sums_x ? buffers.x : buffers.y;
        reducer.scheduler().run(queue.pool, workspace, [&](std::byte* scratch) {
            return [&, scratch](int64_t block) {
                const Box box = Box::whole(problem_.bias.dims).with(kC, reducer.channels(block));
                float* totals =
                    reducer.reduce(terms, {0, problem_.batch()}, box[kC], Reduction::kSum, scratch);
                unstage(isa_, View::planar(totals, box), View::of(problem_.bias, buffers.bias),
                        box);
            };
        });
    }

    const Problem& problem_;
    const Isa& isa_;
    int64_t workers_;
    Scratch scratch_;
    Core core_;
    int64_t block_floats_;
    int64_t split_k_ = 1;
    Scratch::Array<float> sums_;
    TaskScheduler scheduler_;
    std::optional<PlaneReducer> bias_;
};

}  // namespace convops::cpu
