// Pooling one axis after another, on a staged box that is taken as a flat array. A long window is
// made of blocks of about its square root, so 160 taps take 13 + 16 terms, and 13x13 take 16 in
// all. An average's gradient is the same sum, over y spread out by the stride.
#pragma once

#include "cpu/data/output_stage.hpp"
#include "cpu/kernels/args/flat.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class SeparablePool {
public:
    using Config = Kernel<CombineTermsArgs>;

    static Verdict check(const Request& request, const Config& kernel);
    static TimeBound time_bound(const Request& request, const Config& config);

    SeparablePool(const Request& request, const Config& kernel);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    // A box between two passes: dense in `sizes`, of which every spacing-th position counts.
    struct Partial {
        float* data;
        Coord sizes;
        Coord spacing{1, 1, 1, 1, 1};
    };

    const Isa& isa() const { return *kernel_.isa; }
    Reduction reduction() const {
        return problem_.is_max_pool() ? Reduction::kMax : Reduction::kSum;
    }
    int64_t stride(int a) const { return problem_.writes_x() ? 1 : problem_.axes[a].stride; }
    Coord strides_of(const Coord& sizes) const;
    Coord staged_sizes(Coord box) const;
    int64_t block_taps(int a) const;
    Work work() const;

    void stage_source(const Box& box, const Buffers& buffers, const Partial& to) const;
    void reduce_axis(int a, int64_t count, float factor, Partial& partial,
                     std::byte* scratch) const;
    bool has_one_divisor() const;
    void rescale_borders(const View& values, const Box& box) const;
    void compute(const Box& box, const Buffers& buffers, std::byte* scratch) const;

    const Problem& problem_;
    Config kernel_;
    CpuHardware cpu_;
    Dim lanes_;
    OutputStage output_;
    Partition partition_;
    std::array<Scratch::Array<float>, 3> buffers_;  // two for partials by turns, and one for blocks
    Scratch::Array<int64_t> offsets_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
