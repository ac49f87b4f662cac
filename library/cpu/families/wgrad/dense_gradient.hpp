// The weight gradient of wide groups: for each tap, a matrix product over the pixels. A block is
// some channels of y by some of x, with all their taps.
//
// Both operands of a chunk are staged as panels. One panel of x stays in L1 while a band of y's
// panels passes over it from L2. The sums may lie further off: each is fetched once for a chunk.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {

class DenseGradient {
public:
    using Config = Kernel<WgradArgs>;

    static Verdict check(const Request& request, const Config& kernel);

    DenseGradient(const Request& request, const Config& kernel, int64_t workers, Scratch& scratch);

    int64_t blocks() const { return problem_.groups * row_blocks_ * column_blocks_; }
    int64_t block_floats() const;
    const Tiling& chunks() const { return chunks_; }
    double cycles() const;

    void sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
             const OutputStage* output, std::byte* scratch) const;
    void finish(int64_t block, float* sums, const OutputStage& output) const;

private:
    // Some channels of a chunk of y. If it is in panels, the view is of the first.
    struct Band {
        View view;
        Box box;
    };

    const Isa& isa() const { return *kernel_.isa; }
    int64_t block_rows() const { return ceil_div(row_tiles_, row_blocks_) * kernel_.tile.rows; }
    int64_t block_columns() const { return ceil_div(panels_, column_blocks_) * width_; }
    void choose_blocking(const Hardware& hardware, int64_t workers);
    Box weights_of(int64_t block) const;
    static View local_sums(const Box& weights, float* sums);
    Band fetch_y(const Buffers& buffers, const Box& pixels, std::byte* scratch) const;
    void multiply(const Band& y, const PanelBuffer& x, const View& sums, int64_t first_column,
                  bool accumulate, std::byte* scratch) const;

    const Problem& problem_;
    Config kernel_;
    Tensor x_;
    std::array<Axis, 3> axes_;
    int64_t width_;
    int64_t panels_;     // of a group's x channels
    int64_t row_tiles_;  // of a group's y channels
    int64_t row_blocks_ = 1;
    int64_t column_blocks_ = 1;
    int64_t band_rows_ = 0;
    bool stages_y_ = false;
    bool packs_y_ = false;
    Tiling chunks_;
    int64_t x_step_ = 0;
    int64_t y_step_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<float> y_panels_;
    Scratch::Array<Segment> segments_;
};

}  // namespace convops::cpu
