// Transforms a tile along each of its axes in turn, a few channels at a time, in L1.
#pragma once

#include "cpu/families/fast/toom_cook_tiling.hpp"

namespace convops::cpu {

// Where each position of a tile lies, in row-major order.
using TileOffsets = std::array<int64_t, kMaxTilePoints>;

// Positions that are `step` apart.
TileOffsets even_offsets(int64_t step);

// Tiles in an image, of which only the box `held` is at hand. What lies outside it is absent.
class ImageTiles {
public:
    // The positions of a tile are `spacing` apart, and the tiles of a run `run_step` columns.
    ImageTiles(const AxisCounts& sizes, const AxisCounts& spacing, int64_t run_step,
               const View& view, const Box& held);

    static ImageTiles of_results(const TilePhase& phase, const View& view, const Box& held);

    // Cuts a run into parts whose tiles have the same positions present. Calls
    // visit(the part's first position, its side, its tiles).
    template <class Visit>
    void for_each_part(Coord first, int64_t tiles, Visit visit) {
        while (tiles > 0) {
            const int64_t alike = std::min(list_offsets(first), tiles);
            visit(first,
                  TileSide{view_.floats(first), offsets_.data(), run_step_ * view_.strides[kW]},
                  alike);
            first[kW] += alike * run_step_;
            tiles -= alike;
        }
    }

private:
    // Returns how many tiles from this one on the list holds for.
    int64_t list_offsets(const Coord& first);

    AxisCounts sizes_;
    AxisCounts spacing_;
    int64_t run_step_;
    View view_;
    Box held_;
    std::array<Range, 3> listed_{{{-1, -1}}};
    TileOffsets offsets_;
};

class TileTransform {
public:
    // Holds a tile between two passes, and in three dimensions two of them.
    static constexpr int64_t kRoomFloats = 2 * kMaxTilePoints * kMaxLanes;

    using Kind = TransformKernel AxisTransform::*;

    TileTransform(const TilePhase& phase, Kind kind, float* room);

    // The two sides may be the same memory. Only AxisTransform::stored_sums takes a store, and
    // without one the channels are rounded up to whole vectors.
    void run(const TileSide& from, const TileSide& to, int64_t tiles, int64_t channels,
             const TileStore* store = nullptr) const;

private:
    struct Pass {
        TransformKernel kernel;
        int64_t outer;
        int64_t inner;
        int64_t outputs;
    };

    std::array<Pass, 3> passes_{};
    int pass_count_ = 0;
    int64_t chunk_channels_;
    float* room_;
    TileOffsets room_offsets_;
};

// Takes the source that one piece reads for each tile of `results` to its points.
void transform_piece(const TileTransform& transform, const TilePhase& phase,
                     const AxisCounts& piece, const Box& results, const View& source,
                     const Box& held, TileSide points);

}  // namespace convops::cpu
