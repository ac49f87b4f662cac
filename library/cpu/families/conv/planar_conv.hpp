// A channels-first 1x1 convolution as the matrix product that it already is: the weights times the
// planes of an image. Pixels are in the lanes, so nothing is transposed.
// Plain weights often serve as they are.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/conv/planar_product.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class PlanarConv {
public:
    using Config = PlanarProduct::Config;

    static Verdict check(const Request& request, const Config& config);

    PlanarConv(const Request& request, const Config& config);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const Isa& isa() const { return *kernel_.isa; }

    // Packed weights are reals: [result channel][source channel], with this pitch.
    int64_t packed_pitch() const {
        return friendly_pitch(geometry_.source_per_group, isa().real_dtype());
    }

    Work work() const;
    double packing_cycles() const;
    View weights_of(int64_t group, const void* data) const;
    void compute(const Task& task, const Buffers& buffers, std::byte* scratch) const;

    Problem problem_;  // each plane is one row
    Kernel<IgemmArgs> kernel_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    bool packs_on_each_run_;
    bool reads_plain_weights_;
    PlanarProduct product_;
    OutputStage output_;
    Partition partition_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
