#include "cpu/families/wgrad/depthwise_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict DepthwiseGradient::check(const Request& request, const Config&) {
    return check_depthwise(request.problem);
}

DepthwiseGradient::DepthwiseGradient(const Request& request, const Config& kernel, int64_t workers,
                                     Scratch& scratch)
    : problem_(request.problem),
      kernel_(kernel),
      direct_x_(is_direct_depthwise(problem_, problem_.x, isa().lanes)),
      direct_y_(is_direct_depthwise(problem_, problem_.y, isa().lanes)) {
    // Contiguous channels are best taken together, as long as their sums stay in L1.
    constexpr int64_t kMostSums = 3200;
    const int64_t vectors = ceil_div(problem_.groups, isa().lanes);
    const int64_t widest = problem_.x.is_channels_last()
                               ? kMostSums / (problem_.taps() * isa().lanes)
                               : kMostSums / (problem_.x.plane_size() * isa().lanes);
    width_ = ceil_div(vectors, ceil_div(vectors, std::max<int64_t>(widest, 1))) * isa().lanes;

    const int64_t spread = std::max<int64_t>(problem_.x.plane_size() / problem_.y.plane_size(), 1);
    chunks_ = Tiling(problem_.y.dims, request.hardware.cpu.l2_bytes / 16 / (width_ * (spread + 1)));
    if (blocks() < 4 * workers) chunks_.balance(workers, blocks());

    const Coord& chunk = chunks_.largest();
    int64_t x_pixels = chunk[kN];
    for (int a = 0; a < 3; ++a) {
        x_pixels *= GeometryAxis(problem_.axes[a], false).source_bound(chunk[kD + a]);
    }
    if (!direct_x_) staged_x_ = scratch.reserve<float>(x_pixels * friendly_pitch(width_));
    if (!direct_y_) staged_y_ = scratch.reserve<float>(pixel_count(chunk) * friendly_pitch(width_));
    rows_ = scratch.reserve<Segment>(problem_.axes[0].kernel * problem_.axes[1].kernel);
}

double DepthwiseGradient::cycles() const {
    const double pixels = kernel_.tile.rows;
    const double taps = real(problem_.axes[2].kernel);
    const int64_t width = chunks_.largest()[kW];
    const double tiles =
        real(pixel_count(problem_.y.dims)) / real(width) *
        real(ceil_div(width, kernel_.tile.rows) * pairs() * ceil_div(problem_.groups, isa().lanes));
    const double row = tile_cycles(pixels * taps, 2 * (pixels + 2 * taps), 8) + 3;
    const auto reading = [&](const Tensor& tensor, bool is_direct) {
        const double staging =
            tensor.channels() > problem_.groups ? 1.5 : staging_cycles(isa(), tensor, kC);
        const double elements = real(pixel_count(tensor.dims) * problem_.groups * pairs());
        return streaming_cycles(tensor) / 2 + (is_direct ? 0 : elements * staging);
    };
    return tiles * (real(problem_.taps()) / taps * row + pixels) + real(problem_.w.size()) +
           reading(problem_.x, direct_x_) + reading(problem_.y, direct_y_);
}

DepthwiseGradient::Part DepthwiseGradient::part_of(int64_t block) const {
    const int64_t first = block / pairs() * width_;
    return {{first, std::min(first + width_, problem_.groups)},
            block % problem_.x_channels_per_group(),
            block % pairs() / problem_.x_channels_per_group()};
}

View DepthwiseGradient::fetch(const Tensor& tensor, bool is_direct, const void* data,
                              int64_t member, const Box& box, float* room) const {
    const View operand =
        View::of(tensor, data).member(kC, member, tensor.channels() / problem_.groups);
    if (is_direct) return operand;
    const View staged = View::interleaved(room, box, friendly_pitch(width_));
    stage(isa(), operand, staged, box);
    return staged;
}

void DepthwiseGradient::sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
                            const OutputStage* output, std::byte* scratch) const {
    const Part part = part_of(block);
    std::fill_n(sums, block_floats(), 0.0F);
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const Box pixels = chunks_.box(chunk).with(kC, part.groups);
        const Box reach = windows_of(pixels, problem_.axes).within(problem_.x.dims);
        sum_chunk(
            fetch(problem_.x, direct_x_, buffers.x, part.x_member, reach, staged_x_.in(scratch)),
            reach,
            fetch(problem_.y, direct_y_, buffers.y, part.y_member, pixels, staged_y_.in(scratch)),
            pixels, sums, rows_.in(scratch));
    }
    if (output) finish(block, sums, *output);
}

void DepthwiseGradient::sum_chunk(const View& x, const Box& reach, const View& y, const Box& pixels,
                                  float* sums, Segment* rows) const {
    const Axis& width = problem_.axes[2];
    DepthwiseArgs args{.source_step = x.strides[kW],
                       .valid = reach[kW],
                       .first_column = width.origin(pixels[kW].begin),
                       .stride = width.stride,
                       .dilation = width.dilation,
                       .rows = rows,
                       .weights = sums,
                       .taps = width.kernel,
                       .vector_step = problem_.taps() * isa().lanes,
                       .result_step = y.strides[kW],
                       .pixels = pixels[kW].size(),
                       .channels = pixels[kC].size()};
    for_each_row(pixels, [&](const Coord& at) {
        const Range planes = problem_.axes[0].taps(at[kD]);
        const Range lines = problem_.axes[1].taps(at[kH]);
        args.row_count = 0;
        for (int64_t d = planes.begin; d < planes.end; ++d) {
            for (int64_t h = lines.begin; h < lines.end; ++h) {
                rows[args.row_count++] = {
                    d * problem_.axes[0].dilation * x.strides[kD] +
                        h * problem_.axes[1].dilation * x.strides[kH],
                    (d * problem_.axes[1].kernel + h) * args.taps * isa().lanes, 1};
            }
        }
        args.source = x.floats({at[kN], at[kC], problem_.axes[0].origin(at[kD]),
                                problem_.axes[1].origin(at[kH]), reach[kW].begin});
        args.result = y.floats(at);
        kernel_.run(args);
    });
}

// The sums are [vector of groups][tap][lane].
void DepthwiseGradient::finish(int64_t block, float* sums, const OutputStage& output) const {
    const Part part = part_of(block);
    const Coord& dims = problem_.w.dims;
    const int64_t lanes = isa().lanes;
    const Coord strides = {1, 0, dims[kH] * dims[kW] * lanes, dims[kW] * lanes, lanes};
    const OutputStage own = output.reindexed([&](const View& view) {
        return view.member(kN, part.y_member, problem_.y_channels_per_group());
    });
    for (int64_t first = part.groups.begin; first < part.groups.end; first += lanes) {
        const Box box = Box::whole(dims)
                            .with(kN, intersect(part.groups, {first, first + lanes}))
                            .with(kC, {part.x_member, part.x_member + 1});
        own.finish(View::local(sums + (first - part.groups.begin) * problem_.taps(), box, strides),
                   box);
    }
}

}  // namespace convops::cpu
