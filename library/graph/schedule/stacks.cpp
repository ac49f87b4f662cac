// Chooses which steps run depth-first. A tensor that lives only inside a stack never leaves a
// core's cache. The price is that neighbouring bands both compute the rows that their windows
// share.
//
// For example, MobileNetV2 expands 16 channels of 112x112 to 96, which is 4.8 MB, and filters them
// with stride 2. A band of 4 rows of the result needs 9 expanded rows, or 0.4 MB, and one of the 9
// is computed twice.
#include <numeric>

#include "core/catalog/instance.hpp"
#include "graph/schedule/stack_steps.hpp"

namespace convops::graph {
namespace {

constexpr size_t kUsualVariants = 3;  // the top, middle and bottom bands
constexpr int64_t kMaxBands = 1024;   // of one sample

// The shares of a core's cache that the bands may fill, and that weights can keep beside them.
constexpr double kBandShare = 0.55;
constexpr double kWeightShare = 0.25;

// With many threads, bands that overflow their share of L3 still beat whole tensors in memory.
constexpr double kLeastL3PerL2 = 4;

// Of a tensor, for each thread. A larger one is worth not holding whole, even at some cost in time.
constexpr double kModestBytes = 64 << 20;

// Costs, in the time of one multiply-add of a dense layer.
constexpr double kWorkPerByteMoved = 1.5;  // to or from the next level of cache
constexpr double kWorkPerByteHeld = 6;     // beyond kModestBytes: about that of its page faults
constexpr double kWorkPerCall = 50e3;

// A stack must be expected to save this share of its steps' time.
constexpr double kLeastSaving = 0.03;

double real(int64_t value) { return static_cast<double>(value); }

int64_t bytes_of_row(const BandableStep& step) {
    return step.result().size() / step.samples() / step.height() * size_of(step.result().dtype);
}

struct StackOption {
    StepRun run{};
    int64_t band_rows = 0;  // of the last step's result; 0 for a step that stays whole
    double saving = 0;
};

// A level of memory that bands can stay in.
struct MemoryLevel {
    double bytes;  // for one thread
    double work_per_byte_beyond;
    std::vector<double> traffic{};  // of each step: the work of moving its result beyond it once
};

class StackFinder {
public:
    StackFinder(const StackSteps& steps, int64_t threads, const CpuHardware& cpu)
        : steps_(steps), threads_(threads), cpu_(cpu), l2_bytes_(real(cpu.l2_bytes)) {
        const double l3_share = real(cpu.l3_bytes * cpu.l3_count_for(threads)) / real(threads);
        const double l3_bytes = std::max(l3_share, kLeastL3PerL2 * l2_bytes_);
        levels_ = {{{l2_bytes_, kWorkPerByteMoved},
                    {l3_bytes, kWorkPerByteMoved},
                    {kModestBytes, kWorkPerByteHeld}}};
        std::vector<double> traffic(steps.count());
        for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
            for (size_t i = 0; i < steps.count(); ++i) {
                if (steps.at(i)) traffic[i] += spilled_work(*steps.at(i), *level);
            }
            level->traffic = traffic;
        }
    }

    // The stacks with the greatest total saving, by dynamic programming. The last comes first.
    std::vector<StackOption> choose() const {
        std::vector<StackOption> last(steps_.count() + 1);  // of the best choice for each prefix
        std::vector<double> total(steps_.count() + 1);
        for (size_t end = 1; end <= steps_.count(); ++end) {
            total[end] = total[end - 1];
            last[end] = alone(end - 1);
            for (size_t count = 2; count <= std::min(end, kMaxStackSteps); ++count) {
                if (!steps_.can_stack({end - count, end})) break;
                StackOption option;
                for (const MemoryLevel& level : levels_) {
                    if (option.saving <= 0) option = appraise({end - count, end}, level);
                }
                if (option.saving <= 0 || total[end - count] + option.saving <= total[end]) {
                    continue;
                }
                total[end] = total[end - count] + option.saving;
                last[end] = option;
            }
        }
        std::vector<StackOption> chosen;
        for (size_t end = steps_.count(); end > 0; end = last[end].run.first) {
            if (last[end].band_rows > 0) chosen.push_back(last[end]);
        }
        return chosen;
    }

private:
    double spilled_work(const BandableStep& step, const MemoryLevel& level) const {
        const double bytes = real(step.result().size() * size_of(step.result().dtype));
        const double spilled_share =
            std::clamp(2 * bytes / real(threads_) / level.bytes - 0.5, 0.0, 1.0);
        return bytes * spilled_share * level.work_per_byte_beyond;
    }

    // The tasks that could be done in the time that these take, if no thread were ever idle.
    double padded_tasks(int64_t tasks) const {
        return real(tasks) * cpu_.busiest_share(threads_, tasks, 1 / real(tasks)) *
               cpu_.total_speed(threads_);
    }

    // One that needs a stack is cut just enough to give the threads equal shares.
    StackOption alone(size_t index) const {
        const BandableStep* step = steps_.at(index);
        if (!step || !step->needs_stack()) return {{index, index + 1}};
        const int64_t tasks = cpu_.tasks_per_round(threads_);
        const int64_t bands = tasks / std::gcd(tasks, step->samples());
        const double work = step->work_per_row() * real(step->height());
        const bool is_worth_cutting = work > real(bands) * kWorkPerCall;
        return {{index, index + 1}, ceil_div(step->height(), is_worth_cutting ? bands : 1)};
    }

    StackOption appraise(StepRun run, const MemoryLevel& level) const {
        double saved_traffic = 0;
        double plain_work = 0;
        double weight_bytes = 0;
        std::array<double, kMaxStackSteps> held_row_bytes{};
        for (size_t i = run.first; i < run.end; ++i) {
            const BandableStep& step = *steps_.at(i);
            plain_work += step.work_per_row() * real(step.samples() * step.height());
            weight_bytes += real(step.weight_bytes());
            if (i + 1 < run.end) {
                saved_traffic += level.traffic[i] * (steps_.stays_in_band(i, run) ? 2 : 1);
            }
        }
        if (saved_traffic == 0) return {};
        plain_work += saved_traffic;
        for (size_t i = run.first; i < run.end; ++i) {
            if (steps_.overwritten_band(i, run)) continue;
            held_row_bytes[i - run.first] = real(bytes_of_row(*steps_.at(i)));
        }
        const double cold_weight_bytes = weight_bytes > kWeightShare * l2_bytes_ ? weight_bytes : 0;

        const int64_t samples = steps_.at(run.end - 1)->samples();
        const int64_t height = steps_.at(run.end - 1)->height();
        StackOption best;
        // Ever thinner bands, until several that fit have been tried.
        int tries_left = 4;
        for (int64_t rows = height; rows >= ceil_div(height, kMaxBands) && tries_left > 0;) {
            const int64_t middle = (height - rows) / 2;
            const StackRows needed = steps_.trace_back(run, {middle, middle + rows});
            double band_bytes = 0;
            double band_work = static_cast<double>(run.count()) * kWorkPerCall +
                               cold_weight_bytes * kWorkPerByteMoved;
            for (size_t i = 0; i < run.count(); ++i) {
                band_bytes += real(needed[i].size()) * held_row_bytes[i];
                band_work += real(needed[i].size()) * steps_.at(run.first + i)->work_per_row();
            }
            const int64_t bands = ceil_div(height, rows);
            const double excess = band_bytes / (kBandShare * level.bytes);
            if (excess <= 1) {
                --tries_left;
                const double work = padded_tasks(samples * bands) * band_work;
                const double saving = (1 - kLeastSaving) * plain_work - work;
                if (saving > best.saving) best = {run, rows, saving};
            }
            const auto more_bands = std::max(bands + 1, static_cast<int64_t>(real(bands) * excess));
            rows = std::min(rows - 1, ceil_div(height, more_bands));
        }
        return best;
    }

    const StackSteps& steps_;
    int64_t threads_;
    const CpuHardware& cpu_;
    double l2_bytes_;
    // The further ones are for stacks whose weights are too large to read again for each thin band.
    std::array<MemoryLevel, 3> levels_;
};

// One step of a stack, given the rows of each band.
BandedStep<ScheduledStep> cut_into_bands(const StackSteps& steps, StepRun run, size_t index,
                                         std::span<const StackRows> bands) {
    const BandableStep& step = *steps.at(index);
    const size_t i = index - run.first;
    const Range middle = bands[(bands.size() - 1) / 2][i];
    BandedStep<ScheduledStep> part;
    part.variants.reserve(kUsualVariants);
    part.variants.push_back(step.cut(middle));
    std::vector<BandableStep::CutSizes> known = {step.sizes_of_cut(middle)};
    part.band_variants.reserve(bands.size());
    for (const StackRows& rows : bands) {
        part.band_rows.push_back(rows[i]);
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
        const std::optional<size_t> writer = steps.writer_of(index, k, run);
        const bool is_in_band = writer && steps.stays_in_band(*writer, run);
        const int64_t pitch = view.strides[kRowAxis] * size_of(view.dtype);
        for (size_t band = 0; band < bands.size(); ++band) {
            // A worker's buffer starts at the first row that the band needs.
            const int64_t top = is_in_band ? bands[band][*writer - run.first].begin : 0;
            part.band_offsets[band * operands + k] =
                (step.rows_of(k, bands[band][i]).begin - top) * pitch;
        }
    }
    return part;
}

// Moves the buffers that stay inside it from the arena to the bands.
Stack build_stack(const StackSteps& steps, const StackOption& option, std::span<Buffer> buffers) {
    const auto [run, band_rows, saving] = option;
    const int64_t height = steps.at(run.end - 1)->height();
    Stack stack{run.first, steps.at(run.end - 1)->samples(), ceil_div(height, band_rows)};
    std::vector<StackRows> bands;
    bands.reserve(stack.bands);
    for (int64_t top = 0; top < height; top += band_rows) {
        bands.push_back(steps.trace_back(run, {top, std::min(top + band_rows, height)}));
    }
    const auto buffer_of = [&](size_t step) -> Buffer& {
        return buffers[steps.at(step)->result().buffer];
    };
    for (size_t i = run.first; i < run.end; ++i) {
        stack.parts.push_back(cut_into_bands(steps, run, i, bands));
        if (!steps.stays_in_band(i, run)) continue;
        if (const std::optional<size_t> earlier = steps.overwritten_band(i, run)) {
            buffer_of(i) = buffer_of(*earlier);
            continue;
        }
        int64_t most_rows = 0;
        for (const StackRows& rows : bands) {
            most_rows = std::max(most_rows, rows[i - run.first].size());
        }
        buffer_of(i) = {.kind = Buffer::Kind::kBand, .offset = stack.band_bytes};
        stack.band_bytes += round_up(most_rows * bytes_of_row(*steps.at(i)), kWorkspaceAlignment);
    }
    return stack;
}

// A worker packs a sample's weights once, for all the bands of that sample that it takes.
void share_packing(Stack& stack, int64_t threads) {
    const int64_t bands = std::min(stack.bands, ceil_div(stack.samples * stack.bands, threads));
    for (BandedStep<ScheduledStep>& part : stack.parts) {
        for (ScheduledStep& variant : part.variants) {
            auto* layer = std::get_if<LayerStep>(&variant.kind);
            if (layer) layer->bands_per_packing = bands;
        }
    }
}

}  // namespace

void form_stacks(Schedule& schedule, const Options& options, const CpuHardware& cpu) {
    const StackSteps steps(schedule, options);
    for (const StackOption& option : StackFinder(steps, options.threads, cpu).choose()) {
        schedule.stacks.push_back(build_stack(steps, option, schedule.buffers));
        share_packing(schedule.stacks.back(), options.threads);
    }
    std::ranges::reverse(schedule.stacks);
}

}  // namespace convops::graph
