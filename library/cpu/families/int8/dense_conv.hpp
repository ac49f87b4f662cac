// int8 convolution and transposed convolution, with any groups, as an indirect GEMM:
//
//     for each box of results
//       for each block of panels, whose weights stay in cache while the next block is prefetched
//         for each pass: pixels that use the same taps
//           micro-kernel: for each mr pixels, for each panel, for each span, for each word
//
// Taps on padding are skipped, and each pass takes the input's zero point off for the taps that it
// has. But the corners of a small image would make passes of one pixel, so there the rows are
// copied, with the zero point for padding at each end.
#pragma once

#include "cpu/families/int8/dense_panels.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

struct Int8ConvConfig {
    const Int8Kernels& kernels;
    const Kernel<Int8ConvArgs>& kernel;
    bool is_narrow = false;
};

class Int8DenseConv {
public:
    using Config = Int8ConvConfig;

    static Verdict check(const Request& request, const Config& config);

    Int8DenseConv(const Request& request, const Config& config);

    Verdict check_blocking() const { return check_staged_bytes(staged_bytes_); }
    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Runner;

    bool needs_conversion() const;
    bool choose_to_pad_rows() const;
    Range source_columns(Range results) const;
    double steps_per_result() const;
    Cycles cycles(double box_pixels, double boxes) const;
    Work work() const;
    void reserve(Scratch& scratch);

    Problem problem_;
    const Int8Kernels& kernels_;
    Kernel<Int8ConvArgs> kernel_;
    CpuHardware cpu_;
    bool packs_on_each_run_;
    ConvGeometry geometry_;
    Int8Panels panels_;
    int64_t packed_format_;
    Int8Input input_;
    Int8Output output_;
    bool pads_rows_;
    bool converts_;
    double steps_per_result_;
    int64_t block_panels_;
    Partition partition_;
    double staged_bytes_ = 0;
    Scratch::Array<std::byte> words_;
    Scratch::Array<int64_t> source_offsets_;
    Scratch::Array<int64_t> result_offsets_;
    Scratch::Array<Int8Segment> segments_;
    Scratch::Array<int64_t> sum_rows_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
