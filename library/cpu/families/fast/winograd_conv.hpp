// Forward and backward-data convolution by Winograd's F(m x m, 3 x 3). Squares of m x m results are
// computed at (m + 2)^2 points, each a matrix product over the channels: 2.25 times fewer
// multiplications for m = 2, and 4 times for m = 4. Taps along the depth are summed at each point.
//
// A task is a box of squares by some panels of weights. It transforms its source once, and then
// multiplies and transforms back a few panels at a time, while their sums are in cache.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class WinogradConv {
public:
    struct Config {
        Kernel<WinogradArgs> transforms;
        Kernel<IgemmArgs> kernel;
    };

    static Verdict check(const Request& request, const Config& config);

    WinogradConv(const Request& request, const Config& config);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    static constexpr int64_t kLeastNc = 32;  // result channels that are transformed back together

    const Isa& isa() const { return *config_.kernel.isa; }
    int64_t side() const { return config_.transforms.shape.mr; }
    int64_t points() const { return (side() + 2) * (side() + 2); }

    // Packed weights are f32: [group][panel][point][depth tap][source channel][column].
    int64_t tap_floats() const { return geometry_.source_per_group * nr_; }
    int64_t point_floats() const { return problem_.axes[0].kernel * tap_floats() + kMaxLanes; }
    int64_t panel_floats() const { return points() * point_floats(); }
    int64_t packed_floats() const { return problem_.groups * panels_ * panel_floats(); }
    Work work() const;
    double packing_cycles() const;

    const Problem& problem_;
    Config config_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    bool packs_on_each_run_;
    int64_t nr_;
    int64_t panels_;  // of a group
    int64_t nc_panels_;
    InputStage input_;
    OutputStage output_;
    Partition partition_;  // its pixels are squares, its channels panels, and its copies groups

    int64_t source_pitch_ = 0;
    int64_t source_point_step_ = 0;
    int64_t sum_point_step_ = 0;
    Scratch::Array<float> source_points_;
    Scratch::Array<float> sum_points_;
    Scratch::Array<int64_t> source_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
    Scratch::Array<Segment> segments_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
