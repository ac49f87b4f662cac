// Upsampling, with channels in the lanes. A strip is some columns and channels of every line of the
// result; its taps are worked out once.
#include "cpu/graph/launches.hpp"

namespace convops::cpu {
namespace {

constexpr int kChannelAxis = 1;
constexpr int kHeightAxis = 2;
constexpr int kWidthAxis = 3;

constexpr int64_t kMaxStripChannels = 256;
constexpr int64_t kMaxStripPixels = kBlockFloats / kMaxLanes;

class UpsampleLaunch final : public NodeLaunch {
public:
    UpsampleLaunch(const Isa& isa, const UpsampleProblem& problem, int64_t threads)
        : isa_(isa),
          problem_(problem),
          strip_channels_(std::min(problem.channels, kMaxStripChannels)),
          pitch_(round_up(strip_channels_, kMaxLanes)) {
        // The source pixels of n results span at most (n - 1) * step + 3, and must fit a block.
        const int64_t room = kBlockFloats / pitch_;
        const double step = std::max(problem.width.numerator / problem.width.denominator, 1.0);
        strip_pixels_ = 1 + static_cast<int64_t>(static_cast<double>(room - 3) / step);
        lines_ = problem.batch * problem.height.out;
        strips_ = ceil_div(problem.width.out, strip_pixels_) *
                  ceil_div(problem.channels, strip_channels_);
        workers_ = workers_for(lines_ * problem.width.out * problem.channels, threads);
    }

    int64_t workspace_bytes() const override {
        return workers_ * kStagingFloats * size_of(DType::kF32);
    }

    void run(const NodeBuffers& buffers, std::byte* workspace, const Queue& queue) const override {
        parallel_for(queue.pool, workers_, [&](int64_t worker) {
            const bool shares_lines = lines_ >= workers_;
            const Range lines =
                shares_lines ? even_share(lines_, workers_, worker) : Range{0, lines_};
            const Range strips =
                shares_lines ? Range{0, strips_} : even_share(strips_, workers_, worker);
            for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
                run_strip(buffers, strip, lines,
                          reinterpret_cast<float*>(workspace) + worker * kStagingFloats);
            }
        });
    }

private:
    static constexpr int64_t kStagingFloats = 3 * kBlockFloats;  // the result, and two source lines

    void run_strip(const NodeBuffers& buffers, int64_t strip, Range lines, float* staging) const {
        const int64_t channel_strips = ceil_div(problem_.channels, strip_channels_);
        const int64_t channel = strip % channel_strips * strip_channels_;
        const int64_t channels = std::min(strip_channels_, problem_.channels - channel);
        const int64_t pixel = strip / channel_strips * strip_pixels_;
        const int64_t pixels = std::min(strip_pixels_, problem_.width.out - pixel);

        std::array<SourceTaps, kMaxStripPixels> taps;
        const int64_t first = problem_.width.taps(pixel).first;
        for (int64_t p = 0; p < pixels; ++p) {
            const SourceTaps at = problem_.width.taps(pixel + p);
            taps[p] = {at.first - first, at.second - first, at.weight};
        }
        const int64_t source_pixels = taps[pixels - 1].second + 1;

        for (int64_t line = lines.begin; line < lines.end; ++line) {
            const int64_t sample = line / problem_.height.out;
            const int64_t y = line % problem_.height.out;
            const auto matrix = [&](void* data, const NodeOperand& operand, int64_t row,
                                    int64_t column) {
                const Dims& strides = operand.strides;
                const int64_t offset = sample * strides[0] + channel * strides[kChannelAxis] +
                                       row * strides[kHeightAxis] + column * strides[kWidthAxis];
                return matrix_at(data, operand, offset, kWidthAxis, kChannelAxis);
            };
            const auto source = [&](int64_t row, float* block) {
                return read_rows(isa_, matrix(buffers[1], problem_.x, row, first),
                                 {block, pitch_, source_pixels, channels});
            };
            const SourceTaps rows = problem_.height.taps(y);
            const Rows above = source(rows.first, staging + kBlockFloats);
            const Rows below =
                rows.weight == 0 ? above : source(rows.second, staging + 2 * kBlockFloats);
            write_block(isa_, matrix(buffers[0], problem_.result, y, pixel),
                        {staging, pitch_, pixels, channels}, [&](const Block& result) {
                            isa_.graph->upsample({above, below, rows.weight, taps.data(), result});
                        });
        }
    }

    const Isa& isa_;
    UpsampleProblem problem_;
    int64_t strip_channels_;
    int64_t pitch_;
    int64_t strip_pixels_ = 0;
    int64_t lines_ = 0;
    int64_t strips_ = 0;
    int64_t workers_ = 0;
};

}  // namespace

std::unique_ptr<NodeLaunch> prepare_node(const Isa& isa, const UpsampleProblem& problem,
                                         int64_t threads) {
    return std::make_unique<UpsampleLaunch>(isa, problem, threads);
}

}  // namespace convops::cpu
