// Chooses which steps run depth-first. A tensor that lives only inside a stack never leaves a
// core's cache. The price is that neighbouring bands both compute the rows that their windows
// share.
//
// For example, MobileNetV2 expands 16 channels of 112x112 to 96, which is 4.8 MB, and filters them
// with stride 2. A band of 4 rows of the result needs 9 expanded rows, or 0.4 MB, and one of the 9
// is computed twice.
#include "core/catalog/instance.hpp"
#include "core/graph/band.hpp"

namespace convops::core {
namespace {

constexpr size_t kMaxStackSteps = 8;
constexpr int64_t kMaxBands = 1024;  // of one sample

// The shares of a core's cache that the bands may fill, and that weights can keep beside them.
constexpr double kBandShare = 0.55;
constexpr double kWeightShare = 0.25;

// Costs, in the time of one multiply-add of a dense layer.
constexpr double kWorkPerByteMoved = 1.5;  // to or from the next level of cache
constexpr double kWorkPerCall = 50e3;

// A stack must be expected to save this share of its steps' time.
constexpr double kLeastSaving = 0.03;

double real(int64_t value) { return static_cast<double>(value); }

struct Option {
    size_t first = 0;
    size_t count = 1;
    int64_t band_rows = 0;  // of the last step's result
    double saving = 0;
};

class StackFinder {
public:
    StackFinder(Schedule& schedule, int64_t threads, int64_t cache_bytes)
        : schedule_(schedule),
          threads_(threads),
          cache_bytes_(real(cache_bytes)),
          uses_(schedule.buffers.size()) {
        for (size_t i = 0; i < schedule.steps.size(); ++i) {
            steps_.push_back(BandableStep::of(schedule.steps[i]));
            for (const TensorView& operand : schedule.steps[i].operands) {
                if (operand.buffer >= 0) uses_[operand.buffer].last = i;
            }
            ++uses_[schedule.steps[i].operands[0].buffer].writers;
        }
    }

    // The stacks with the greatest total saving, by dynamic programming.
    void run() {
        std::vector<Option> last_stack(steps_.size() + 1);  // of the best choice for each prefix
        std::vector<double> total(steps_.size() + 1);
        for (size_t end = 1; end <= steps_.size(); ++end) {
            total[end] = total[end - 1];
            for (size_t count = 2; count <= std::min(end, kMaxStackSteps); ++count) {
                if (!can_stack(end - count, count)) break;
                const Option option = appraise(end - count, count);
                if (option.saving <= 0 || total[end - count] + option.saving <= total[end]) {
                    continue;
                }
                total[end] = total[end - count] + option.saving;
                last_stack[end] = option;
            }
        }
        for (size_t end = steps_.size(); end > 0; end -= last_stack[end].count) {
            if (last_stack[end].count > 1) schedule_.stacks.push_back(build(last_stack[end]));
        }
        std::ranges::reverse(schedule_.stacks);
    }

private:
    struct Use {
        size_t last = 0;
        int writers = 0;
    };

    // Whether step `first` can go before the others, which can be stacked: its result must fill a
    // buffer that they alone read, whole and by the same rows.
    bool can_stack(size_t first, size_t count) const {
        if (!steps_[first] || !steps_[first + count - 1]) return false;
        const TensorView& made = steps_[first]->result();
        const Buffer& buffer = schedule_.buffers[made.buffer];
        const Use& use = uses_[made.buffer];
        const int64_t rows = made.dims[kRowAxis];
        const int64_t samples = steps_[first + 1]->result().dims[kSampleAxis];
        if (buffer.kind != Buffer::Kind::kArena || use.writers > 1 || use.last == first ||
            use.last >= first + count) {
            return false;
        }

        const int64_t elements = buffer.bytes / size_of(made.dtype);
        const auto is_whole = [&](const TensorView& view) {
            return view.rank() > kRowAxis && view.offset == 0 && view.size() == elements &&
                   view.byte_span() == Range{0, buffer.bytes} &&
                   view.dims[kSampleAxis] == samples && view.dims[kRowAxis] == rows &&
                   (samples == 1 || view.strides[kSampleAxis] == elements / samples) &&
                   view.strides[kRowAxis] == elements / samples / rows;
        };
        for (size_t i = first; i <= use.last; ++i) {
            for (const TensorView& operand : steps_[i]->operands()) {
                if (operand.buffer == made.buffer && !is_whole(operand)) return false;
            }
        }
        return true;
    }

    // The rows that each step must compute for these rows of the last.
    std::vector<Range> trace_back(size_t first, size_t count, Range last_rows) const {
        std::vector<Range> rows(count, {INT64_MAX, 0});
        rows.back() = last_rows;
        for (size_t i = count - 1; i > 0; --i) {
            const BandableStep& step = *steps_[first + i];
            for (size_t k = 1; k < step.operands().size(); ++k) {
                const std::optional<size_t> writer = writer_of(step.operands()[k], first, count);
                if (!writer) continue;
                const Range needed = step.rows_of(k, rows[i]);
                rows[*writer] = {std::min(rows[*writer].begin, needed.begin),
                                 std::max(rows[*writer].end, needed.end)};
            }
        }
        return rows;
    }

    // The position in the stack of the step that writes the view, if that is inside the stack.
    std::optional<size_t> writer_of(const TensorView& view, size_t first, size_t count) const {
        for (size_t i = 0; i + 1 < count; ++i) {
            if (steps_[first + i]->result().buffer == view.buffer) return i;
        }
        return std::nullopt;
    }

    static int64_t row_elements(const TensorView& view) {
        return view.size() / view.dims[kSampleAxis] / view.dims[kRowAxis];
    }

    static int64_t row_bytes(const TensorView& view) {
        return row_elements(view) * size_of(view.dtype);
    }

    // The share of a tensor that goes through the next level of cache when it is written whole.
    double spilled_share(const TensorView& view) const {
        const double per_thread = real(view.byte_span().size()) / real(threads_);
        return std::clamp(2 * per_thread / cache_bytes_ - 0.5, 0.0, 1.0);
    }

    Option appraise(size_t first, size_t count) const {
        const std::span steps = std::span(steps_).subspan(first, count);
        double plain_work = 0;
        double traffic = 0;
        double weight_bytes = 0;
        for (const auto& step : steps) {
            const TensorView& made = step->result();
            plain_work += real(made.size()) * step->work_per_element();
            weight_bytes += real(step->weight_bytes());
            if (&step != &steps.back()) {
                traffic += 2 * real(made.byte_span().size()) * spilled_share(made);
            }
        }
        if (traffic == 0) return {};
        plain_work += traffic * kWorkPerByteMoved;
        const double cold_weight_bytes =
            weight_bytes > kWeightShare * cache_bytes_ ? weight_bytes : 0;

        const int64_t samples = steps.back()->result().dims[kSampleAxis];
        const int64_t height = steps.back()->result().dims[kRowAxis];
        Option best;
        // Ever thinner bands, until several that fit have been tried.
        int tries_left = 4;
        for (int64_t rows = height; rows >= ceil_div(height, kMaxBands) && tries_left > 0;) {
            const int64_t middle = (height - rows) / 2;
            const std::vector<Range> needed = trace_back(first, count, {middle, middle + rows});
            double band_bytes = 0;
            double band_work = real(count) * kWorkPerCall + cold_weight_bytes * kWorkPerByteMoved;
            for (size_t i = 0; i < count; ++i) {
                const TensorView& made = steps[i]->result();
                band_bytes += real(needed[i].size() * row_bytes(made));
                band_work +=
                    real(needed[i].size() * row_elements(made)) * steps[i]->work_per_element();
            }
            const int64_t bands = ceil_div(height, rows);
            const double excess = band_bytes / (kBandShare * cache_bytes_);
            if (excess <= 1) {
                --tries_left;
                const double work = real(round_up(samples * bands, threads_)) * band_work;
                const double saving = (1 - kLeastSaving) * plain_work - work;
                if (saving > best.saving) best = {first, count, rows, saving};
            }
            const auto more_bands = std::max(bands + 1, static_cast<int64_t>(real(bands) * excess));
            rows = std::min(rows - 1, ceil_div(height, more_bands));
        }
        return best;
    }

    Stack build(const Option& chosen) {
        const auto [first, count, band_rows, saving] = chosen;
        const TensorView& last = steps_[first + count - 1]->result();
        Stack stack{first, count, last.dims[kSampleAxis]};
        std::vector<int64_t> most_rows(count);
        for (int64_t top = 0; top < last.dims[kRowAxis]; top += band_rows) {
            const std::vector<Range> rows =
                trace_back(first, count, {top, std::min(top + band_rows, last.dims[kRowAxis])});
            std::vector<Stack::Part>& parts = stack.bands.emplace_back();
            for (size_t i = 0; i < count; ++i) {
                most_rows[i] = std::max(most_rows[i], rows[i].size());
                // A worker's buffer starts at the first row that the band needs.
                for (TensorView& view :
                     parts.emplace_back(steps_[first + i]->cut(rows[i])).step.operands) {
                    const std::optional<size_t> writer = writer_of(view, first, count);
                    if (writer) view.offset -= rows[*writer].begin * view.strides[kRowAxis];
                }
            }
        }
        for (size_t i = 0; i + 1 < count; ++i) {
            const TensorView& made = steps_[first + i]->result();
            schedule_.buffers[made.buffer] = {.kind = Buffer::Kind::kBand,
                                              .offset = stack.band_bytes};
            stack.band_bytes += round_up(most_rows[i] * row_bytes(made), kWorkspaceAlignment);
        }
        return stack;
    }

    Schedule& schedule_;
    int64_t threads_;
    double cache_bytes_;
    std::vector<std::optional<BandableStep>> steps_;
    std::vector<Use> uses_;
};

}  // namespace

void form_stacks(Schedule& schedule, int64_t threads, int64_t cache_bytes) {
    StackFinder(schedule, threads, cache_bytes).run();
}

}  // namespace convops::core
