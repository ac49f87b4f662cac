#include "cpu/families/conv/planar_product.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

// Each tile of rows widens 16-bit planes again. Planes in one cache set would evict each other.
const Kernel<IgemmArgs>* find_in_place_kernel(const PlanarProduct::Config& config, int64_t rows,
                                              const Tensor& planes) {
    constexpr int64_t kMostRows = 24;
    constexpr int64_t kMostWideningRows = 12;
    const auto reads_planes = [&](const Kernel<IgemmArgs>& kernel) {
        return kernel.types.b == planes.dtype && kernel.shape.mr == config.kernel.shape.mr &&
               kernel.shape.nr == config.kernel.shape.nr;
    };
    const auto found = std::ranges::find_if(config.table, reads_planes);
    const bool widens = planes.dtype != config.kernel.types.b;
    const bool suits = found != config.table.end() &&
                       rows <= (widens ? kMostWideningRows : kMostRows) &&
                       planes.strides[kC] * size_of(planes.dtype) % kWayBytes != 0;
    return suits ? &*found : nullptr;
}

}  // namespace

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

// One panel of kc planes stays in L1, and a block of panels in L2.
PlanarProduct::PlanarProduct(const Config& config, int64_t rows, int64_t depth,
                             const Tensor& planes, const CpuHardware& cpu)
    : kernel_(config.kernel),
      cpu_(cpu),
      depth_(depth),
      in_place_kernel_(find_in_place_kernel(config, rows, planes)) {
    constexpr int64_t kMostPlanesInPlace = 64;
    constexpr int64_t kUsualBlockPixels = 384;
    constexpr int64_t kStreamPixels = 1024;
    const int64_t nr = kernel_.shape.nr;
    const int64_t deepest =
        std::max<int64_t>(cpu.l1_bytes / 2 / (nr * kernel_.isa->real_bytes()), 1);
    kc_ = ceil_div(
        depth, ceil_div(depth, in_place_kernel_ ? std::min(kMostPlanesInPlace, deepest) : deepest));
    sweep_pixels_ = deepest / kc_ * nr;
    const int64_t fitting = cpu.l2_bytes / 3 / kernel_.isa->real_bytes() / kc_;
    const int64_t wanted = in_place_kernel_ ? kStreamPixels : kUsualBlockPixels;
    block_pixels_ = round_up(std::max(std::min(fitting, wanted), sweep_pixels_), nr);
}

int64_t PlanarProduct::panel_step() const {
    return PanelBuffer::step_for(kc_, kernel_.shape.nr, kernel_.types.b);
}

void PlanarProduct::reserve(Scratch& scratch, int64_t rows, int64_t pixels) {
    const int64_t fitting = cpu_.l2_bytes / 4 / (kc_ * kernel_.isa->real_bytes());
    const int64_t panels =
        in_place_kernel_ ? 1 : ceil_div(std::min(pixels, block_pixels_), kernel_.shape.nr);
    mc_ = std::min(round_up(std::max<int64_t>(fitting, 1), kernel_.shape.mr), rows);
    panels_ = scratch.reserve_reals(*kernel_.isa, panels * panel_step());
    panel_terms_ = scratch.reserve<Segment>(1);
    plane_terms_ = scratch.reserve<Segment>(in_place_kernel_ ? kc_ : 0);
    weight_offsets_ = scratch.reserve<int64_t>(mc_);
    sum_offsets_ = scratch.reserve<int64_t>(mc_);
}

Cycles PlanarProduct::cycles(double count, int64_t rows, int64_t pixels) const {
    constexpr double kPanelVectorCycles = 2 * kCopyVectorCycles;  // nothing hides the wait for it
    const int64_t row_tiles = ceil_div(rows, kernel_.shape.mr);
    const double tile_rows = real(rows) / real(row_tiles);
    const int64_t panels = ceil_div(pixels, kernel_.shape.nr);
    const double tiles = count * real(row_tiles * panels);
    const int64_t copied_pixels =
        (in_place_kernel_ ? pixels % kernel_.shape.nr != 0 : panels) * kernel_.shape.nr;
    return {.arithmetic = tiles * real(depth_) * gemm_step_cycles(kernel_, tile_rows, cpu_),
            .setup = tiles * real(ceil_div(depth_, kc_)) *
                     (tile_rows * real(kernel_.vectors()) + kColdTileCycles),
            .staging = count * real(depth_ * copied_pixels) * kPanelVectorCycles /
                       real(kernel_.isa->lanes)};
}

void PlanarProduct::list_offsets(int64_t weight_pitch, int64_t plane_pitch, int64_t sum_pitch,
                                 std::byte* scratch) const {
    for (int64_t i = 0; i < mc_; ++i) {
        weight_offsets_.in(scratch)[i] = i * weight_pitch;
        sum_offsets_.in(scratch)[i] = i * sum_pitch;
    }
    for (int64_t k = 0; k < kc_ && in_place_kernel_; ++k) {
        plane_terms_.in(scratch)[k] = {k, k * plane_pitch, 1};
    }
}

// The kernel reads whole panels, so of planes that are read in place the ragged end is a block.
Range PlanarProduct::next_block(Range last, int64_t pixels) const {
    const int64_t count = std::min(block_pixels_, pixels - last.end);
    const bool leaves_end = in_place_kernel_ && count > kernel_.shape.nr;
    return {last.end, last.end + count - (leaves_end ? count % kernel_.shape.nr : 0)};
}

IgemmArgs PlanarProduct::fetch(Matrix planes, Range terms, Range pixels, std::byte* scratch) const {
    const int64_t nr = kernel_.shape.nr;
    planes.data = static_cast<std::byte*>(planes.data) +
                  (terms.begin * planes.row_stride + pixels.begin) * size_of(planes.dtype);
    IgemmArgs args{.a_offsets = weight_offsets_.in(scratch),
                   .c_offsets = sum_offsets_.in(scratch),
                   .panel_columns = nr};
    if (in_place_kernel_ && pixels.size() >= nr) {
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
