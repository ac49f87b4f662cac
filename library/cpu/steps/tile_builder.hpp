// Collects tile ops, and finds room in scratch for their results.
#pragma once

#include "cpu/steps/registers.hpp"
#include "cpu/steps/tile_program.hpp"

namespace convops::cpu {

class TileBuilder {
public:
    TileBuilder(const RowProblem& problem, const TileLayout& layout);

    // Room for `lines` values of a form. Tiles share their room once they are no longer needed.
    Place reserve(Form form, int lines = 1);
    // Room for the running totals of one statistic.
    Place reserve_totals();

    // Segments are numbered as a TileProgram has them. The op is valid until the next is added.
    TileOp& add(int segment, TileKernel kernel, Loop loop, const Place& result,
                std::span<const Place> arguments);

    // For as long as the program.
    const int64_t* keep(std::vector<int64_t> offsets);

    // If the latest op is a loop of this kind and made `value`, it now writes to `result` instead.
    bool redirect(const Place& value, Loop loop, const Place& result);

    TileProgram finish(int sweeps) &&;

private:
    // The base of a tile that has no room yet. Its offset is its number.
    static constexpr int32_t kUnplacedBase = kBaseCount;

    void sort_by_segment();
    void place_tiles();
    int64_t line_floats(Form form) const;

    const RowProblem& problem_;
    const TileLayout& layout_;
    TileProgram program_;
    std::vector<int8_t> segments_;  // of each op, if there are sweeps
    int32_t tile_count_ = 0;
};

}  // namespace convops::cpu
