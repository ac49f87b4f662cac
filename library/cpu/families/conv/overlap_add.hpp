// Backward-data, or a transposed convolution, into a few channels. Each source pixel gives a whole
// window of results, so the GEMM's columns are the taps of one row of the kernel times the
// channels. The micro-kernel adds its tiles straight into the sums, where the windows overlap.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class OverlapAdd {
public:
    using Config = Kernel<IgemmArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    OverlapAdd(const Request& request, const Config& kernel);

    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t columns() const { return problem_.axes[2].kernel * problem_.x.channels(); }
    int64_t kernel_rows() const { return problem_.taps() / problem_.axes[2].kernel; }

    // Packed weights are f32: [row of the kernel][panel][source channel][column].
    int64_t panels() const { return ceil_div(columns(), kernel_.shape.nr); }
    int64_t panel_floats() const { return problem_.y.channels() * kernel_.shape.nr; }
    int64_t packed_bytes() const {
        return kernel_rows() * panels() * panel_floats() * size_of(DType::kF32);
    }
    double packing_cycles() const;

    // Pixels this far apart never write the same sums in one tile.
    int64_t pixel_spacing() const;
    Work work() const;
    void compute(const Box& box, const Buffers& buffers, std::byte* scratch) const;
    void add_windows(const View& source, const Box& pixels, const View& sums, const Coord& first,
                     const float* weights, std::byte* scratch) const;

    Problem problem_;
    Config kernel_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    bool packs_on_each_run_;
    int64_t packed_format_;
    InputStage input_;
    Partition partition_;
    Scratch::Array<float> sums_;
    Scratch::Array<int64_t> source_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
