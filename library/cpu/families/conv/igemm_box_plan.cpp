// The stages, the blocking and the scratch memory of an indirect GEMM.
#include "cpu/families/conv/igemm_box.hpp"

namespace convops::cpu {
namespace {

// A few channels make sums too short for a loop of their own, unless the taps of a row join. A tile
// of reals then takes all the terms as one list, wherever they lie.
bool lists_single_terms(const Problem& problem, const IgemmKernel& kernel) {
    constexpr int64_t kLeastRunTerms = 12;
    const Tensor& source = problem.source();
    const bool joins =
        source.strides[kC] == 1 && problem.axes[2].dilation == 1 && !problem.writes_x();
    const int64_t run = source.channels() * (joins ? problem.axes[2].kernel : 1);
    return kernel.lanes == LaneLayout::kResultChannels && kernel.shape.kr == 1 &&
           problem.groups == 1 && run < kLeastRunTerms;
}

// Whether each pixel follows the last by one pitch, so that only pixels lie between any two.
bool has_evenly_spaced_pixels(const Tensor& tensor) {
    int64_t next = 0;
    for (const Dim dim : {kW, kH, kD, kN}) {
        const int64_t stride = tensor.strides[dim];
        if (tensor.dims[dim] == 1) continue;
        if (stride <= 0 || (next != 0 && stride != next)) return false;
        next = stride * tensor.dims[dim];
    }
    return true;
}

InputStage input_stage(const Problem& problem, const IgemmKernel& kernel, PassOrder order,
                       const WeightPanels& panels) {
    const Tensor& source = problem.source();
    LocalLayout layout{.dtype = kernel.types.a};
    bool meets_needs = true;
    if (kernel.spans_groups()) {
        layout.channel_multiple = kernel.shape.nr;
        meets_needs = source.channels() % kernel.shape.nr == 0;
    } else if (lists_single_terms(problem, kernel) && source.strides[kW] == 1) {
        layout.lanes = kW;
    } else if (layout.dtype == DType::kFixed16) {
        layout.group_channels = panels.depth();
    } else if (problem.is_quantized()) {  // whose last word must not hang over the operand's end
        meets_needs = panels.depth() % kernel.shape.kr == 0;
    } else {
        layout.channel_multiple = kernel.word_terms();
    }
    if (kernel.reads.whole_words) meets_needs = panels.depth() % kernel.shape.kr == 0;
    if (kernel.reads.between_rows) meets_needs &= has_evenly_spaced_pixels(source);
    return {*kernel.isa, source, layout, meets_needs && order != PassOrder::kPadded,
            Repeats::of(problem, source)};
}

// The pixels that a dilated window spans along its outer axes, in whole rows and planes.
int64_t dilated_halo_pixels(const Problem& problem) {
    const Coord& dims = problem.result().dims;
    const auto halo = [&](int a) {
        return problem.axes[a].dilation > 1 ? std::min(problem.axes[a].extent() - 1, dims[kD + a])
                                            : 0;
    };
    return std::max({halo(0) * dims[kH] * dims[kW], halo(1) * dims[kW], halo(2)});
}

}  // namespace

IgemmBox::IgemmBox(const Problem& problem, const IgemmKernel& kernel, PassOrder order,
                   double block_scale, const Request& request)
    : problem_(problem),
      kernel_(kernel),
      cpu_(request.hardware.cpu),
      geometry_(problem),
      panels_(problem, geometry_, kernel_),
      order_(panels_.span_taps() > 1 ? PassOrder::kPadded : order),
      has_single_terms_(lists_single_terms(problem, kernel)),
      input_(input_stage(problem, kernel, order_, panels_)),
      blocking_(choose_blocking(block_scale, !request.options.packed_weights)),
      output_(output_stage()) {}

IgemmBlocking IgemmBox::choose_blocking(double block_scale, bool has_plain_weights) const {
    constexpr int64_t kLeastKc = 64;
    constexpr int64_t kFewPixels = 256;
    constexpr int64_t kLeastTiles = 8;
    constexpr double kLongTaskCycles = 200 * kTaskCycles;
    constexpr int64_t kMostBoxPixels = 2048;  // their offsets must stay in cache too
    const int64_t depth = panels_.depth();
    const int64_t l2 = cpu_.l2_bytes;
    IgemmBlocking blocking{};

    // A block of weights serves every tile of a box, while the next one is prefetched beside it.
    // A block of one panel may be twice as large, which spares the sums a trip through memory.
    const auto block_bytes = static_cast<int64_t>(block_scale * real(l2) / 8);
    const int64_t pass_taps = order_ == PassOrder::kByTap ? 1 : problem_.taps();
    const int64_t bytes_per_k = pass_taps * kernel_.shape.nr * panels_.element_bytes();
    const int64_t deepest = std::max(2 * block_bytes / bytes_per_k, kLeastKc);
    blocking.kc = round_up(ceil_div(depth, ceil_div(depth, deepest)),
                           kernel_.types.b == DType::kFixed16 ? kFixed16BlockTerms : 2 * kMaxLanes);
    if (problem_.is_quantized()) blocking.kc = depth;  // its stage takes only whole sums
    const int64_t widest = block_bytes / (bytes_per_k * std::min(blocking.kc, depth));
    blocking.nc_panels = std::clamp<int64_t>(widest, 1, panels_.count());

    // A box's source stays in L2 while all the blocks pass over it. The more weights there are, the
    // more pixels it takes to pay for fetching them.
    const int64_t result_pixels = pixel_count(problem_.result().dims);
    const int64_t source_bytes = ceil_div(  // for each pixel of the result
        depth * size_of(kernel_.types.a) * geometry_.source.plane_size(),
        problem_.result().plane_size());
    int64_t wanted = panels_.bytes() <= l2 / 4 ? kFewPixels : 2 * kFewPixels;
    for (const GeometryAxis& axis : geometry_.axes) {
        wanted *= std::min<int64_t>(axis.phase_count(), 4);
    }
    const double pixel_cycles = peak_cycles(problem_, *kernel_.isa, cpu_) / real(result_pixels);
    wanted = std::max(wanted, static_cast<int64_t>(
                                  std::min(kLongTaskCycles / pixel_cycles, real(kMostBoxPixels))));
    const int64_t fitting = std::max(l2 / 3 / source_bytes, kLeastTiles * kernel_.shape.mr);
    blocking.box_pixels = std::min(wanted, fitting);
    // What is staged should be mostly the box's own.
    if (!input_.in_place()) {
        blocking.box_pixels = std::max(blocking.box_pixels, dilated_halo_pixels(problem_));
    }
    // A second box would read all the weights again for a few pixels.
    if (2 * result_pixels <= 3 * blocking.box_pixels) blocking.box_pixels = result_pixels;

    // With few pixels for each weight, packing is much of the work. Then one box takes them all.
    blocking.packs_in_boxes = has_plain_weights && !needs_window_sums(problem_) &&
                              pixel_count(problem_.y.dims) <= kFewPixels &&
                              panels_.bytes() > l2 / 2;
    if (blocking.packs_in_boxes) blocking.box_pixels = result_pixels;

    // Sums that are visited again stay in L2 too, and so does what is staged for several groups.
    const bool stores_once = order_ != PassOrder::kByTap && blocking.kc >= depth &&
                             OutputStage::suits_tile_store(problem_) &&
                             is_contiguous(problem_.result(), kC) &&
                             (!problem_.addend.present() || problem_.addend == problem_.result());
    if (!stores_once) {
        const int64_t sum_bytes =
            blocking.box_pixels * kernel_.shape.nr * kernel_.isa->real_bytes();
        blocking.nc_panels = std::clamp<int64_t>(l2 / 4 / sum_bytes, 1, blocking.nc_panels);
    }
    blocking.box_panels = panels_.count();
    if (problem_.groups > 1 && !input_.in_place()) {
        // Workers that shared out a pixel's groups would write to the same cache lines.
        if (is_contiguous(problem_.result(), kC) && panels_.bytes() <= l2 / 4) {
            const int64_t least = problem_.taps() > 1 ? kFewPixels : kLeastTiles * kernel_.shape.mr;
            const int64_t with_all_groups = l2 / 4 / (source_bytes * problem_.groups);
            blocking.box_pixels = std::min(blocking.box_pixels, std::max(with_all_groups, least));
        }
        const int64_t staged_bytes = blocking.box_pixels * source_bytes * problem_.groups;
        blocking.box_panels = ceil_div(panels_.count(), ceil_div(staged_bytes, l2 / 4));
    }
    return blocking;
}

// A result that is larger than its source has phases, each of which needs a tile of its own. So
// do the two borders beside the middle of a padded row.
int64_t IgemmBox::least_box_pixels() const {
    const int64_t phases = problem_.result().plane_size() / geometry_.source.plane_size();
    return std::max<int64_t>(phases, problem_.axes.back().pad > 0 ? 3 : 2) * kernel_.shape.mr;
}

IgemmBox::Output IgemmBox::output_stage() const {
    if (problem_.is_quantized()) return RequantizingStage(*kernel_.isa, problem_);
    Visits visits = blocking_.kc >= panels_.depth() ? Visits::kOne : Visits::kSeveral;
    if (order_ == PassOrder::kByTap) visits = Visits::kPlain;
    return OutputStage(*kernel_.isa, problem_, kC, visits);
}

Coord IgemmBox::staged_sizes(const Coord& largest) const {
    Coord sizes = geometry_.source_bound(largest, panels_.source_bound(largest[kC]));
    for (int a = 0; a < 3 && order_ == PassOrder::kPadded; ++a) {
        sizes[kD + a] = geometry_.axes[a].reach_bound(largest[kD + a]);
    }
    return sizes;
}

double IgemmBox::padded_bytes(const Coord& largest) const {
    return order_ == PassOrder::kPadded ? real(input_.layout().bytes(staged_sizes(largest))) : 0;
}

void IgemmBox::reserve(Scratch& scratch, const Coord& largest) {
    const int64_t block_panels = std::min(blocking_.nc_panels, largest[kC]);
    Coord results = largest;
    results[kC] = block_panels * kernel_.shape.nr;
    input_.reserve(scratch, staged_sizes(largest));
    std::visit([&](auto& stage) { stage.reserve(scratch, results); }, output_);
    if (blocking_.packs_in_boxes) {
        packed_ = scratch.reserve<std::byte>(block_panels * panels_.panel_bytes());
    }
    if (kernel_.reads.interleaves()) {
        const int64_t terms = panels_.span_taps() * std::min(blocking_.kc, panels_.depth());
        const int64_t row_terms = panels_.spans() * round_up(terms, kernel_.shape.kr);
        tile_scratch_ =
            scratch.reserve<std::byte>(kernel_.shape.mr * row_terms * size_of(kernel_.types.a));
    }
    source_offsets_ = scratch.reserve<int64_t>(pixel_count(largest));
    sum_offsets_ = scratch.reserve<int64_t>(pixel_count(largest));
    segments_ =
        scratch.reserve<Segment>(panels_.spans() * (has_single_terms_ ? panels_.depth() : 1));
    if (problem_.is_quantized()) sum_rows_ = scratch.reserve<int64_t>(panels_.spans());
}

}  // namespace convops::cpu
