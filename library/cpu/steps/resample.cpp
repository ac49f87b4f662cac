// Resampling. A strip is some neighbouring pixels of every line of the result, and its taps are
// worked out once. For each line, the source lines that it lies between are blended at the source's
// width, and that one line is resampled. Many channels lie in the lanes; else the pixels do, of one
// plane or with their few channels between them.
#include "cpu/schedule/task_scheduler.hpp"
#include "cpu/steps/launches.hpp"
#include "cpu/steps/transfer.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kLineFloats = 4096;  // of a strip's source, or its result, in scratch
constexpr int64_t kMostStripChannels = 256;
constexpr int64_t kMostStripPixels = 256;     // with the channels in the lanes
constexpr int64_t kMostStripElements = 1024;  // with the pixels in the lanes

constexpr int64_t tap_count(const ResampleAxis& axis) {
    if (axis.interpolation == Interpolation::kNearest) return 1;
    return axis.interpolation == Interpolation::kLinear ? 2 : kMaxResampleTaps;
}

class ResampleLaunch final : public StepLaunch {
public:
    ResampleLaunch(const ResampleProblem& problem, const StepTarget& target)
        : isa_(target.isa),
          problem_(problem),
          partition_(choose_strips(target.cpu), target.cpu, target.threads) {
        Scratch scratch;
        const int64_t line = source_pixels_ * pitch_ + kMaxLanes;
        if (has_pixels_in_lanes_) {
            lane_taps_ = scratch.reserve<LaneTaps>(ceil_div(strip_pixels_ * pitch_, isa_.lanes));
        }
        pixel_taps_ = scratch.reserve<SourceTaps>(strip_pixels_);
        line_floats_ = round_up(line, kMaxLanes);
        blended_ = scratch.reserve<float>(line_floats_);
        if (!reads_in_place_) {
            const int64_t lines = tap_count(problem.axes[0]) * tap_count(problem.axes[1]);
            staged_ = scratch.reserve<float>(lines * line_floats_);
        }
        if (!writes_in_place_) result_ = scratch.reserve<float>(strip_pixels_ * pitch_);
        scheduler_ = TaskScheduler(partition_, scratch);
    }

    int64_t workspace_bytes() const override { return scheduler_.workspace_bytes(); }

    void run(const StepBuffers& buffers, std::byte* workspace, const Queue& queue) const override {
        scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
            return [&, scratch](int64_t task) {
                const Box box = partition_.task(task).box;
                for (int64_t w = box[kW].begin; w < box[kW].end; w += strip_pixels_) {
                    run_strip(buffers, box.with(kW, {w, std::min(w + strip_pixels_, box[kW].end)}),
                              scratch);
                }
            };
        });
    }

private:
    // One strip of one sample's channels.
    struct Strip {
        std::byte* scratch;
        std::byte* source;  // at its first pixel
        int64_t source_pixels;
        int64_t pixels;
        int64_t channels;
        // The source line that each line of staged_ holds.
        std::array<const void*, kMaxResampleTaps * kMaxResampleTaps> staged{};
    };

    Work choose_strips(const CpuHardware& cpu) {
        const auto& [batch, channels, axes, result, x] = problem_;
        const auto is_last = [&](const StepOperand& operand) {
            return channels > 1 && operand.strides[kC] == 1;
        };
        const bool is_few = channels < isa_.lanes && (result.strides[kW] == channels ||
                                                      channels <= kMostInterleavedByShuffles);
        has_pixels_in_lanes_ = is_few || !(is_last(result) || is_last(x));
        if (has_pixels_in_lanes_) {
            strip_channels_ = is_last(result) ? channels : 1;
            pitch_ = strip_channels_;
        } else {
            strip_channels_ = std::min(channels, kMostStripChannels);
            pitch_ = round_up(strip_channels_, isa_.lanes);
        }
        const auto is_plain = [&](const StepOperand& operand) {
            if (!has_pixels_in_lanes_) return operand.strides[kC] == 1;
            return operand.strides[kW] == pitch_ && (pitch_ == 1 || operand.strides[kC] == 1);
        };
        reads_in_place_ = x.dtype == DType::kF32 && is_plain(x);
        writes_in_place_ = result.dtype == DType::kF32 && is_plain(result);
        copies_pixels_ = !has_pixels_in_lanes_ && is_plain(x) && is_plain(result) &&
                         x.dtype == result.dtype && x.quantization == result.quantization &&
                         tap_count(axes[0]) * tap_count(axes[1]) * tap_count(axes[2]) == 1;

        // The source pixels of n results span at most (n - 1) * step + reach, and must fit a line.
        const ResampleAxis& width = axes[2];
        const int64_t reach = tap_count(width) + 2;
        const double step = width.numerator / width.denominator;
        const int64_t room = kLineFloats / pitch_;
        int64_t most = has_pixels_in_lanes_ ? kMostStripElements / pitch_ : kMostStripPixels;
        if (!writes_in_place_) most = std::min(most, room);
        if (real(most - 1) * step > real(room - reach)) {
            most = 1 + static_cast<int64_t>(real(room - reach) / step);
        }
        if (copies_pixels_) most = kMostStripPixels;
        strip_pixels_ = std::min(width.out, most > kMaxLanes ? most / kMaxLanes * kMaxLanes : most);
        source_pixels_ =
            copies_pixels_ ? 0 : static_cast<int64_t>(real(strip_pixels_ - 1) * step) + reach;

        const Coord dims{batch, 1, axes[0].out, axes[1].out, width.out};
        const double elements = real(pixel_count(dims)) * real(channels);
        const double vector_cycles = kCopyVectorCycles * real(1 + tap_count(width));
        return {.pixels = {.dims = dims, .least = strip_pixels_, .row_grain = kMaxLanes},
                .channels = {.extent = channels,
                             .grain = strip_channels_,
                             .reread_bytes = is_last(result) ? elements : 0},
                .cycles = elements * vector_cycles / real(isa_.lanes) +
                          streaming_cycles(elements * real(size_of(result.dtype)), cpu)};
    }

    // Returns the source pixels that the taps name. The taps count from the first of those.
    Range list_taps(Range pixels, std::byte* scratch) const {
        SourceTaps* taps = pixel_taps_.in(scratch);
        Range source{kUnbounded, 0};
        for (int64_t p = 0; p < pixels.size(); ++p) {
            taps[p] = problem_.axes[2].taps(pixels.begin + p);
            source.begin = std::min(source.begin, taps[p].positions[0]);
            source.end = std::max(source.end, taps[p].positions[taps[p].count - 1] + 1);
        }
        for (int64_t p = 0; p < pixels.size(); ++p) {
            for (int64_t& position : taps[p].positions) position -= source.begin;
        }
        if (has_pixels_in_lanes_) list_lane_taps(taps, pixels.size(), lane_taps_.in(scratch));
        return source;
    }

    void list_lane_taps(const SourceTaps* taps, int64_t pixels, LaneTaps* vector) const {
        const int64_t count = tap_count(problem_.axes[2]);
        for (int64_t pixel = 0, channel = 0; pixel < pixels; ++vector) {
            int64_t first = kUnbounded;
            int64_t last = 0;
            for (int64_t lane = 0; lane < isa_.lanes; ++lane) {
                const SourceTaps& own = taps[std::min(pixel, pixels - 1)];
                for (int64_t t = 0; t < count; ++t) {
                    const int64_t index = own.positions[t < own.count ? t : 0] * pitch_ + channel;
                    vector->taps[t].indices[lane] = static_cast<int32_t>(index);
                    vector->taps[t].weights[lane] = own.weights[t];
                    first = std::min(first, index);
                    last = std::max(last, index);
                }
                channel = channel + 1 == pitch_ ? 0 : channel + 1;
                pixel += channel == 0 ? 1 : 0;
            }
            vector->first = static_cast<int32_t>(first);
            vector->span = static_cast<int32_t>(last - first + 1);
            for (int64_t t = 0; t < count; ++t) {
                for (int32_t& index : std::span(vector->taps[t].indices, isa_.lanes)) {
                    index -= vector->first;
                }
            }
        }
    }

    static std::byte* address(void* data, const StepOperand& operand, const Coord& at) {
        int64_t offset = 0;
        for (const Dim dim : {kN, kC, kD, kH, kW}) offset += at[dim] * operand.strides[dim];
        return static_cast<std::byte*>(data) + offset * size_of(operand.dtype);
    }

    void run_strip(const StepBuffers& buffers, const Box& box, std::byte* scratch) const {
        const Range source = list_taps(box[kW], scratch);
        for (int64_t n = box[kN].begin; n < box[kN].end; ++n) {
            for (int64_t c = box[kC].begin; c < box[kC].end; c += strip_channels_) {
                Strip strip{scratch, address(buffers[1], problem_.x, {n, c, 0, 0, source.begin}),
                            source.size(), box[kW].size(),
                            std::min(strip_channels_, box[kC].end - c)};
                for (int64_t d = box[kD].begin; d < box[kD].end; ++d) {
                    const SourceTaps planes = problem_.axes[0].taps(d);
                    for (int64_t h = box[kH].begin; h < box[kH].end; ++h) {
                        run_line(strip, planes, problem_.axes[1].taps(h),
                                 address(buffers[0], problem_.result, {n, c, d, h, box[kW].begin}));
                    }
                }
            }
        }
    }

    void run_line(Strip& strip, const SourceTaps& planes, const SourceTaps& lines,
                  std::byte* to) const {
        const GraphKernels& kernels = *isa_.graph;
        const StepOperand& result = problem_.result;
        const SourceTaps* taps = pixel_taps_.in(strip.scratch);
        if (copies_pixels_) {
            const int64_t size = size_of(result.dtype);
            const std::byte* from = address(strip.source, problem_.x,
                                            {0, 0, planes.positions[0], lines.positions[0], 0});
            return kernels.copy_pixels({reinterpret_cast<const uint8_t*>(from),
                                        problem_.x.strides[kW] * size, taps,
                                        reinterpret_cast<uint8_t*>(to), result.strides[kW] * size,
                                        strip.pixels, strip.channels * size});
        }
        const Block line = blend_lines(strip, planes, lines);
        const Block block{
            writes_in_place_ ? reinterpret_cast<float*>(to) : result_.in(strip.scratch),
            writes_in_place_ ? result.strides[kW] : pitch_, strip.pixels, strip.channels};
        if (has_pixels_in_lanes_) {
            kernels.resample_lanes({line.data, lane_taps_.in(strip.scratch),
                                    static_cast<int>(tap_count(problem_.axes[2])), block.data,
                                    strip.pixels * pitch_});
        } else {
            kernels.resample_pixels({line.data, line.pitch, taps, block});
        }
        if (writes_in_place_) return;
        store_matrix(isa_, block, matrix_of(to, result, result.strides[kW], result.strides[kC]));
    }

    Block blend_lines(Strip& strip, const SourceTaps& planes, const SourceTaps& lines) const {
        BlendArgs args{
            .count = lines.count,
            .pitch = reads_in_place_ ? problem_.x.strides[kW] : pitch_,
            .result = {blended_.in(strip.scratch), pitch_, strip.source_pixels, strip.channels}};
        // The kernel for pixels in the lanes reads past the end of its line.
        if (planes.count * lines.count == 1 && !(has_pixels_in_lanes_ && reads_in_place_)) {
            return {source_line(strip, planes.positions[0], lines.positions[0]), args.pitch,
                    strip.source_pixels, strip.channels};
        }
        for (int p = 0; p < planes.count; ++p) {
            for (int l = 0; l < lines.count; ++l) {
                args.lines[l] = source_line(strip, planes.positions[p], lines.positions[l]);
                args.weights[l] = planes.weights[p] * lines.weights[l];
            }
            args.accumulates = p > 0;
            isa_.graph->blend(args);
        }
        return args.result;
    }

    // A converted line stays in scratch for the results that follow, which mostly need it too.
    float* source_line(Strip& strip, int64_t plane, int64_t line) const {
        const StepOperand& x = problem_.x;
        std::byte* from = address(strip.source, x, {0, 0, plane, line, 0});
        if (reads_in_place_) return reinterpret_cast<float*>(from);
        const int64_t lines = tap_count(problem_.axes[1]);
        const int64_t slot =
            (plane & (tap_count(problem_.axes[0]) - 1)) * lines + (line & (lines - 1));
        float* staged = staged_.in(strip.scratch) + slot * line_floats_;
        if (strip.staged[slot] != from) {
            load_matrix(isa_, matrix_of(from, x, x.strides[kW], x.strides[kC]),
                        {staged, pitch_, strip.source_pixels, strip.channels});
            strip.staged[slot] = from;
        }
        return staged;
    }

    const Isa& isa_;
    ResampleProblem problem_;
    bool has_pixels_in_lanes_ = false;
    bool reads_in_place_ = false;
    bool writes_in_place_ = false;
    bool copies_pixels_ = false;
    int64_t strip_channels_ = 0;
    int64_t strip_pixels_ = 0;
    int64_t source_pixels_ = 0;  // the most that a strip reads
    int64_t pitch_ = 0;          // of a pixel in scratch
    int64_t line_floats_ = 0;
    Partition partition_;
    TaskScheduler scheduler_;
    Scratch::Array<LaneTaps> lane_taps_;
    Scratch::Array<SourceTaps> pixel_taps_;
    Scratch::Array<float> blended_;
    Scratch::Array<float> staged_;
    Scratch::Array<float> result_;
};

}  // namespace

std::unique_ptr<StepLaunch> prepare_step(const ResampleProblem& problem, const StepTarget& target) {
    return std::make_unique<ResampleLaunch>(problem, target);
}

}  // namespace convops::cpu
