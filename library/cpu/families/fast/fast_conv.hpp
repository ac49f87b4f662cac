// Forward and backward-data convolution with fewer multiplications: a Toom-Cook transform along
// each axis, a matrix product at each point, and the transform back. The product's sum runs over
// the pieces of the kernel and the source channels. With the identity along every axis that is
// im2col, which pays only for an add-pipe kernel.
//
//     for each task: a box of cells of one phase, by some panels of weights
//       transform the box's source
//       for each nc panels
//         for each point: micro-kernel, with a row for each tile
//         transform the sums back, and store them with the epilogue
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/fast/tile_transform.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class FastConv {
public:
    struct Config {
        const FastKernels& fast;
        int64_t points;  // along an axis
        Kernel<IgemmArgs> kernel;
        Broadcasts broadcasts = Broadcasts::kToRegisters;
    };

    static Verdict check(const Request& request, const Config& config);

    FastConv(const Request& request, const Config& config);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return *config_.kernel.isa; }
    bool uses_add_pipes() const { return config_.kernel.shape.kr == kAddPipeTerms; }
    int64_t copies() const { return problem_.groups * tiling_.phase_count(); }
    int64_t most_depth() const {
        return product_of(tiling_.largest().pieces()) * geometry_.source_per_group;
    }

    // Packed weights are f32: [group][phase][panel][point][balance, then each term][column].
    int64_t balance_floats() const { return uses_add_pipes() ? kBalanceTerms * nr_ : 0; }
    int64_t point_floats() const { return spread_step(balance_floats() + most_depth() * nr_); }
    int64_t panel_floats() const { return tiling_.points() * point_floats(); }
    int64_t packed_floats() const { return copies() * panels_ * panel_floats(); }

    // Where a piece's terms start at each point, for steps between points and between terms.
    TileOffsets piece_offsets(const TilePhase& phase, const AxisCounts& piece, int64_t point_step,
                              int64_t term_step) const;
    int64_t depth_at(const TilePhase& phase, int64_t point) const;
    void pack_panel(const void* weights, int64_t index, float* to) const;

    Work work() const;
    int64_t choose_nc_panels(int64_t tiles) const;
    bool add_pipes_gain() const;
    double term_cycles(double rows) const;
    double wait_cycles(double box_tiles, double busy_cycles) const;
    double packing_cycles() const;

    Problem problem_;
    Config config_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    ToomCookTiling tiling_;
    bool packs_on_each_run_;
    int64_t nr_;
    int64_t panels_;  // of a group
    int64_t packed_format_;
    InputStage input_;
    OutputStage output_;
    Partition partition_;  // of cells and panels, with a copy for each group and phase

    int64_t nc_panels_ = 0;
    int64_t source_pitch_ = 0;
    int64_t source_point_step_ = 0;
    int64_t sum_point_step_ = 0;
    Scratch::Array<float> room_;
    Scratch::Array<float> source_points_;
    Scratch::Array<float> sum_points_;
    Scratch::Array<int64_t> source_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
