#include "cpu/families/grouped_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict GroupedGradient::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    const Verdict verdict = config.is_narrow() ? check_narrow(problem, config.kernel.isa->lanes,
                                                              config.kernel.tile.vectors)
                                               : check_depthwise(problem);
    if (!verdict) return verdict;

    // Padding is staged as zeros, so it must not dwarf the input.
    constexpr int64_t kMaxStagedPixels = 1 << 18;
    int64_t staged = 1;
    for (const Axis& axis : problem.axes) staged *= axis.extent();
    if (staged > kMaxStagedPixels) {
        return refuse("needs a window that spans at most {} pixels, not {}", kMaxStagedPixels,
                      staged);
    }
    return accept();
}

GroupedGradient::GroupedGradient(const Request& request, const Config& config, int64_t workers,
                                 Scratch& scratch)
    : problem_(request.problem),
      config_(config),
      group_size_(config.is_narrow() ? problem_.x_channels_per_group() : 1),
      x_members_(problem_.x_channels_per_group() / group_size_),
      y_members_(problem_.y_channels_per_group() / group_size_),
      pairs_(x_members_ * y_members_),
      channels_(problem_.groups * group_size_) {
    // Adjacent channels are best fetched a few cache lines at a time.
    const int64_t vectors = ceil_div(channels_, isa().lanes);
    const int64_t widest = problem_.x.is_channels_last() ? KNOB("GW", 64) / isa().lanes : 1;
    width_ = ceil_div(vectors, ceil_div(vectors, widest)) * isa().lanes;

    int64_t spread = 1;
    for (const Axis& axis : problem_.axes) spread *= axis.stride;
    chunks_ = Tiling(problem_.y.dims,
                     KNOB("GF", request.hardware.l2_bytes / 16) / (width_ * (spread + 1)));
    if (blocks() < 4 * workers) chunks_.balance(workers, blocks());

    staged_pixels_ = pixel_count(windows_of(Box::whole(chunks_.largest()), problem_.axes).sizes());
    const Coord& chunk = chunks_.largest();
    staged_x_ = scratch.reserve<float>(staged_pixels_ * width_);
    staged_y_ = scratch.reserve<float>(pixel_count(chunk) * width_);
    segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
    tap_offsets_ = scratch.reserve<int64_t>(problem_.taps());
}

double GroupedGradient::cycles() const {
    const Tile tile = config_.kernel.tile;
    const double tiles = real(ceil_div(problem_.taps(), tile.rows));
    const double taps = real(problem_.taps()) / tiles;
    const double chains = taps * tile.vectors;
    const double shuffles = config_.is_narrow() ? tile.vectors / 4.0 : 0;
    const double step = tile_cycles(chains, taps + 1, chains) + shuffles;
    const double vectors = real(pairs_ * ceil_div(channels_, isa().lanes));
    const double pixels = real(pixel_count(problem_.y.dims));
    const double staged = real(staged_pixels_ * chunks_.count()) + pixels;
    const double staging = pairs_ > 1 ? 1.5 : staging_cycles(isa(), problem_.x, kC);
    return vectors * pixels * tiles * step * real(group_size_) / tile.vectors +
           staged * real(pairs_ * channels_) * staging + streaming_cycles(problem_.x) / 2 +
           real(problem_.w.size());
}

GroupedGradient::Part GroupedGradient::part_of(int64_t block) const {
    const int64_t first = block / pairs_ * width_;
    return {{first, std::min(first + width_, channels_)},
            block % x_members_,
            block % pairs_ / x_members_};
}

void GroupedGradient::sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
                          const Destination* destination, std::byte* scratch) const {
    const Part part = part_of(block);
    const std::array<Axis, 3>& axes = problem_.axes;
    const View all_x = View::of(problem_.x, buffers.x).member(kC, part.x_member, x_members_);
    const View all_y = View::of(problem_.y, buffers.y).member(kC, part.y_member, y_members_);
    std::fill_n(sums, block_floats(), 0.0F);

    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const Box pixels = chunks_.box(chunk).with(kC, part.channels);
        const View y = View::interleaved(staged_y_.in(scratch), pixels, width_);
        stage(isa(), all_y, y, pixels);
        const Box reach = windows_of(pixels, axes);
        const View x = View::interleaved(staged_x_.in(scratch), reach, width_);
        stage_padded(isa(), all_x, problem_.x.dims, x, reach);

        int64_t* tap_offset = tap_offsets_.in(scratch);
        for_each_row(Box::whole(problem_.w.dims).with(kN, {0, 1}), [&](const Coord& tap) {
            for (int64_t w = 0; w < axes[2].kernel; ++w) {
                *tap_offset++ = tap[kD] * axes[0].dilation * x.strides[kD] +
                                tap[kH] * axes[1].dilation * x.strides[kH] +
                                w * axes[2].dilation * x.strides[kW];
            }
        });
        Segment* segments = segments_.in(scratch);
        int64_t count = 0;
        for_each_row(pixels, [&](const Coord& at) {
            const Coord in_x{at[kN], at[kC], axes[0].origin(at[kD]), axes[1].origin(at[kH]),
                             axes[2].origin(at[kW])};
            segments[count++] = {y.offset(at), x.offset(in_x), pixels[kW].size()};
        });
        for (int64_t c = 0; c < part.channels.size(); c += isa().lanes) {
            config_.kernel.run({.a = staged_y_.in(scratch) + c,
                                .a_step = width_,
                                .b = staged_x_.in(scratch) + c,
                                .b_step = axes[2].stride * width_,
                                .segments = segments,
                                .segment_count = count,
                                .tap_offsets = tap_offsets_.in(scratch),
                                .taps = problem_.taps(),
                                .group_size = group_size_,
                                .c = sums + c,
                                .tap_pitch = width_});
        }
    }
    if (destination) finish(block, sums, *destination);
}

// The sums are [y member][tap][lane]. Each y member is finished as weights of shape (groups, x
// members of a narrow group, taps).
void GroupedGradient::finish(int64_t block, float* sums, const Destination& destination) const {
    const Part part = part_of(block);
    const Coord& dims = problem_.w.dims;
    const Box box =
        Box::whole(dims)
            .with(kN, {part.channels.begin / group_size_, part.channels.end / group_size_})
            .with(kC, {part.x_member, part.x_member + group_size_});
    const Coord strides = {group_size_, 1, dims[kH] * dims[kW] * width_, dims[kW] * width_, width_};
    for (int64_t member = 0; member < group_size_; ++member) {
        const auto of_member = [&](const View& view) {
            return view.member(kN, part.y_member + member, problem_.y_channels_per_group());
        };
        float* first = sums + member * problem_.taps() * width_;
        destination.reindexed(of_member).finish(View::local(first, box, strides), box);
    }
}

}  // namespace convops::cpu
