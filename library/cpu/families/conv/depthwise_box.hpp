// One box of a depthwise convolution, on one thread. Its channels count groups.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/input_stage.hpp"
#include "cpu/data/output_stage.hpp"

namespace convops::cpu {

class DepthwiseBox {
public:
    DepthwiseBox(const Problem& problem, const Kernel<DepthwiseArgs>& kernel,
                 const CpuHardware& cpu);

    // The largest box that suits the caches.
    int64_t box_channels() const;
    int64_t box_pixels() const;

    void reserve(Scratch& scratch, const Coord& largest);
    Cycles cycles(const Coord& largest) const;
    double tile_fill(const Coord& largest) const;

    // A lower bound on `cycles` with any blocking, for a problem that is not yet simplified.
    static Cycles ideal_cycles(const Problem& problem, const Kernel<DepthwiseArgs>& kernel,
                               const CpuHardware& cpu);

    int64_t packed_bytes() const {
        return members() * vectors() * vector_weights() * isa().real_bytes();
    }
    void pack(const void* weights, void* packed) const;
    void compute(const Box& box, const Buffers& buffers, std::byte* scratch) const;

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t vectors() const { return ceil_div(problem_.groups, isa().lanes); }
    int64_t vector_weights() const { return problem_.taps() * isa().lanes; }

    // Of an input and an output of one group.
    int64_t members() const { return geometry_.source_per_group * geometry_.result_per_group; }

    // Packed weights are reals: [result member][source member][vector of groups][tap][lane].
    int64_t weights_offset(int64_t result_member, int64_t source_member, int64_t vector) const {
        const int64_t member = result_member * geometry_.source_per_group + source_member;
        return (member * vectors() + vector) * vector_weights();
    }

    int64_t residues() const;
    DType source_dtype() const;
    int64_t prefetched_rows() const;
    int64_t list_rows(const Box& box, const Range& columns, const View& source, const View& sums,
                      std::byte* scratch) const;

    const Problem& problem_;
    Kernel<DepthwiseArgs> kernel_;
    CpuHardware cpu_;
    ConvGeometry geometry_;
    InputStage input_;
    OutputStage output_;
    Scratch::Array<DepthwiseRowSet> row_sets_;
    Scratch::Array<DepthwiseSourceRow> source_rows_;
};

}  // namespace convops::cpu
