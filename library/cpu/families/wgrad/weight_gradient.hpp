// Backward-weight convolution. A task sums a block of the weights over a box of y's pixels, a chunk
// at a time. Where there are too few blocks for the threads, the pixels are shared out too
// (split-K), and the partial sums are then added in a fixed order.
//
// The Op is a box operation, which knows the blocks and the micro-kernel:
//     static Verdict check(const Request&, const Config&);
//     Op(const Problem&, const Config&, const CpuHardware&);
//     Work work() const;                  // the axes of the weights, and a rough cost
//     Accuracy accuracy() const;          // unless its sums are direct
//     int64_t chunk_pixels(const Partition&) const;
//     void reserve(Scratch&, const Partition&, const Coord& largest_chunk);
//     Verdict check_blocking() const;     // if some of its limits depend on that
//     int64_t block_sums() const;
//     Cycles cycles(const Partition&, const Coord& largest_chunk, int64_t chunks) const;
//     void make_tables();                 // if it has any
//     void sum(const Task&, const Box& chunk, const GradientSums&, std::byte* scratch) const;
//     void finish(const Task&, const GradientSums&) const;
#pragma once

#include <optional>

#include "cpu/data/output_stage.hpp"
#include "cpu/data/simplify.hpp"
#include "cpu/families/pool/plane_reducer.hpp"

namespace convops::cpu {

// One block's sums, and what they are made of.
struct GradientSums {
    const Buffers& buffers;
    const OutputViews& output;
    RealArray data;
    bool is_whole;  // no other task has a part of them, so they may lie in the result
    bool accumulate;
};

// Each extra box writes all the sums once more, and they are read back by another core.
inline PixelAxis split_k_axis(const Coord& dims, int64_t least, double sums,
                              DType dtype = DType::kF32) {
    constexpr double kPartialSumTrips = 4;
    return {.dims = dims,
            .least = least,
            .reread_bytes = kPartialSumTrips * sums * real(size_of(dtype))};
}

template <class Op>
class WeightGradient {
public:
    using Config = typename Op::Config;

    static Verdict check(const Request& request, const Config& kernel) {
        return Op::check(request, kernel);
    }

    static TimeBound time_bound(const Request& request, const Config& kernel) {
        return {.may_be_chosen = !is_unproven(kernel, request.hardware.cpu)};
    }

    WeightGradient(const Request& request, const Config& kernel)
        : problem_(simplified(request.problem)),
          isa_(*kernel.isa),
          cpu_(request.hardware.cpu),
          unproven_(is_unproven(kernel, cpu_)),
          op_(problem_, kernel, cpu_),
          work_(work()),
          partition_(work_, request),
          chunk_pixels_(op_.chunk_pixels(partition_)) {
        Scratch scratch;
        op_.reserve(scratch, partition_, chunk_bound());
        block_sums_ = round_up(op_.block_sums(), kMaxLanes);
        if (!splits_k()) sums_ = scratch.reserve_reals(isa_, block_sums_);
        scheduler_ = TaskScheduler(partition_, scratch);
        if (problem_.bias.present()) {
            const Problem& given = request.problem;
            bias_.emplace(isa_, given.bias_sums_x ? given.x : given.y, request, true);
        }
    }

    Verdict check_blocking() const {
        if constexpr (requires { op_.check_blocking(); }) return op_.check_blocking();
        return accept();
    }

    Requirements requirements() const {
        const Tiling chunks(partition_.largest(), chunk_pixels_);
        Requirements requirements = partition_.estimate(
            op_.cycles(partition_, chunks.largest(), chunks.count() * partition_.boxes()));
        requirements.workspace_bytes = scheduler_.workspace_bytes();
        if (splits_k()) {
            requirements.workspace_bytes += partition_.tasks() * block_sums_ * isa_.real_bytes();
        }
        requirements.unproven = unproven_;
        if constexpr (requires { op_.accuracy(); }) requirements.accuracy = op_.accuracy();
        if (!bias_) return requirements;
        const Requirements bias = bias_->requirements();
        requirements.seconds += bias.seconds;
        requirements.workspace_bytes = std::max(requirements.workspace_bytes, bias.workspace_bytes);
        return requirements;
    }

    void make_tables() {
        if constexpr (requires { op_.make_tables(); }) op_.make_tables();
    }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
        const OutputViews output(problem_, buffers);
        const RealArray partials(workspace + scheduler_.workspace_bytes(), isa_.real_dtype());
        scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
            return [&, scratch](int64_t index) {
                const RealArray data =
                    splits_k() ? partials + index * block_sums_ : sums_.in(scratch);
                sum(partition_.task(index), {buffers, output, data, !splits_k(), false}, scratch);
            };
        });
        if (splits_k()) reduce_split_k({buffers, output, partials, false, false}, queue);
        if (!bias_) return;
        bias_->run(problem_.bias_sums_x ? buffers.x : buffers.y, Reduction::kSum, workspace, queue,
                   [&](RealArray totals, const Box& box) {
                       unstage(isa_, View::planar(totals, box),
                               View::of(problem_.bias, buffers.bias), box);
                   });
    }

private:
    bool splits_k() const { return partition_.boxes() > 1; }

    // The sum runs over the pixels of y, unless the Op declares something else to sum over.
    Work work() const {
        constexpr int64_t kLeastBoxPixels = 32;
        Work work = op_.work();
        if (work.sums_over_pixels) return work;
        work.pixels = split_k_axis(problem_.y.dims, kLeastBoxPixels, real(problem_.w.size()),
                                   isa_.real_dtype());
        work.sums_over_pixels = true;
        return work;
    }

    // A smaller box may be cut into fewer and so larger chunks, but none passes these sizes.
    Coord chunk_bound() const {
        Coord bound = partition_.largest();
        int64_t inner_pixels = 1;
        for (const Dim dim : {kW, kH, kD, kN}) {
            const int64_t smallest = std::max<int64_t>(bound[dim] - 1, 1);
            const bool is_cut = bound[dim] < work_.pixels.dims[dim];
            bound[dim] = std::clamp<int64_t>(chunk_pixels_ / inner_pixels, 1, bound[dim]);
            inner_pixels *= is_cut ? smallest : work_.pixels.dims[dim];
        }
        return bound;
    }

    void sum(const Task& task, GradientSums sums, std::byte* scratch) const {
        const Tiling chunks(task.box.sizes(), chunk_pixels_);
        for (int64_t i = 0; i < chunks.count(); ++i) {
            sums.accumulate = i > 0;
            op_.sum(task, chunks.box(i).moved_by(task.box.first()), sums, scratch);
        }
        if (sums.is_whole) op_.finish(task, sums);
    }

    // A block's parts follow each other. Few blocks are added up in slices, to keep the team busy.
    void reduce_split_k(const GradientSums& partials, const Queue& queue) const {
        const int64_t parts = partition_.boxes();
        const int64_t blocks = partition_.tasks() / parts;
        const double bytes = real(partition_.tasks() * block_sums_ * isa_.real_bytes());
        const Team team = team_for(bytes / cpu_.l3_bytes_per_cycle, partition_.team().size);
        const int64_t slices = blocks % team.workers == 0 ? 1 : team.workers;
        const auto sums_of = [&](int64_t block) {
            return partials.data + block * parts * block_sums_;
        };
        const auto finish = [&](int64_t block) {
            op_.finish(partition_.task(block * parts),
                       {partials.buffers, partials.output, sums_of(block), false, false});
        };
        parallel_items(queue.pool, team, blocks * slices, [&](int64_t item) {
            const Range slice = grained_share(block_sums_, kMaxLanes, slices, item % slices);
            const RealArray first = sums_of(item / slices) + slice.begin;
            isa_.reduce_columns({(first + block_sums_).data(), first.dtype(), block_sums_, 1},
                                parts - 1, slice.size(), Reduction::kSum, first.data());
            if (slices == 1) finish(item);
        });
        if (slices > 1) {
            parallel_items(queue.pool, {team.size, std::min(team.workers, blocks)}, blocks, finish);
        }
    }

    Problem problem_;
    const Isa& isa_;
    CpuHardware cpu_;
    bool unproven_;
    Op op_;
    Work work_;
    Partition partition_;
    int64_t chunk_pixels_;
    int64_t block_sums_ = 0;
    Scratch::Reals sums_;
    TaskScheduler scheduler_;
    std::optional<PlaneReducer> bias_;
};

template <class Op>
std::unique_ptr<Instance> gradient_instance(InstanceId id, const typename Op::Config& config) {
    using Made = InstanceOf<WeightGradient<Op>, typename Op::Config>;
    return std::make_unique<Made>(std::move(id), config);
}

}  // namespace convops::cpu
