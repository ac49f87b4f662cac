// Overlap-save: the results are cut into blocks, and each is a cyclic correlation of the source
// that it reads with the kernel. The results that would wrap round are left to the next block.
//
// A block of any rank is laid out flat, row after row, and takes one transform in 1-D. So only its
// size must be a power of two, and its sides need not be. Both depend on the kernel alone, since
// they decide the packed weights. For a 63x63 kernel, a block of 32,768 reals is 181x181, and
// makes 119x119 results.
//
// A stride or a dilation spreads the elements of one operand out in the block. For the weight
// gradient, x is the source and y stands where the results do.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/kernels/args/fft.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

struct FftConfig : Kernel<SpectrumProductArgs> {
    const FftKernels* fft;
    int64_t block_scale;  // a block is at least about this many times as large as a window
};

// Where a box of an operand lies in a block. Each of the box's channels has a block of its own.
struct Placement {
    Box box = Box::whole({1, 1, 1, 1, 1});
    Coord strides{};
    int64_t first = 0;       // the offset of the box's corner
    bool is_spread = false;  // its rows have gaps, or run backwards

    Placement with(Dim dim, Range range) const {
        return {box.with(dim, range), strides, first, is_spread};
    }
};

class BlockTiling {
public:
    static Verdict check(const Request& request, const FftConfig& config);

    BlockTiling(const Problem& problem, const FftConfig& config);

    int64_t size() const { return size_; }    // the reals of a block
    Dim row_dim() const { return row_dim_; }  // along which those are adjacent
    Coord blocks() const;
    int64_t block_count() const { return pixel_count(blocks()); }

    Placement source(const Coord& block) const;
    Placement results(const Coord& block) const;
    Placement taps() const;

    // The elements of one channel of the source, counted for each block that reads them.
    double source_elements() const;
    Accuracy accuracy() const;
    int64_t weights_layout() const;

private:
    // Element j of the source is at j * source_step on a line. Result i correlates the kernel with
    // the `extent` positions from i * result_step - lead on.
    struct Line {
        int64_t extent;
        int64_t lead;
        int64_t source_size;
        int64_t source_step;
        int64_t result_size;
        int64_t result_step;
        int64_t side = 1;
        int64_t pitch = 1;    // reals from one position to the next
        int64_t results = 1;  // of a block

        int64_t reach(int64_t count) const { return (count - 1) * result_step + extent; }
        Range results_of(int64_t block) const {
            return {block * results, std::min((block + 1) * results, result_size)};
        }
        int64_t most_results() const;
    };

    static Line line_of(const Axis& axis, bool backward);
    void choose_sides();

    const Problem& problem_;
    int64_t size_;
    std::array<Line, 3> lines_{};
    Dim row_dim_ = kW;
};

// Calls visit(index, block) for each of a box of blocks.
template <class Visit>
void for_each_block(const Box& blocks, Visit visit) {
    int64_t index = 0;
    for_each_row(blocks, [&](Coord block) {
        for (; block[kW] < blocks[kW].end; ++block[kW]) visit(index++, block);
    });
}

}  // namespace convops::cpu
