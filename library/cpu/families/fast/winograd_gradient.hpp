// The weight gradient by the transposed Toom-Cook transforms. Tiles of y and of x go to the points,
// where a matrix product sums over the tiles. Only the finished sums are taken back to taps.
//
// A block is some channels of y by some of x, at all the points, for one piece of the kernel. The
// pixels that WeightGradient deals out are cells.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/families/fast/tile_transform.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class WinogradGradient {
public:
    struct Config : Kernel<WgradArgs> {
        const FastKernels* fast;
        TilePoints points;
    };

    static Verdict check(const Request& request, const Config& config);

    WinogradGradient(const Problem& problem, const Config& config, const CpuHardware& cpu);

    Work work() const;
    int64_t chunk_pixels(const Partition& partition) const;
    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk);
    int64_t block_sums() const { return tiling_.points() * sums_.point_step; }
    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const;
    Accuracy accuracy() const { return tiling_.accuracy({}); }

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;
    void finish(const Task& task, const GradientSums& sums) const;

private:
    const Isa& isa() const { return *config_.isa; }
    const TilePhase& phase() const { return tiling_.largest(); }
    int64_t pieces() const { return product_of(phase().pieces()); }
    int64_t tiles() const { return tiling_.tiles(); }
    void transform_y(const View& operand, const Box& results, std::byte* scratch) const;
    void transform_to_taps(float* sums, const Task& task) const;

    const Problem& problem_;
    Config config_;
    const CpuHardware& cpu_;
    ToomCookTiling tiling_;
    InputStage x_input_;
    InputStage y_input_;
    PointMatrices x_;     // tiles by columns
    PointMatrices y_;     // tiles by rows
    PointMatrices sums_;  // rows by columns
    Scratch::Array<float> room_;
    Scratch::Array<float> x_points_;
    Scratch::Array<float> y_points_;
};

}  // namespace convops::cpu
