#include "cpu/families/conv/planar_product.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

// A channels-last image of one pixel also has dense planes. Weights that are packed for it must
// serve larger channels-last images, which have none.
Verdict PlanarProduct::check(const Request& request) {
    const Tensor& source = request.problem.source();
    if (request.options.packed_weights && request.options.packed_format == 0 &&
        source.plane_size() == 1) {
        return refuse("needs more than one pixel, to pack weights that serve other sizes");
    }
    return check_tileable(request.problem);
}

// One panel of kc planes stays in L1, and a block of panels in L2. Planes that lie whole pages
// apart would all fall into one cache set.
PlanarProduct::PlanarProduct(const Kernel<IgemmArgs>& kernel, int64_t rows, int64_t depth,
                             const Tensor& planes, const CpuHardware& cpu)
    : kernel_(kernel), cpu_(cpu), depth_(depth) {
    constexpr int64_t kMostRowsInPlace = 24;
    constexpr int64_t kMostPlanesInPlace = 64;
    constexpr int64_t kPageBytes = 4096;
    constexpr int64_t kUsualBlockPixels = 384;
    constexpr int64_t kStreamPixels = 1024;
    const int64_t nr = kernel.shape.nr;
    reads_in_place_ = planes.dtype == kernel.types.b && rows <= kMostRowsInPlace &&
                      planes.strides[kC] * size_of(planes.dtype) % kPageBytes != 0;
    const int64_t deepest =
        std::max<int64_t>(cpu.l1_bytes / 2 / (nr * kernel_.isa->real_bytes()), 1);
    kc_ = ceil_div(
        depth, ceil_div(depth, reads_in_place_ ? std::min(kMostPlanesInPlace, deepest) : deepest));
    sweep_pixels_ = deepest / kc_ * nr;
    const int64_t fitting = cpu.l2_bytes / 3 / kernel_.isa->real_bytes() / kc_;
    const int64_t wanted = reads_in_place_ ? kStreamPixels : kUsualBlockPixels;
    block_pixels_ = round_up(std::max(std::min(fitting, wanted), sweep_pixels_), nr);
}

int64_t PlanarProduct::panel_step() const {
    return PanelBuffer::step_for(kc_, kernel_.shape.nr, kernel_.types.b);
}

void PlanarProduct::reserve(Scratch& scratch, int64_t rows, int64_t pixels) {
    const int64_t fitting = cpu_.l2_bytes / 4 / (kc_ * kernel_.isa->real_bytes());
    const int64_t panels =
        reads_in_place_ ? 1 : ceil_div(std::min(pixels, block_pixels_), kernel_.shape.nr);
    mc_ = std::min(round_up(std::max<int64_t>(fitting, 1), kernel_.shape.mr), rows);
    panels_ = scratch.reserve_reals(*kernel_.isa, panels * panel_step());
    panel_terms_ = scratch.reserve<Segment>(1);
    plane_terms_ = scratch.reserve<Segment>(reads_in_place_ ? kc_ : 0);
    weight_offsets_ = scratch.reserve<int64_t>(mc_);
    sum_offsets_ = scratch.reserve<int64_t>(mc_);
}

Cycles PlanarProduct::cycles(double count, int64_t rows, int64_t pixels) const {
    const int64_t row_tiles = ceil_div(rows, kernel_.shape.mr);
    const double tile_rows = real(rows) / real(row_tiles);
    const int64_t panels = ceil_div(pixels, kernel_.shape.nr);
    const double tiles = count * real(row_tiles * panels);
    const int64_t copied_pixels =
        (reads_in_place_ ? pixels % kernel_.shape.nr != 0 : panels) * kernel_.shape.nr;
    return {.arithmetic = tiles * real(depth_) * gemm_step_cycles(kernel_, tile_rows, cpu_),
            .setup = tiles * real(ceil_div(depth_, kc_)) *
                     (tile_rows * real(kernel_.vectors()) + kColdTileCycles),
            .staging = count * real(depth_ * copied_pixels) * kCopyVectorCycles /
                       real(kernel_.isa->lanes)};
}

void PlanarProduct::list_offsets(int64_t weight_pitch, int64_t plane_pitch, int64_t sum_pitch,
                                 std::byte* scratch) const {
    for (int64_t i = 0; i < mc_; ++i) {
        weight_offsets_.in(scratch)[i] = i * weight_pitch;
        sum_offsets_.in(scratch)[i] = i * sum_pitch;
    }
    for (int64_t k = 0; k < kc_ && reads_in_place_; ++k) {
        plane_terms_.in(scratch)[k] = {k, k * plane_pitch, 1};
    }
}

// The kernel reads whole panels, so of planes that are read in place the ragged end is a block.
Range PlanarProduct::next_block(Range last, int64_t pixels) const {
    const int64_t count = std::min(block_pixels_, pixels - last.end);
    const bool leaves_end = reads_in_place_ && count > kernel_.shape.nr;
    return {last.end, last.end + count - (leaves_end ? count % kernel_.shape.nr : 0)};
}

IgemmArgs PlanarProduct::fetch(Matrix planes, Range terms, Range pixels, std::byte* scratch) const {
    const int64_t nr = kernel_.shape.nr;
    planes.data = static_cast<std::byte*>(planes.data) +
                  (terms.begin * planes.row_stride + pixels.begin) * size_of(planes.dtype);
    IgemmArgs args{.a_offsets = weight_offsets_.in(scratch),
                   .c_offsets = sum_offsets_.in(scratch),
                   .panel_columns = nr};
    if (reads_in_place_ && pixels.size() >= nr) {
        args.b = planes.data;
        args.segments = plane_terms_.in(scratch);
        args.segment_count = terms.size();
        args.has_single_terms = true;
        args.b_panel_step = nr;
        return args;
    }
    kernel_.isa->load_panels(
        planes, {panels_.in(scratch).data(), nr, panel_step(), terms.size(), pixels.size()});
    *panel_terms_.in(scratch) = {0, 0, terms.size()};
    args.b = panels_.in(scratch).data();
    args.segments = panel_terms_.in(scratch);
    args.segment_count = 1;
    args.b_panel_step = panel_step();
    args.b_prefetch_bytes = sweep_pixels_ / nr * panel_step() * kernel_.isa->real_bytes();
    return args;
}

}  // namespace convops::cpu
