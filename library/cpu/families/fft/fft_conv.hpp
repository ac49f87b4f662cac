// Forward and backward-data convolution by Fourier transforms of blocks.
//
//     for each task: a box of blocks, by some groups, by some panels of their result channels
//       transform the source channels of each block
//       for each panel
//         at each point: blocks by source channels, times source channels by the panel's
//         transform the sums back, and store them with the epilogue
//
// With one channel a group there is nothing to sum, and one kernel takes a block there and back.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/fft/block_transform.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class FftConv {
public:
    using Config = FftConfig;

    static Verdict check(const Request& request, const Config& config);

    FftConv(const Request& request, const Config& config);

    Requirements requirements() const;
    void make_tables() { transform_.make_tables(); }
    void pack(const void* weights, void* packed, std::byte* workspace, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return transform_.isa(); }
    const BlockTiling& tiling() const { return transform_.tiling(); }
    int64_t inputs() const { return geometry_.source_per_group; }
    int64_t outputs() const { return geometry_.result_per_group; }
    bool is_depthwise() const { return inputs() == 1 && outputs() == 1; }

    // Packed weights are [group][panel][point][result channel][source channel].
    int64_t panel_reals() const { return transform_.spectra_reals(panel_width_ * inputs()); }
    int64_t packed_bytes() const {
        return problem_.groups * panels_ * panel_reals() * isa().real_bytes();
    }
    Spectra panel_at(RealArray data) const {
        return transform_.spectra(data, panel_width_, inputs());
    }
    Range channels_of(int64_t panel) const {
        return {panel * panel_width_, std::min((panel + 1) * panel_width_, outputs())};
    }
    void pack_filter(const void* weights, int64_t group, int64_t channel, RealArray panel,
                     std::byte* scratch) const;

    Work work() const;
    bool gains_by_packing_in_tasks() const;
    Cycles cycles(int64_t box_blocks, int64_t box_groups) const;
    double packing_cycles() const;

    Problem problem_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    BlockTransform transform_;
    bool has_plain_weights_;
    int64_t panels_;  // of a group
    int64_t panel_width_;
    int64_t packed_format_;
    Partition partition_;  // of blocks, groups and panels
    bool packs_in_tasks_;

    Scratch::Reals sources_;
    Scratch::Reals sums_;
    Scratch::Reals own_panels_;  // one for each of a task's groups
    TaskScheduler packing_scheduler_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
