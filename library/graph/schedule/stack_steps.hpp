// The steps of a schedule as candidates for stacks: which can be cut into bands, and how rows flow
// between them.
#pragma once

#include "graph/schedule/band.hpp"

namespace convops::graph {

inline constexpr size_t kMaxStackSteps = 8;

// For each step of a stack.
using StackRows = std::array<Range, kMaxStackSteps>;

// Consecutive steps.
struct StepRun {
    size_t first;
    size_t end;

    size_t count() const { return end - first; }
};

class StackSteps {
public:
    StackSteps(const Schedule& schedule, const Options& options);

    size_t count() const { return steps_.size(); }

    // Null for one that cannot be cut.
    const BandableStep* at(size_t step) const { return steps_[step] ? &*steps_[step] : nullptr; }

    // Whether the first can go before the others, which can be stacked. Its result must fill a
    // buffer that they read whole and by the same rows. If later steps read it too, each of its
    // rows must be computed exactly once.
    bool can_stack(StepRun run) const;

    // Whether the step's result lives in a worker's bands alone.
    bool stays_in_band(size_t step, StepRun run) const {
        return step + 1 < run.end && flows_[step].last_reader < run.end;
    }

    // The step whose band this one overwrites with its own, if there is one.
    std::optional<size_t> overwritten_band(size_t step, StepRun run) const;

    // The step of the run that writes an operand of `step`, if there is one.
    std::optional<size_t> writer_of(size_t step, size_t operand, StepRun run) const;

    // The rows that each step must compute for these rows of the last.
    StackRows trace_back(StepRun run, Range last_rows) const;

private:
    static constexpr size_t kNone = SIZE_MAX;

    // Of a step's result. All are kNone unless it alone writes a buffer of the arena.
    struct Flow {
        size_t first_reader = kNone;
        size_t last_reader = kNone;
        size_t first_misfit = kNone;  // the first step that does not take it whole and by its rows
        int64_t reads = 0;
    };

    void follow_operands(size_t step);
    bool is_whole(size_t writer, size_t step, size_t operand) const;

    const Schedule& schedule_;
    std::vector<std::optional<BandableStep>> steps_;
    std::vector<size_t> writers_;  // of each buffer of the arena that has just one; else kNone
    std::vector<Flow> flows_;
};

}  // namespace convops::graph
