// Backward-data, or a transposed convolution, from many planes into a few. One product gives a
// plane for each tap of each result channel, and those are added where their taps land. So the
// source is read once, and never transposed.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/conv/planar_product.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class PlanarOverlapAdd {
public:
    using Config = PlanarProduct::Config;

    static Verdict check(const Request& request, const Config& config);

    PlanarOverlapAdd(const Request& request, const Config& config);

    Verdict check_blocking() const;
    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    // Packed weights are f32: [result channel][tap][source channel], with this pitch.
    int64_t packed_pitch() const { return friendly_pitch(problem_.y.channels()); }
    int64_t rows() const { return problem_.x.channels() * problem_.taps(); }

    Coord largest_source() const { return geometry_.source_bound(partition_.largest(), rows()); }
    int64_t line_pixels(const Coord& sizes) const;
    Work work() const;
    void add_taps(const View& products, const Box& held, const View& sums, const Box& box) const;
    void compute(const Box& box, const Buffers& buffers, std::byte* scratch) const;

    const Problem& problem_;
    const Isa& isa_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    bool packs_on_each_run_;
    PlanarProduct product_;
    OutputStage output_;
    Partition partition_;
    Scratch::Array<float> products_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
