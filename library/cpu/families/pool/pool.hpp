// Max and average pooling in both directions, a row of results at a time. The backward directions
// gather too, so no result is written twice.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/families/pool/pool_axis.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

class Pool {
public:
    struct Config {
        bool planar;  // the lanes hold pixels of a row, rather than channels
        Kernel<PoolArgs> kernel;
    };

    static Verdict check(const Request& request, const Config& config);

    Pool(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    class Worker;

    const Isa& isa() const { return *config_.kernel.isa; }
    Dim lane_dim() const { return config_.planar ? kW : kC; }
    int64_t pixels_per_vector() const;
    void choose_tiling(const Hardware& hardware, int64_t workers);

    const Problem& problem_;
    Config config_;
    PoolOp op_;
    std::array<PoolAxis, 3> axes_;
    bool direct_source_;
    bool direct_result_;
    int64_t channel_unit_;  // what the tiling's channels count
    Tiling tiling_;
    Scratch::Array<float> staged_;
    Scratch::Array<float> results_;
    Scratch::Array<float> indices_;
    Scratch::Array<PoolTap> rows_;
    Scratch::Array<PoolTap> column_taps_;
    Scratch::Array<PoolColumn> columns_;
    Scratch::Array<LaneTaps> lane_taps_;
    Scratch::Array<PoolVector> vectors_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
