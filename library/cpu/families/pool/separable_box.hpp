// Pools one box, one axis after another, so a window of 5x5 takes 10 taps. An average's gradient is
// such a sum too, over the windows that hold a position. Each pass takes the box from the one
// before it, in cache, and skips the padding.
#pragma once

#include "cpu/data/local_layout.hpp"
#include "cpu/families/pool/pool_passes.hpp"
#include "cpu/kernels/args/pool.hpp"
#include "cpu/model/cost.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

class SeparableBox {
public:
    struct Config {
        Dim lanes;  // kC, or kW for planes
        Kernel<AxisPoolArgs> kernel;
    };

    static Verdict check(const Problem& problem);

    SeparableBox(const Problem& problem, const Config& config);

    LocalLayout layout() const { return {.lanes = config_.lanes, .dtype = isa().real_dtype()}; }
    const std::vector<PoolPass>& passes() const { return passes_; }

    void reserve(Scratch& scratch, const Coord& largest);
    Cycles cycles(const Coord& largest, double boxes) const;

    // Makes `box` of the results from a source that holds pooled_by(box). Indices go to `indices`,
    // which has the results' strides, or else to the scratch memory. Returns where they are.
    View pool(const View& source, const View& results, const Box& box, std::byte* scratch,
              const View& indices = {}) const;

private:
    class Worker;

    const Isa& isa() const { return *config_.kernel.isa; }
    double line_cycles(const PoolPass& pass, int64_t inner) const;

    const Problem& problem_;
    Config config_;
    std::vector<PoolPass> passes_;
    std::array<Scratch::Reals, 2> values_;  // the passes write them by turns
    std::array<Scratch::Reals, 2> indices_;
    Scratch::Reals blocks_;
};

}  // namespace convops::cpu
