// Which problems each family takes, how they are cut up, and what that is expected to cost.
#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/conv/igemm_conv.hpp"

namespace convops::cpu {

int64_t IgemmConv::Config::width() const {
    if (family == Family::kFewOutputs) return kernel.tile.vectors;
    return family == Family::kNarrow ? kernel.isa->lanes : kernel.tile.vectors * kernel.isa->lanes;
}

Verdict IgemmConv::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    const int64_t inputs = problem.source().channels() / problem.groups;
    const int64_t outputs = problem.result().channels() / problem.groups;
    const bool few_inputs = inputs < kFewChannels && problem.groups == 1;
    if (config.paired && inputs % 2 != 0) {
        return refuse("needs an even number of inputs per group, not {}", inputs);
    }
    switch (config.family) {
        case Family::kNarrow:
            return check_narrow(problem, config.kernel.isa->lanes, config.kernel.tile.vectors);
        case Family::kFewOutputs:
            if (outputs >= kFewChannels) {
                return refuse("needs fewer than {} outputs per group, not {}", kFewChannels,
                              outputs);
            }
            return accept();
        case Family::kPointwise:
            if (problem.taps() != 1) return refuse("needs one tap, not {}", problem.taps());
            break;
        case Family::kFewInputs:
            if (!few_inputs) return refuse("needs one group of fewer than {} inputs", kFewChannels);
            if (problem.taps() == 1) return refuse("needs more than one tap");
            break;
        case Family::kDense:
        case Family::kByTap:
            if (few_inputs) return refuse("needs at least {} inputs, or groups", kFewChannels);
            if (problem.taps() == 1) return refuse("needs more than one tap");
            break;
    }
    return check_fills_tile(outputs, config.kernel.tile, config.kernel.isa->lanes);
}

IgemmConv::IgemmConv(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      geometry_(problem_),
      packs_on_each_run_(!request.options.packed_weights),
      unproven_(config.paired && request.hardware.cpu.bf16_dots_per_cycle == 0),
      threads_(request.options.threads),
      alignment_(request.options.alignment),
      group_depth_(geometry_.source_per_group / (config.paired ? 2 : 1)),
      width_(config.width()),
      tap_floats_(round_up(group_depth_, is(Family::kFewOutputs) ? isa().lanes : 1) * width_),
      panels_per_group_(ceil_div(geometry_.result_per_group, width_)),
      panels_(is(Family::kNarrow) ? ceil_div(geometry_.source.channels(), width_)
                                  : problem_.groups * panels_per_group_),
      direct_source_(
          (config.paired ? !source_view(nullptr).partner : is_direct(geometry_.source, kC)) &&
          !(is(Family::kNarrow) && geometry_.source.channels() % width_ != 0)) {
    const double cycles = problem_.work() / real(2 * isa().lanes) + streaming_cycles(problem_.y);
    const int64_t workers = workers_for(cycles, request.options);
    packs_in_tasks_ = should_pack_in_tasks(request.hardware);
    choose_blocking(request.hardware, workers);
    direct_result_ = OutputStage::takes_sums(problem_, kC) || writes_narrow();

    const int64_t pixels = pixel_count(tiling_.largest());
    const int64_t block_panels = ceil_div(panels_, panel_blocks_);
    const int64_t block_sources =
        is(Family::kNarrow)
            ? block_panels * width_
            : std::min(problem_.groups, ceil_div(block_panels - 1, panels_per_group_) + 1) *
                  group_depth_;
    Scratch scratch;
    if (!direct_source_) {
        staged_ = scratch.reserve<float>(geometry_.source_pixel_bound(tiling_.largest()) *
                                         (block_sources + 2 * kMaxLanes));
    }
    if (packs_in_tasks_) packed_ = scratch.reserve<float>(block_panels * panel_floats());
    if (!direct_result_) {
        sums_ = scratch.reserve<float>(pixels * (block_panels * width_ + kMaxLanes));
    }
    source_offsets_ = scratch.reserve<int64_t>(pixels);
    sum_offsets_ = scratch.reserve<int64_t>(pixels);
    segments_ = scratch.reserve<Segment>(problem_.taps());
    scheduler_ = TaskScheduler(workers, tiling_.count() * panel_blocks_, scratch);
}

// With few pixels for each weight, packing is much of the work. Then one box takes them all, and a
// task packs its own few panels, which so never leave its cache.
bool IgemmConv::should_pack_in_tasks(const Hardware& hardware) const {
    constexpr int64_t kFewPixels = 256;
    return packs_on_each_run_ && pixel_count(problem_.y.dims) <= kFewPixels &&
           panels_ * panel_floats() * size_of(DType::kF32) > hardware.cpu.l2_bytes / 2;
}

void IgemmConv::choose_blocking(const Hardware& hardware, int64_t workers) {
    const Tensor& result = problem_.result();
    const int64_t l2_floats = hardware.cpu.l2_bytes / 4;
    const int64_t depth = group_depth_;
    const int64_t rows = config_.kernel.tile.rows;

    // One call's weights are reused by all of its tiles.
    const int64_t call_taps = is(Family::kByTap) ? 1 : problem_.taps();
    const int64_t deepest = std::max<int64_t>(l2_floats / 8 / (call_taps * width_), 64);
    kc_ = round_up(ceil_div(depth, ceil_div(depth, deepest)), kMaxLanes);
    nc_panels_ =
        call_taps == 1
            ? panels_
            : std::max<int64_t>(l2_floats / 4 / (call_taps * std::min(kc_, depth) * width_), 1);

    // A box's source stays in L2 while all the weights pass over it. The more weights there are,
    // the more pixels it takes to pay for that.
    const int64_t weight_floats = panels_ * panel_floats();
    const bool weights_stay = weight_floats <= l2_floats / 4;
    int64_t phases = 1;
    for (const GeometryAxis& axis : geometry_.axes)
        phases *= std::min<int64_t>(axis.phase_count(), 4);
    const int64_t source_floats = std::max<int64_t>(
        depth * geometry_.source.plane_size() / result.plane_size(), 1);  // for each result pixel
    const int64_t wanted = phases * (weights_stay ? 256 : 512);
    const int64_t fitting = std::max(l2_floats / 3 / source_floats, 8 * rows);
    tiling_ =
        Tiling(result.dims, packs_in_tasks_ ? pixel_count(result.dims) : std::min(wanted, fitting));

    // The sums of a task stay in L2 too, and so does what is staged for several groups.
    const int64_t pixels = pixel_count(tiling_.largest());
    int64_t panel_load = pixels * width_;
    if (problem_.groups > 1) panel_load += panel_load * source_floats / geometry_.result_per_group;
    if (packs_in_tasks_) panel_load += panel_floats();
    panel_blocks_ = ceil_div(panels_, std::max<int64_t>(l2_floats / 4 / panel_load, 1));

    // Threads that split the panels each read all the source, and else all the weights.
    if (workers == 1 || tiling_.count() * panel_blocks_ >= 8 * workers) return;
    if (packs_in_tasks_ || weight_floats > geometry_.source.size() || problem_.groups > 1) {
        panel_blocks_ = std::min(panels_, balanced_parts(panel_blocks_, tiling_.count(), workers));
        if (panels_ % panel_blocks_ != 0 && panels_ < 4 * panel_blocks_) panel_blocks_ = panels_;
    }
    tiling_.balance(workers, panel_blocks_);
}

// The kernel can round a sum that it makes in one go, if no epilogue needs it first.
bool IgemmConv::writes_narrow() const {
    return problem_.dtype() != DType::kF32 && problem_.result().strides[kC] == 1 &&
           !problem_.has_epilogue() && kc_ >= group_depth_ && !is(Family::kByTap) &&
           !is(Family::kFewOutputs) && !is(Family::kNarrow);
}

IgemmConv::Panel IgemmConv::panel(int64_t index) const {
    if (is(Family::kNarrow)) {
        const Range channels{index * width_,
                             std::min((index + 1) * width_, geometry_.source.channels())};
        return {channels, channels};
    }
    const int64_t group = problem_.groups == 1 ? 0 : index / panels_per_group_;
    const int64_t first =
        group * geometry_.result_per_group + (index - group * panels_per_group_) * width_;
    return {{first, std::min(first + width_, (group + 1) * geometry_.result_per_group)},
            {group * group_depth_, (group + 1) * group_depth_}};
}

View IgemmConv::source_view(const void* source) const {
    const View view = View::of(geometry_.source, source);
    return config_.paired ? view.paired(kC, geometry_.source.dims, alignment_) : view;
}

int64_t IgemmConv::source_pitch(int64_t channels) const {
    return friendly_pitch(is(Family::kNarrow) ? round_up(channels, width_) : channels);
}

double IgemmConv::multiply_cycles() const {
    const Tile tile = config_.kernel.tile;
    const Coord& box = tiling_.largest();
    const double depth = real(group_depth_);

    // Count the passes over a box, and the pixels and taps of an average one.
    double tap_visits = real(pixel_count(problem_.y.dims)) * real(problem_.taps());
    double passes = 1;
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = geometry_.axes[a].axis();
        const double size = real(problem_.result().dims[kD + a]);
        const double phases = std::min(real(geometry_.axes[a].phase_count()), real(box[kD + a]));
        const double padding =
            real(std::max<int64_t>(axis.pad, 0) + std::max<int64_t>(axis.pad_end, 0));
        const double reach = geometry_.backward ? real(axis.extent() - 1) : padding;
        const double borders = reach / real(axis.dilation * axis.stride) * real(box[kD + a]) / size;
        tap_visits *= share_off_padding(axis);
        passes *=
            is(Family::kByTap) ? real(axis.kernel) : std::min(phases + borders, real(box[kD + a]));
    }
    const double result_pixels = real(pixel_count(problem_.result().dims));
    const double pixel_visits = is(Family::kByTap) ? tap_visits : result_pixels;
    passes *= real(tiling_.count());
    // A pass ends on half a tile's worth of short rows, on average.
    const double tiles = std::max(pixel_visits / tile.rows + passes / 2, passes);
    const double rows = std::min<double>(pixel_visits / tiles, tile.rows);
    const double chains = rows * tile.vectors;

    double steps = depth;  // of a tile, for each tap
    double finish = chains + rows + 8;
    if (is(Family::kFewOutputs)) {
        steps = real(ceil_div(group_depth_, isa().lanes));
        finish += rows * 8;
    } else if (is(Family::kNarrow)) {
        steps = depth / tile.vectors;
        finish *= steps;
    }
    const double weights_from_l2 = real(tile.vectors * isa().lanes) / 10;
    const double step = std::max(tile_cycles(chains, rows + tile.vectors, chains), weights_from_l2);
    const double taps = tap_visits / pixel_visits;
    const double calls = real(ceil_div(group_depth_, kc_));
    const double segment = is(Family::kFewInputs) || is(Family::kNarrow) ? 1 : 3;
    const double tile_total = taps * (steps * step + calls * segment) + calls * finish;
    // Passes at a border have too few pixels to hide latency, or to pay for fetching the weights.
    const double starved =
        is(Family::kByTap) ? 0 : (passes - real(tiling_.count())) * taps * steps * 2;
    return real(panels_) * (tiles * tile_total + starved + passes * calls * 60) +
           real(panel_blocks_) * (passes * 150 + pixel_visits * 2);
}

double IgemmConv::packing_cycles() const {
    const bool by_element = is(Family::kFewOutputs) || is(Family::kNarrow);
    return real(panels_ * panel_floats()) * (by_element ? 3 : 8 / real(isa().lanes));
}

Requirements IgemmConv::requirements() const {
    const Tensor& result = problem_.result();
    double cycles = multiply_cycles() + streaming_cycles(result) / 2;
    const double readings = problem_.groups == 1 ? real(panel_blocks_) : 1;
    cycles += readings * streaming_cycles(geometry_.source) / 2;
    if (!direct_source_) {
        cycles += real(geometry_.source_pixel_bound(tiling_.largest())) * real(tiling_.count()) *
                  real(problem_.groups * group_depth_) *
                  staging_cycles(isa(), geometry_.source, kC);
    }
    if (!direct_result_) cycles += real(result.size()) * staging_cycles(isa(), result, kC);
    if (packs_on_each_run_) cycles += packing_cycles();

    const int64_t arrangement =
        is(Family::kFewOutputs) ? isa().lanes : (is(Family::kNarrow) ? -1 : 0);
    return {.seconds = seconds_for(cycles, scheduler_),
            .workspace_bytes = scheduler_.workspace_bytes(),
            .packed_bytes = packs_in_tasks_ ? 0 : panels_ * panel_floats() * size_of(DType::kF32),
            .packed_format =
                packed_format_id(problem_, "gather", {width_, arrangement, config_.paired}),
            .unproven = unproven_};
}

}  // namespace convops::cpu
