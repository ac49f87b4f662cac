// Weights times planes, with pixels in the lanes. It runs the broadcast kernel with the roles
// swapped: the kernel's rows are rows of weights, and its panels are of pixels. Planes that many
// rows multiply are copied into panels first. Others are read where they lie, a few at a time.
#pragma once

#include "cpu/data/output_stage.hpp"

namespace convops::cpu {

class PlanarProduct {
public:
    struct Config {
        Kernel<IgemmArgs> kernel;
        Kernels<IgemmArgs> table;  // in which the same tile may be, for planes of 16 bits
    };

    static Verdict check(const Request& request);

    // Of `rows` rows of weights, and `depth` of the planes of a tensor.
    PlanarProduct(const Config& config, int64_t rows, int64_t depth, const Tensor& planes,
                  const CpuHardware& cpu);

    int64_t block_pixels() const { return block_pixels_; }
    Visits visits() const { return kc_ < depth_ ? Visits::kSeveral : Visits::kOne; }

    void reserve(Scratch& scratch, int64_t rows, int64_t pixels);

    // Of `count` products of these sizes.
    Cycles cycles(double count, int64_t rows, int64_t pixels) const;

    // store_at(row, pixel, is the first visit, is the last) gives the TileStore from there on,
    // whose rows are `sum_pitch` apart.
    template <class StoreAt>
    void multiply(const RealBlock& weights, const Matrix& planes, int64_t pixels, int64_t sum_pitch,
                  std::byte* scratch, StoreAt store_at) const {
        const RealArray filters(weights.data, kernel_.types.a);
        list_offsets(weights.pitch, planes.row_stride, sum_pitch, scratch);
        for (Range block; block.end < pixels;) {
            block = next_block(block, pixels);
            for (int64_t k = 0; k < depth_; k += kc_) {
                IgemmArgs args = fetch(planes, {k, std::min(k + kc_, depth_)}, block, scratch);
                const Kernel<IgemmArgs>& kernel =
                    args.has_single_terms ? *in_place_kernel_ : kernel_;
                const auto* panels = static_cast<const std::byte*>(args.b);
                const int64_t panel_bytes = args.b_panel_step * size_of(kernel.types.b);
                for (int64_t row = 0; row < weights.rows; row += mc_) {
                    args.a = (filters + (row * weights.pitch + k)).data();
                    args.rows = std::min(mc_, weights.rows - row);
                    for (int64_t p = 0; p < block.size(); p += sweep_pixels_) {
                        args.b = panels + p / args.panel_columns * panel_bytes;
                        args.columns = std::min(sweep_pixels_, block.size() - p);
                        args.store = store_at(row, block.begin + p, k == 0, k + kc_ >= depth_);
                        kernel.run(args);
                    }
                }
            }
        }
    }

private:
    int64_t panel_step() const;
    void list_offsets(int64_t weight_pitch, int64_t plane_pitch, int64_t sum_pitch,
                      std::byte* scratch) const;
    Range next_block(Range last, int64_t pixels) const;

    // The arguments that multiply some pixels of some planes, but for the weights and the store.
    IgemmArgs fetch(Matrix planes, Range terms, Range pixels, std::byte* scratch) const;

    Kernel<IgemmArgs> kernel_;
    CpuHardware cpu_;
    int64_t depth_;
    const Kernel<IgemmArgs>* in_place_kernel_;  // null if the planes are copied
    int64_t kc_;
    int64_t sweep_pixels_;  // as many as fit L1, so that a tile's rows are written in long runs
    int64_t block_pixels_;
    int64_t mc_ = 0;  // rows of weights that stay in L2 while the panels pass over them
    Scratch::Reals panels_;
    Scratch::Array<Segment> panel_terms_;
    Scratch::Array<Segment> plane_terms_;
    Scratch::Array<int64_t> weight_offsets_;
    Scratch::Array<int64_t> sum_offsets_;
};

}  // namespace convops::cpu
