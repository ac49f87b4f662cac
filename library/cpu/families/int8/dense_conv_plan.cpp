// The blocking and the cost of the int8 indirect GEMM.
#include "core/catalog/sum_limits.hpp"
#include "cpu/data/simplify.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/int8/dense_conv.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kMostBoxPixels = 2048;  // their two lists of offsets share the L1 with the tiles
constexpr int64_t kSmallWidth = 40;       // pixels: in wider images, corners hardly count
constexpr double kTileCycles = 14;
constexpr double kSegmentCycles = 2;

Verdict check_narrow_groups(const Problem& problem, int64_t nr) {
    const int64_t size = problem.x_channels_per_group();
    if (problem.groups == 1) return refuse("needs more than one group");
    if (size != problem.y_channels_per_group()) {
        return refuse("needs as many outputs as inputs in a group, not {} and {}",
                      problem.y_channels_per_group(), size);
    }
    if (!std::has_single_bit(static_cast<uint64_t>(size)) || size >= nr) {
        return refuse("needs channels per group ({}) to be a power of two below {}", size, nr);
    }
    return check_tileable(problem);
}

}  // namespace

Verdict Int8DenseConv::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (const Verdict verdict = check_short_sums(problem); !verdict) return verdict;
    if (config.is_narrow) return check_narrow_groups(problem, config.kernel.shape.nr);
    const Verdict verdict = check_fills_tile(
        Int8Panels::merged_outputs(problem, config.kernel.isa->lanes), config.kernel);
    return verdict ? check_tileable(problem) : verdict;
}

Int8DenseConv::Int8DenseConv(const Request& request, const Config& config)
    : problem_(simplified(request.problem)),
      kernels_(config.kernels),
      kernel_(config.kernel),
      cpu_(request.hardware.cpu),
      packs_on_each_run_(!request.options.packed_weights),
      geometry_(problem_),
      panels_(problem_, kernel_, config.is_narrow),
      packed_format_(panels_.format(request.problem)),
      input_(problem_.source()),
      output_(problem_, kernels_),
      pads_rows_(choose_to_pad_rows()),
      converts_(pads_rows_ || needs_conversion()),
      steps_per_result_(steps_per_result()),
      block_panels_(std::max<int64_t>(cpu_.l1_bytes * 3 / 4 / panels_.panel_bytes(), 1)),
      partition_(work(), request) {
    Scratch scratch;
    reserve(scratch);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// The last word of a span, or vector of a narrow panel, is read whole, so it must not hang over the
// end of the operand.
bool Int8DenseConv::needs_conversion() const {
    if (panels_.is_narrow() && problem_.source().channels() % kernel_.shape.nr != 0) return true;
    return kernels_.code_bytes() > 1 || source_flip(problem_, kernels_) != 0 ||
           panels_.group_inputs() % kernels_.kr != 0;
}

bool Int8DenseConv::choose_to_pad_rows() const {
    if (panels_.joins_rows()) return true;
    const GeometryAxis& row = geometry_.axes[2];
    const int64_t width = row.source_size();
    const Range reach = row.reach_of({0, row.result_size()});
    const int64_t padding = reach.size() - intersect(reach, {0, width}).size();
    if (padding == 0 || padding > (row.axis().dilation == 1 ? 2 * width : width / 2)) return false;
    return needs_conversion() || width <= std::max(kSmallWidth, 4 * padding);
}

Range Int8DenseConv::source_columns(Range results) const {
    const GeometryAxis& row = geometry_.axes[2];
    return pads_rows_ ? row.reach_of(results) : row.source_of(results);
}

// In one panel, on average.
double Int8DenseConv::steps_per_result() const {
    double share = 1;
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        if (a < 2 || !panels_.joins_rows()) share *= share_off_padding(axis);
        if (geometry_.backward) share *= real(axis.out) / real(axis.in);
    }
    return share * real(panels_.spans() * panels_.span_steps());
}

Cycles Int8DenseConv::cycles(double box_pixels, double boxes) const {
    const double pixels = real(pixel_count(problem_.result().dims));
    const double vectors = real(kernel_.vectors());
    const double rows = box_pixels / std::ceil(box_pixels / real(kernel_.shape.mr));
    const double calls = real(panels_.count()) * (needs_window_sums(problem_) ? 2 : 1);
    const double tiles = calls * pixels / rows;
    const bool stays_in_l2 = panels_.panel_bytes() <= cpu_.l2_bytes * 3 / 4;
    const double step_cycles = std::max(
        TileStep{rows * vectors * kernels_.cost, rows + vectors + 1, rows * vectors * kernels_.cost}
            .cycles(cpu_),
        real(panels_.step_bytes()) /
            (stays_in_l2 ? cpu_.l2_bytes_per_cycle : kExposedShare * cpu_.l3_bytes_per_cycle));
    const double arithmetic = tiles * steps_per_result_ * step_cycles;
    const double segments = steps_per_result_ / real(panels_.span_steps());
    const double codes = real(problem_.source().size());
    const double source_vectors = codes / real(kernels_.kr * kernel_.isa->lanes);
    return {.arithmetic = arithmetic,
            .setup = tiles * (kTileCycles + segments * kSegmentCycles +
                              rows * (1 + vectors * output_.vector_cycles())) +
                     boxes * real(ceil_div(panels_.count(), block_panels_)) * kPassSetupCycles,
            .staging = input_.cycles(codes) + output_.staging_cycles() +
                       (converts_ ? source_vectors * kCopyVectorCycles : 0),
            .packing = packs_on_each_run_ ? panels_.packing_cycles() : 0,
            .memory = streaming_cycles(codes + bytes_of(problem_.result()), cpu_) +
                      weight_wait_cycles(real(panels_.bytes()), 1, arithmetic, cpu_)};
}

// A box's source stays in L2 for all its blocks. Each extra box reads the weights again, and each
// extra part of the panels the source.
Work Int8DenseConv::work() const {
    const Tensor& source = problem_.source();
    int64_t pixel_bytes = source.channels() * kernels_.code_bytes() * geometry_.spread();
    if (!output_.in_place()) {
        pixel_bytes += std::min(block_panels_, panels_.count()) * panels_.step_bytes();
    }
    const int64_t least = 2 * kernel_.shape.mr;
    const int64_t most = std::clamp(cpu_.l2_bytes / 3 / pixel_bytes, 8 * least, kMostBoxPixels);
    const double pixels = real(std::min(most, pixel_count(problem_.result().dims)));
    Cycles whole = cycles(pixels, 1);
    whole.packing = 0;
    return {.pixels = {.dims = problem_.result().dims,
                       .most = most,
                       .least = least,
                       .reread_bytes = real(panels_.bytes())},
            .channels = {.extent = panels_.count(),
                         .reread_bytes = (problem_.groups == 1 ? bytes_of(source) : 0) +
                                         scatter_bytes(problem_)},
            .cycles = whole.total()};
}

void Int8DenseConv::reserve(Scratch& scratch) {
    Coord largest = partition_.largest();
    // A part of the panels may begin and end inside groups.
    const int64_t channels =
        std::min(panels_.sources({0, largest[kC]}).size() + panels_.group_inputs(),
                 problem_.source().channels());
    Coord source = geometry_.source_bound(largest, channels);
    input_.reserve(scratch, source);
    if (pads_rows_) source[kW] = geometry_.axes[2].reach_bound(largest[kW]);
    if (converts_) {
        staged_bytes_ = real(pixel_count(source)) * real(channels * kernels_.code_bytes());
        if (staged_bytes_ > kMaxStagedBytes) return;
        words_ =
            scratch.reserve<std::byte>(static_cast<int64_t>(staged_bytes_) + 4 * kMaxVectorBytes);
    }
    largest[kC] = std::min(largest[kC], block_panels_) * panels_.columns_per_panel();
    output_.reserve(scratch, largest);
    source_offsets_ = scratch.reserve<int64_t>(pixel_count(largest));
    result_offsets_ = scratch.reserve<int64_t>(pixel_count(largest));
    segments_ = scratch.reserve<Int8Segment>(panels_.spans());
    sum_rows_ = scratch.reserve<int64_t>(panels_.spans());
}

Requirements Int8DenseConv::requirements() const {
    const double boxes = real(partition_.boxes());
    const double fill =
        real(problem_.result().channels()) / real(panels_.count() * kernel_.shape.nr);
    Requirements requirements =
        partition_.estimate(cycles(real(pixel_count(partition_.largest())), boxes), fill);
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = panels_.bytes();
    requirements.packed_format = packed_format_;
    return requirements;
}

void Int8DenseConv::pack(const void* weights, void* packed, const Queue& queue) const {
    const Team team = team_for(panels_.packing_cycles(), partition_.team().size);
    parallel_items(queue.pool, team, panels_.stored_count(), [&](int64_t index) {
        panels_.pack(weights, index,
                     static_cast<std::byte*>(packed) + index * panels_.panel_bytes());
    });
}

}  // namespace convops::cpu
