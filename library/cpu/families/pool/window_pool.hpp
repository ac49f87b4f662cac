// The usual forward pooling: windows of 2x2 or 3x3 in one plane, with no indices. A task is some
// whole rows, of one image or of a few planes.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"
#include "cpu/families/pool/pool_axis.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class WindowPool {
public:
    struct Config {
        bool planar;  // the lanes hold pixels of a row, rather than channels
        Kernel<WindowArgs> kernel;
    };

    static Verdict check(const Request& request, const Config& config);

    WindowPool(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return *config_.kernel.isa; }
    Dim lane_dim() const { return config_.planar ? kW : kC; }
    DType kernel_dtype() const;
    bool has_no_gaps(const Tensor& tensor) const;
    Work work() const;
    Cycles cycles() const;

    const Problem& problem_;
    Config config_;
    CpuHardware cpu_;
    PoolAxis height_;
    PoolAxis width_;
    InputStage input_;
    OutputStage output_;
    int64_t line_pitch_;
    int64_t nothing_floats_;
    Partition partition_;  // its pixels are rows, and its copies images
    Scratch::Array<float> nothing_;
    Scratch::Array<std::byte> stored_nothing_;  // the same in the kernel's dtype
    Scratch::Array<float> lines_;
    Scratch::Array<float> row_divisors_;
    Scratch::Array<float> column_divisors_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
