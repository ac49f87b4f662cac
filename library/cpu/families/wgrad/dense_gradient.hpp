// The weight gradient of wide groups: for each tap, a matrix product over the pixels. A block is
// some channels of y by some of x, with all their taps.
//
// One panel of a chunk of x stays in L1 while mc channels of y pass over it from L2.
// The sums may lie further off: each is fetched once for a chunk.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/panel_stage.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class DenseGradient {
public:
    using Config = Kernel<WgradArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    DenseGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu);

    Work work() const;
    int64_t chunk_pixels(const Partition& partition) const;
    void reserve(Scratch& scratch, const Partition& partition, const Coord& chunk);
    int64_t block_floats() const;
    Cycles cycles(const Partition& partition, const Coord& chunk, int64_t chunks) const;

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const;
    void finish(const Task& task, const GradientSums& sums) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    Box weights_of(const Task& task) const;
    View view_of(const Box& weights, const GradientSums& sums) const;
    void multiply(const StagedPanels& y, const Box& pixels, const StagedPanels& x, const Box& held,
                  const View& sums, int64_t first_column, bool accumulate,
                  std::byte* scratch) const;

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    PanelStage x_;
    PanelStage y_;
    int64_t block_rows_ = 0;
    int64_t block_columns_ = 0;
    int64_t mc_ = 0;  // channels of y whose chunk stays in L2
    Scratch::Array<Segment> segments_;
};

}  // namespace convops::cpu
