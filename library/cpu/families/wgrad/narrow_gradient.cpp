#include "cpu/families/wgrad/narrow_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict NarrowGradient::check(const Request& request, const Config& kernel) {
    const Problem& problem = request.problem;
    const Verdict verdict = check_narrow(problem, kernel.isa->lanes, kernel.tile.vectors);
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

NarrowGradient::NarrowGradient(const Request& request, const Config& kernel, int64_t workers,
                               Scratch& scratch)
    : problem_(request.problem), kernel_(kernel), group_size_(problem_.x_channels_per_group()) {
    // Adjacent channels are best fetched a few cache lines at a time.
    const int64_t vectors = ceil_div(problem_.x.channels(), isa().lanes);
    const int64_t widest = problem_.x.is_channels_last() ? 64 / isa().lanes : 1;
    width_ = ceil_div(vectors, ceil_div(vectors, widest)) * isa().lanes;

    int64_t spread = 1;
    for (const Axis& axis : problem_.axes) spread *= axis.stride;
    chunks_ = Tiling(problem_.y.dims, request.hardware.cpu.l2_bytes / 16 / (width_ * (spread + 1)));
    if (blocks() < 4 * workers) chunks_.balance(workers, blocks());

    staged_pixels_ = pixel_count(windows_of(Box::whole(chunks_.largest()), problem_.axes).sizes());
    const Coord& chunk = chunks_.largest();
    staged_x_ = scratch.reserve<float>(staged_pixels_ * width_);
    staged_y_ = scratch.reserve<float>(pixel_count(chunk) * width_);
    segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
    tap_offsets_ = scratch.reserve<int64_t>(problem_.taps());
}

double NarrowGradient::cycles() const {
    const Tile tile = kernel_.tile;
    const double tiles = real(ceil_div(problem_.taps(), tile.rows));
    const double taps = real(problem_.taps()) / tiles;
    const double chains = taps * tile.vectors;
    const double shuffles = tile.vectors / 4.0;
    const double step = tile_cycles(chains, taps + 1, chains) + shuffles;
    const double vectors = real(ceil_div(problem_.x.channels(), isa().lanes));
    const double pixels = real(pixel_count(problem_.y.dims));
    const double staged = real(staged_pixels_ * chunks_.count()) + pixels;
    const double staging = staging_cycles(isa(), problem_.x, kC);
    return vectors * pixels * tiles * step * real(group_size_) / tile.vectors +
           staged * real(problem_.x.channels()) * staging + streaming_cycles(problem_.x) / 2 +
           real(problem_.w.size());
}

void NarrowGradient::sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
                         const OutputStage* output, std::byte* scratch) const {
    const Range channels = channels_of(block);
    const std::array<Axis, 3>& axes = problem_.axes;
    const View all_x = View::of(problem_.x, buffers.x);
    const View all_y = View::of(problem_.y, buffers.y);
    std::fill_n(sums, block_floats(), 0.0F);

    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const Box pixels = chunks_.box(chunk).with(kC, channels);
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
        for (int64_t c = 0; c < channels.size(); c += isa().lanes) {
            kernel_.run({.a = staged_y_.in(scratch) + c,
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
    if (output) finish(block, sums, *output);
}

// The sums are [y member][tap][lane]. Each y member is finished as weights of shape (groups, x
// members of a narrow group, taps).
void NarrowGradient::finish(int64_t block, float* sums, const OutputStage& output) const {
    const Range channels = channels_of(block);
    const Coord& dims = problem_.w.dims;
    const Box box =
        Box::whole(dims).with(kN, {channels.begin / group_size_, channels.end / group_size_});
    const Coord strides = {group_size_, 1, dims[kH] * dims[kW] * width_, dims[kW] * width_, width_};
    for (int64_t member = 0; member < group_size_; ++member) {
        const auto of_member = [&](const View& view) {
            return view.member(kN, member, problem_.y_channels_per_group());
        };
        float* first = sums + member * problem_.taps() * width_;
        output.reindexed(of_member).finish(View::local(first, box, strides), box);
    }
}

}  // namespace convops::cpu
