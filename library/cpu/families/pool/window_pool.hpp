// The usual forward pooling: windows of 2x2 or 3x3 in one plane, with no indices. A task is a band
// of whole rows, of one image or of a few planes.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/families/pool/pool_axis.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/schedule/tiling.hpp"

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
    bool is_usable(const Tensor& tensor) const;

    const Problem& problem_;
    Config config_;
    PoolAxis height_;
    PoolAxis width_;
    bool direct_source_;
    bool direct_result_;
    int64_t line_pitch_;
    int64_t nothing_floats_;
    Tiling tiling_;
    Scratch::Array<float> staged_;
    Scratch::Array<float> results_;
    Scratch::Array<float> nothing_;
    Scratch::Array<float> lines_;
    Scratch::Array<float> row_divisors_;
    Scratch::Array<float> column_divisors_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
