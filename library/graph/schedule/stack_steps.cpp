#include "graph/schedule/stack_steps.hpp"

namespace convops::graph {

StackSteps::StackSteps(const Schedule& schedule, const Options& options)
    : schedule_(schedule), writers_(schedule.buffers.size(), kNone), flows_(schedule.steps.size()) {
    std::vector<bool> is_written(schedule.buffers.size());
    steps_.reserve(schedule.steps.size());
    for (size_t i = 0; i < schedule.steps.size(); ++i) {
        steps_.push_back(BandableStep::of(schedule.steps[i], i > 0 ? at(i - 1) : nullptr));
        if (options.allows_winograd() && at(i) && at(i)->has_long_kernel()) steps_.back().reset();
        const int32_t buffer = schedule.steps[i].operands[0].buffer;
        const bool is_in_arena = schedule.buffers[buffer].kind == Buffer::Kind::kArena;
        writers_[buffer] = is_in_arena && !is_written[buffer] ? i : kNone;
        is_written[buffer] = true;
    }
    for (size_t i = 0; i < schedule.steps.size(); ++i) follow_operands(i);
}

void StackSteps::follow_operands(size_t step) {
    const std::vector<TensorView>& operands = schedule_.steps[step].operands;
    for (size_t k = 0; k < operands.size(); ++k) {
        const size_t writer = operands[k].buffer < 0 ? kNone : writers_[operands[k].buffer];
        if (writer == kNone) continue;
        Flow& flow = flows_[writer];
        if (flow.first_misfit == kNone && !is_whole(writer, step, k)) flow.first_misfit = step;
        if (step == writer) continue;
        flow.first_reader = std::min(flow.first_reader, step);
        flow.last_reader = step;
        ++flow.reads;
    }
}

bool StackSteps::is_whole(size_t writer, size_t step, size_t operand) const {
    if (step >= writer + kMaxStackSteps || !at(writer) || !at(step) ||
        !at(step)->has_rows(operand)) {
        return false;
    }
    const TensorView& view = at(step)->operands()[operand];
    const int64_t bytes = schedule_.buffers[view.buffer].bytes;
    const int64_t elements = bytes / size_of(view.dtype);
    const int64_t samples = at(writer)->samples();
    const int64_t rows = at(writer)->height();
    return view.offset == 0 && view.dims[kSampleAxis] == samples && view.dims[kRowAxis] == rows &&
           view.size() == elements && view.byte_span() == Range{0, bytes} &&
           (samples == 1 || view.strides[kSampleAxis] == elements / samples) &&
           view.strides[kRowAxis] == elements / samples / rows;
}

bool StackSteps::can_stack(StepRun run) const {
    const Flow& flow = flows_[run.first];
    if (flow.first_reader >= run.end || flow.first_misfit < run.end) return false;
    if (stays_in_band(run.first, run)) return true;
    for (size_t i = run.first + 1; i < run.end; ++i) {
        if (!at(i)->keeps_rows() || at(i)->height() != at(run.first)->height()) return false;
    }
    return true;
}

std::optional<size_t> StackSteps::writer_of(size_t step, size_t operand, StepRun run) const {
    const int32_t buffer = schedule_.steps[step].operands[operand].buffer;
    const size_t writer = buffer < 0 ? kNone : writers_[buffer];
    if (writer < run.first || writer >= run.end) return std::nullopt;
    return writer;
}

std::optional<size_t> StackSteps::overwritten_band(size_t step, StepRun run) const {
    const ScheduledStep& whole = schedule_.steps[step];
    if (whole.overwritable == 0 || !stays_in_band(step, run)) return std::nullopt;
    const std::optional<size_t> writer = writer_of(step, whole.overwritable, run);
    if (!writer || flows_[*writer].reads > 1) return std::nullopt;
    TensorView result = whole.operands[0];
    result.buffer = whole.operands[whole.overwritable].buffer;
    return result == whole.operands[whole.overwritable] ? writer : std::nullopt;
}

StackRows StackSteps::trace_back(StepRun run, Range last_rows) const {
    StackRows rows;
    std::fill_n(rows.begin(), run.count(), Range{INT64_MAX, 0});
    rows[run.count() - 1] = last_rows;
    for (size_t step = run.end - 1; step > run.first; --step) {
        for (size_t k = 1; k < schedule_.steps[step].operands.size(); ++k) {
            const std::optional<size_t> writer = writer_of(step, k, run);
            if (!writer || *writer == step) continue;
            const Range needed = at(step)->rows_of(k, rows[step - run.first]);
            Range& made = rows[*writer - run.first];
            made = {std::min(made.begin, needed.begin), std::max(made.end, needed.end)};
        }
    }
    return rows;
}

}  // namespace convops::graph
