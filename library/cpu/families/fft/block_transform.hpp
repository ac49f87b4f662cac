// Takes boxes of operands to spectra and back, through a few blocks in a worker's scratch memory.
#pragma once

#include "cpu/data/repeats.hpp"
#include "cpu/families/fft/block_tiling.hpp"
#include "cpu/families/fft/twiddle_tables.hpp"
#include "cpu/schedule/partition.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

// An operand, as a transform reads it.
struct Signal {
    View view;
    Repeats repeats{};
    bool is_scaled = false;  // one factor of each product is, which undoes the inverse's gain
};

// What a worker may keep in the shared cache, in blocks or in one set of spectra.
inline int64_t held_bytes(const CpuHardware& cpu) {
    constexpr int64_t kHeldPerL2 = 8;
    return kHeldPerL2 * cpu.l2_bytes;
}

// The estimates are off by up to this much either way. A tie goes to the other families, which take
// less memory and share their errors less widely.
inline Cycles with_margin(Cycles cycles) {
    constexpr double kMargin = 0.25;
    cycles.setup += kMargin * cycles.total();
    return cycles;
}

class BlockTransform {
public:
    BlockTransform(const Problem& problem, const FftConfig& config, const CpuHardware& cpu);

    const Isa& isa() const { return *config_.isa; }
    const BlockTiling& tiling() const { return tiling_; }
    int64_t block_bytes() const { return tiling_.size() * isa().real_bytes(); }

    // A task takes several groups if their channels are few enough to be staged together.
    WorkAxis group_axis() const;

    void reserve(Scratch& scratch);
    void make_tables() { tables_ = TwiddleTables(tiling_.size(), isa()); }

    // Matrices that have all their entries together at each point.
    int64_t spectra_reals(int64_t entries) const { return points() * point_step(entries); }
    Spectra spectra(RealArray data, int64_t rows, int64_t columns) const;

    // The placement's channels go to the first row of the matrix.
    void forward(const Signal& signal, const Placement& placement, const Spectra& to,
                 std::byte* scratch) const;

    // Calls finish(sums, box) for runs of the placement's channels, which come from the first row.
    template <class Finish>
    void inverse(const Spectra& from, const Placement& placement, std::byte* scratch,
                 Finish finish) const {
        for_each_run(placement, [&](const Placement& run, int64_t column) {
            apply(config_.fft->inverse, run, from.from(0, column), 1, scratch);
            finish(gather(run, scratch), run.box);
        });
    }

    // Correlates each of one task's channels with its own filter, from the first row.
    View correlate(const Signal& signal, const Placement& source, const Spectra& filters,
                   const Placement& results, std::byte* scratch) const;

    void multiply(SpectrumProductArgs args) const;

    // For one block of one channel.
    double transform_cycles() const;
    // For the spectra of so many blocks to be written and read again, if `held` are at a time.
    double spectra_cycles(double blocks, int64_t held) const;
    // For `elements` of an operand to be staged or stored, in `blocks` like the given one.
    double staging_cycles(const Tensor& tensor, const Placement& like, double elements,
                          double blocks) const;
    double product_cycles(int64_t rows, int64_t columns, double terms) const;

private:
    int64_t points() const { return tiling_.size() / point_reals(isa().lanes); }
    int64_t point_step(int64_t entries) const;
    int64_t choose_channels() const;
    bool is_interleaved(const Tensor& tensor) const;
    bool is_interleaved() const { return is_interleaved(problem_.x) || is_interleaved(problem_.y); }

    template <class Visit>
    void for_each_run(const Placement& placement, Visit visit) const {
        const Range all = placement.box[kC];
        for (int64_t c = all.begin; c < all.end; c += channels_) {
            visit(placement.with(kC, intersect(all, {c, c + channels_})), c - all.begin);
        }
    }

    View view_of(const Placement& placement, std::byte* scratch) const;
    void load(const Signal& signal, const Placement& placement, std::byte* scratch) const;
    View gather(const Placement& placement, std::byte* scratch) const;
    void apply(void (*kernel)(const FftArgs&), const Placement& placement, const Spectra& spectra,
               double scale, std::byte* scratch) const;

    const Problem& problem_;
    FftConfig config_;
    const CpuHardware& cpu_;
    BlockTiling tiling_;
    int64_t channels_;  // that are staged together
    int64_t block_step_;
    TwiddleTables tables_;
    Scratch::Reals blocks_;
    Scratch::Reals compact_;  // a box on its way to or from a placement that is spread
};

}  // namespace convops::cpu
