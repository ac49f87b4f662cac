#include "cpu/families/wgrad/few_inputs_gradient.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/tap_segments.hpp"

namespace convops::cpu {

Verdict FewInputsGradient::check(const Request& request, const Config& kernel) {
    const Problem& problem = request.problem;
    const Axis& width = problem.axes[2];
    const int64_t inputs = problem.x_channels_per_group();
    if (inputs >= kFewChannels) {
        return refuse("needs fewer than {} inputs per group, not {}", kFewChannels, inputs);
    }
    if (width.dilation != 1) return refuse("needs adjacent taps in a row");
    if (width.stride > 4 * width.kernel) return refuse("needs windows that are not far apart");
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    return check_fills_tile(problem.y_channels_per_group(), kernel.tile, kernel.isa->lanes);
}

FewInputsGradient::FewInputsGradient(const Request& request, const Config& kernel, int64_t workers,
                                     Scratch& scratch)
    : problem_(request.problem),
      kernel_(kernel),
      width_(kernel.tile.vectors * isa().lanes),
      chunks_(problem_.y.dims, 256) {
    constexpr int64_t kMostChannels = 128;
    const int64_t panels = ceil_div(problem_.y_channels_per_group(), width_);
    block_width_ = ceil_div(panels, ceil_div(panels * width_, kMostChannels)) * width_;
    if (blocks() < 4 * workers) chunks_.balance(workers, blocks());

    const Coord& chunk = chunks_.largest();
    x_pixels_ = chunk[kN] * windows_of(Box::whole(chunk), problem_.axes)[kW].size();
    for (int a = 0; a < 2; ++a) {
        x_pixels_ *= GeometryAxis(problem_.axes[a], false).source_bound(chunk[kD + a]);
    }
    y_step_ = PanelBuffer::step_for(pixel_count(chunk), width_);
    staged_x_ = scratch.reserve<float>(x_pixels_ * problem_.x_channels_per_group());
    staged_y_ = scratch.reserve<float>(block_width_ / width_ * y_step_);
    segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
}

double FewInputsGradient::cycles() const {
    const double row_tiles = real(ceil_div(row_size(), kernel_.tile.rows));
    const double rows = real(row_size()) / row_tiles;
    const double chains = rows * kernel_.tile.vectors;
    const double tiles = row_tiles * real(problem_.taps() / problem_.axes[2].kernel) *
                         real(problem_.groups * ceil_div(problem_.y_channels_per_group(), width_));
    const double chunks = real(chunks_.count());
    // Pixels of a group are staged one at a time, unless they follow each other.
    const double x_pixel = problem_.groups == 1 && problem_.x.is_channels_last() ? 1 : 4;
    return tiles * (real(pixel_count(problem_.y.dims)) *
                        tile_cycles(chains, rows + kernel_.tile.vectors, chains) +
                    chunks * (chains + 50)) +
           real(problem_.y.size()) * staging_cycles(isa(), problem_.y, kC) +
           chunks * real(blocks()) * (real(x_pixels_) * x_pixel + 600);
}

Box FewInputsGradient::weights_of(int64_t block) const {
    const int64_t per_group = problem_.y_channels_per_group();
    const int64_t blocks = ceil_div(per_group, block_width_);
    const int64_t base = block / blocks * per_group;
    const int64_t first = block % blocks * block_width_;
    return Box::whole(problem_.w.dims)
        .with(kN, {base + first, base + std::min(first + block_width_, per_group)});
}

// [tap][input][y channel]
View FewInputsGradient::local_sums(const Box& weights, float* sums) const {
    Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
    for (int64_t& stride : strides) stride *= block_width_;
    strides[kN] = 1;
    return View::local(sums, weights, strides);
}

void FewInputsGradient::sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
                            const OutputStage* output, std::byte* scratch) const {
    const Box weights = weights_of(block);
    const View view = local_sums(weights, sums);
    const int64_t inputs = problem_.x_channels_per_group();
    const int64_t base = weights[kN].begin / problem_.y_channels_per_group() * inputs;
    Segment* segments = segments_.in(scratch);
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const PanelBuffer y{staged_y_.in(scratch), chunks_.box(chunk).with(kC, weights[kN]), width_,
                            y_step_};
        stage_panels(isa(), View::of(problem_.y, buffers.y), y);
        // Each row has its padding written out as zeros.
        const Box reach = windows_of(y.box, problem_.axes).with(kC, {base, base + inputs});
        const Box held = reach.within(problem_.x.dims).with(kW, reach[kW]);
        const View x = View::interleaved(staged_x_.in(scratch), held, inputs);
        stage_padded(isa(), View::of(problem_.x, buffers.x), problem_.x.dims, x, held);

        WgradArgs args{.a = staged_x_.in(scratch),
                       .a_step = problem_.axes[2].stride * inputs,
                       .b_step = width_,
                       .segments = segments,
                       .accumulate = chunk > chunks.begin};
        for_each_row(
            weights.with(kN, {weights[kN].begin, weights[kN].begin + 1}), [&](const Coord& tap) {
                args.segment_count =
                    list_tap_segments(problem_.axes, tap, y.panel(0), y.box, x, held, segments);
                for (int64_t i = 0; i < args.segment_count; ++i) {
                    std::swap(segments[i].a_offset, segments[i].b_offset);
                }
                args.b = y.data;
                for (int64_t c = 0; c < weights[kN].size(); c += width_, args.b += y.step) {
                    args.c = {view.floats(tap) + c, block_width_, row_size(), width_};
                    kernel_.run(args);
                }
            });
    }
    if (output) output->finish(view, weights);
}

void FewInputsGradient::finish(int64_t block, float* sums, const OutputStage& output) const {
    const Box weights = weights_of(block);
    output.finish(local_sums(weights, sums), weights);
}

}  // namespace convops::cpu
