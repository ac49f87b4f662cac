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
constexpr size_t kUsualVariants = 3;  // the top, middle and bottom bands
constexpr int64_t kMaxBands = 1024;   // of one sample

// The shares of a core's cache that the bands may fill, and that weights can keep beside them.
constexpr double kBandShare = 0.55;
constexpr double kWeightShare = 0.25;

// Costs, in the time of one multiply-add of a dense layer.
constexpr double kWorkPerByteMoved = 1.5;  // to or from the next level of cache
constexpr double kWorkPerCall = 50e3;

// A stack must be expected to save this share of its steps' time.
constexpr double kLeastSaving = 0.03;

double real(int64_t value) { return static_cast<double>(value); }

// For each step of a stack.
using StackRows = std::array<Range, kMaxStackSteps>;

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
          uses_(schedule.buffers.size()),
          is_read_whole_(schedule.steps.size()) {
        for (size_t i = 0; i < schedule.steps.size(); ++i) {
            for (const TensorView& operand : schedule.steps[i].operands) {
                if (operand.buffer >= 0) uses_[operand.buffer].last = i;
            }
            Use& written = uses_[schedule.steps[i].operands[0].buffer];
            ++written.writers;
            written.writer = i;
        }
        steps_.reserve(schedule.steps.size());
        facts_.reserve(schedule.steps.size());
        for (size_t i = 0; i < schedule.steps.size(); ++i) {
            steps_.push_back(BandableStep::of(schedule.steps[i]));
            facts_.push_back(steps_[i] ? facts_of(i) : Facts{});
            list_reads(schedule.steps[i]);
        }
    }

    // The stacks with the greatest total saving, by dynamic programming.
    void run() {
        std::vector<Option> last_stack(steps_.size() + 1);  // of the best choice for each prefix
        std::vector<double> total(steps_.size() + 1);
        for (size_t end = 1; end <= steps_.size(); ++end) {
            total[end] = total[end - 1];
            if (!follows_traffic(end - 1)) continue;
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
        size_t writer = SIZE_MAX;
        int writers = 0;
    };

    // An operand that some step writes.
    struct Read {
        size_t operand;
        size_t writer;
    };

    // Of a step's result.
    struct Facts {
        int64_t row_bytes = 0;
        double row_work = 0;
        double work = 0;
        double traffic = 0;  // in bytes, unless it stays in a band
    };

    void list_reads(const ScheduledStep& step) {
        for (size_t k = 1; k < step.operands.size(); ++k) {
            const int32_t buffer = step.operands[k].buffer;
            if (buffer >= 0 && uses_[buffer].writers > 0) {
                reads_.push_back({k, uses_[buffer].writer});
            }
        }
        read_starts_.push_back(reads_.size());
    }

    std::span<const Read> reads_of(size_t step) const {
        return {reads_.data() + read_starts_[step], reads_.data() + read_starts_[step + 1]};
    }

    // A stack that ends at this step saves nothing, unless a tensor inside it would spill.
    bool follows_traffic(size_t step) const {
        const size_t count = std::min(step, kMaxStackSteps - 1);
        return std::ranges::any_of(std::span(facts_).subspan(step - count, count),
                                   [](const Facts& facts) { return facts.traffic > 0; });
    }

    Facts facts_of(size_t step) const {
        const TensorView& made = steps_[step]->result();
        const int64_t row_elements = made.size() / made.dims[kSampleAxis] / made.dims[kRowAxis];
        const int64_t bytes = made.byte_span().size();
        return {.row_bytes = row_elements * size_of(made.dtype),
                .row_work = real(row_elements) * steps_[step]->work_per_element(),
                .work = real(made.size()) * steps_[step]->work_per_element(),
                .traffic = 2 * real(bytes) * spilled_share(bytes)};
    }

    // Whether step `first` can go before the others, which can be stacked: its result must fill a
    // buffer that they alone read, whole and by the same rows.
    bool can_stack(size_t first, size_t count) {
        if (!steps_[first] || !steps_[first + count - 1]) return false;
        const TensorView& made = steps_[first]->result();
        const Buffer& buffer = schedule_.buffers[made.buffer];
        const Use& use = uses_[made.buffer];
        const int64_t samples = steps_[first + 1]->result().dims[kSampleAxis];
        if (buffer.kind != Buffer::Kind::kArena || use.writers > 1 || use.last == first ||
            use.last >= first + count) {
            return false;
        }

        if (!is_read_whole_[first]) is_read_whole_[first] = is_read_whole(first, samples);
        return *is_read_whole_[first];
    }

    bool is_read_whole(size_t first, int64_t samples) const {
        const TensorView& made = steps_[first]->result();
        const Buffer& buffer = schedule_.buffers[made.buffer];
        const int64_t rows = made.dims[kRowAxis];
        const int64_t elements = buffer.bytes / size_of(made.dtype);
        const auto is_whole = [&](const TensorView& view) {
            return view.rank() > kRowAxis && view.offset == 0 && view.size() == elements &&
                   view.byte_span() == Range{0, buffer.bytes} &&
                   view.dims[kSampleAxis] == samples && view.dims[kRowAxis] == rows &&
                   (samples == 1 || view.strides[kSampleAxis] == elements / samples) &&
                   view.strides[kRowAxis] == elements / samples / rows;
        };
        for (size_t i = first; i <= uses_[made.buffer].last; ++i) {
            for (const TensorView& operand : steps_[i]->operands()) {
                if (operand.buffer == made.buffer && !is_whole(operand)) return false;
            }
        }
        return true;
    }

    // The rows that each step must compute for these rows of the last.
    StackRows trace_back(size_t first, size_t count, Range last_rows) const {
        StackRows rows;
        std::fill_n(rows.begin(), count, Range{INT64_MAX, 0});
        rows[count - 1] = last_rows;
        for (size_t i = count - 1; i > 0; --i) {
            for (const Read& read : reads_of(first + i)) {
                if (read.writer < first || read.writer >= first + count - 1) continue;
                const Range needed = steps_[first + i]->rows_of(read.operand, rows[i]);
                Range& made = rows[read.writer - first];
                made = {std::min(made.begin, needed.begin), std::max(made.end, needed.end)};
            }
        }
        return rows;
    }

    // The position in the stack of the step that writes the view, if that is inside the stack.
    std::optional<size_t> writer_of(const TensorView& view, size_t first, size_t count) const {
        const size_t writer = view.buffer < 0 ? SIZE_MAX : uses_[view.buffer].writer;
        if (writer < first || writer >= first + count - 1) return std::nullopt;
        return writer - first;
    }

    // The share of a tensor that goes through the next level of cache when it is written whole.
    double spilled_share(int64_t bytes) const {
        const double per_thread = real(bytes) / real(threads_);
        return std::clamp(2 * per_thread / cache_bytes_ - 0.5, 0.0, 1.0);
    }

    Option appraise(size_t first, size_t count) const {
        const std::span steps = std::span(steps_).subspan(first, count);
        double plain_work = 0;
        double traffic = 0;
        double weight_bytes = 0;
        for (size_t i = 0; i < count; ++i) {
            plain_work += facts_[first + i].work;
            weight_bytes += real(steps[i]->weight_bytes());
            if (i + 1 < count) traffic += facts_[first + i].traffic;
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
            const StackRows needed = trace_back(first, count, {middle, middle + rows});
            double band_bytes = 0;
            double band_work = real(count) * kWorkPerCall + cold_weight_bytes * kWorkPerByteMoved;
            for (size_t i = 0; i < count; ++i) {
                band_bytes += real(needed[i].size() * facts_[first + i].row_bytes);
                band_work += real(needed[i].size()) * facts_[first + i].row_work;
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

    // Step i of a stack, given the rows of each band.
    Stack::Part cut_into_bands(const Option& stack, size_t i,
                               std::span<const StackRows> bands) const {
        const BandableStep& step = *steps_[stack.first + i];
        const Range middle = bands[(bands.size() - 1) / 2][i];
        Stack::Part part;
        part.variants.reserve(kUsualVariants);
        part.variants.push_back(step.cut(middle));
        std::vector<BandableStep::CutSizes> known = {step.sizes_of_cut(middle)};
        part.band_variants.reserve(bands.size());
        for (const StackRows& rows : bands) {
            const BandableStep::CutSizes sizes = step.sizes_of_cut(rows[i]);
            part.band_variants.push_back(std::ranges::find(known, sizes) - known.begin());
            if (part.band_variants.back() < known.size()) continue;
            known.push_back(sizes);
            part.variants.push_back(step.cut(rows[i]));
        }
        const size_t operands = step.operands().size();
        part.band_offsets.resize(bands.size() * operands);
        for (size_t k = 0; k < operands; ++k) {
            if (!step.has_rows(k)) continue;
            const TensorView& view = step.operands()[k];
            const std::optional<size_t> writer = writer_of(view, stack.first, stack.count);
            const int64_t pitch = view.strides[kRowAxis] * size_of(view.dtype);
            for (size_t band = 0; band < bands.size(); ++band) {
                // A worker's buffer starts at the first row that the band needs.
                const int64_t top = writer ? bands[band][*writer].begin : 0;
                part.band_offsets[band * operands + k] =
                    (step.rows_of(k, bands[band][i]).begin - top) * pitch;
            }
        }
        return part;
    }

    Stack build(const Option& chosen) {
        const auto [first, count, band_rows, saving] = chosen;
        const Shape& dims = steps_[first + count - 1]->result().dims;
        Stack stack{first, dims[kSampleAxis], ceil_div(dims[kRowAxis], band_rows)};
        std::vector<StackRows> bands;
        bands.reserve(stack.bands);
        for (int64_t top = 0; top < dims[kRowAxis]; top += band_rows) {
            bands.push_back(
                trace_back(first, count, {top, std::min(top + band_rows, dims[kRowAxis])}));
        }
        for (size_t i = 0; i < count; ++i) stack.parts.push_back(cut_into_bands(chosen, i, bands));
        for (size_t i = 0; i + 1 < count; ++i) {
            int64_t most_rows = 0;
            for (const StackRows& rows : bands) most_rows = std::max(most_rows, rows[i].size());
            schedule_.buffers[steps_[first + i]->result().buffer] = {.kind = Buffer::Kind::kBand,
                                                                     .offset = stack.band_bytes};
            stack.band_bytes +=
                round_up(most_rows * facts_[first + i].row_bytes, kWorkspaceAlignment);
        }
        return stack;
    }

    Schedule& schedule_;
    int64_t threads_;
    double cache_bytes_;
    std::vector<std::optional<BandableStep>> steps_;
    std::vector<Facts> facts_;
    std::vector<Use> uses_;
    std::vector<std::optional<bool>> is_read_whole_;  // of each step's result, once it is asked
    std::vector<Read> reads_;
    std::vector<size_t> read_starts_ = {0};  // of each step in reads_, and then their end
};

}  // namespace

void form_stacks(Schedule& schedule, int64_t threads, int64_t cache_bytes) {
    StackFinder(schedule, threads, cache_bytes).run();
}

}  // namespace convops::core
