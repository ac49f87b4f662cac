#include "cpu/steps/resample_strips.hpp"

#include "cpu/model/cost.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kMostStripChannels = 256;
constexpr int64_t kMostStripPixels = 256;
constexpr int64_t kMostPatchLines = 64;
// A few lines stay in L1. A patch's source lines stay there if they are short, and else in L2.
constexpr int64_t kLineFloats = 2048;
constexpr int64_t kShortPatchFloats = 3072;
static_assert(kShortPatchFloats >= kLineFloats);
constexpr int64_t kLeastSourceLines = 12;  // as the next patch works out the last few again

// The source positions of n results span at most (n - 1) * step + reach.
struct Span {
    explicit Span(const ResampleAxis& axis)
        : step(axis.numerator / axis.denominator), reach(tap_count(axis) + 2), in(axis.in) {}

    int64_t of(int64_t results) const {
        return static_cast<int64_t>(std::min(real(results - 1) * step + real(reach), real(in)));
    }

    int64_t most_results(int64_t room, int64_t most) const {
        if (of(most) <= room) return most;
        return 1 + static_cast<int64_t>(real(room - reach) / step);
    }

    double step;
    int64_t reach;
    int64_t in;
};

}  // namespace

Strips::Strips(const ResampleProblem& problem, int64_t lanes) {
    const auto& [depth, height, width] = problem.axes;
    const StepOperand& result = problem.result;
    const StepOperand& x = problem.x;
    const auto is_last = [&](const StepOperand& operand) {
        return problem.channels > 1 && operand.strides[kC] == 1;
    };
    // Scratch is laid out as the larger operand is, so that only the smaller may need shuffles.
    const StepOperand& larger = Span(height).step * Span(width).step > 1 ? x : result;
    const bool is_few =
        problem.channels < lanes &&
        (larger.strides[kW] == problem.channels || problem.channels <= kMostInterleavedByShuffles);
    has_pixels_in_lanes = is_few || !(is_last(result) || is_last(x));
    if (has_pixels_in_lanes) {
        channels = is_last(larger) ? problem.channels : 1;
        pitch = channels;
    } else {
        channels = std::min(problem.channels, kMostStripChannels);
        pitch = round_up(channels, lanes);
    }
    copies_pixels = !has_pixels_in_lanes && is_last(x) && is_last(result) &&
                    x.dtype == result.dtype && x.quantization == result.quantization &&
                    tap_count(depth) * tap_count(height) * tap_count(width) == 1;
    pixels = std::min(width.out, kMostStripPixels);
    lines = std::min(height.out, kMostPatchLines);
    if (copies_pixels) {
        channels = problem.channels;
        return;
    }
    const int64_t room = kLineFloats / pitch;
    pixels = Span(width).most_results(room, std::min(pixels, room));
    if (pixels < width.out && pixels > kMaxLanes) pixels -= pixels % kMaxLanes;
    source_pixels = Span(width).of(pixels);
    const int64_t longest = std::max(pixels, source_pixels) * pitch;
    blends_lines_first = Span(height).step > 1;
    if (blends_lines_first) {
        source_lines = std::min(kShortPatchFloats / longest, lines);
        return;
    }
    lines =
        Span(height).most_results(std::max(kShortPatchFloats / longest, kLeastSourceLines), lines);
    source_lines = Span(height).of(lines);
}

Range list_taps(const ResampleAxis& axis, Range positions, SourceTaps* taps) {
    Range source{kUnbounded, 0};
    for (int64_t i = 0; i < positions.size(); ++i) {
        taps[i] = axis.taps(positions.begin + i);
        source.begin = std::min(source.begin, taps[i].positions[0]);
        source.end = std::max(source.end, taps[i].positions[taps[i].count - 1] + 1);
    }
    for (int64_t i = 0; i < positions.size(); ++i) {
        for (int64_t& position : taps[i].positions) position -= source.begin;
    }
    return source;
}

void list_lane_taps(std::span<const SourceTaps> taps, int64_t count, int64_t channels,
                    int64_t lanes, LaneTaps* vectors) {
    const int64_t pixels = std::ssize(taps);
    for (int64_t pixel = 0, channel = 0; pixel < pixels; ++vectors) {
        int64_t first = kUnbounded;
        int64_t last = 0;
        for (int64_t lane = 0; lane < lanes; ++lane) {
            const SourceTaps& own = taps[std::min(pixel, pixels - 1)];
            for (int64_t t = 0; t < count; ++t) {
                const int64_t index = own.positions[t < own.count ? t : 0] * channels + channel;
                vectors->taps[t].indices[lane] = static_cast<int32_t>(index);
                vectors->taps[t].weights[lane] = own.weights[t];
                first = std::min(first, index);
                last = std::max(last, index);
            }
            channel = channel + 1 == channels ? 0 : channel + 1;
            pixel += channel == 0 ? 1 : 0;
        }
        vectors->first = static_cast<int32_t>(first);
        vectors->span = static_cast<int32_t>(last - first + 1);
        for (int64_t t = 0; t < count; ++t) {
            for (int32_t& index : std::span(vectors->taps[t].indices, lanes)) {
                index -= vectors->first;
            }
        }
    }
}

}  // namespace convops::cpu
