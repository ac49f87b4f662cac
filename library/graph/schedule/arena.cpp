// Lays the intermediates out in one arena: a buffer is live from the first step that touches it to
// the last, and takes the smallest gap that it fits.
#include <map>
#include <set>

#include "core/base/error.hpp"
#include "core/catalog/instance.hpp"
#include "graph/schedule/schedule.hpp"

namespace convops::graph {
namespace {

constexpr int64_t kMaxArenaBytes = int64_t{1} << 60;

class Arena {
public:
    int64_t bytes() const { return end_; }

    int64_t take(int64_t bytes) {
        const auto fit = by_size_.lower_bound({bytes, 0});
        if (fit != by_size_.end()) {
            const auto [size, offset] = *fit;
            close_gap(offset);
            if (size > bytes) open_gap(offset + bytes, size - bytes);
            return offset;
        }
        const int64_t offset = end_ - close_gap_before(end_);
        end_ = offset + bytes;
        require(end_ <= kMaxArenaBytes, "the tensors between the nodes need over 2^60 bytes");
        return offset;
    }

    void give_back(int64_t offset, int64_t bytes) {
        const int64_t before = close_gap_before(offset);
        const int64_t after = close_gap(offset + bytes);
        open_gap(offset - before, before + bytes + after);
    }

private:
    void open_gap(int64_t offset, int64_t size) {
        gaps_[offset] = size;
        by_size_.insert({size, offset});
    }

    // These two return the size of the gap that starts, or ends, there; 0 if there is none.
    int64_t close_gap(int64_t offset) {
        const auto gap = gaps_.extract(offset);
        if (!gap) return 0;
        by_size_.erase({gap.mapped(), offset});
        return gap.mapped();
    }

    int64_t close_gap_before(int64_t end) {
        const auto next = gaps_.lower_bound(end);
        if (next == gaps_.begin()) return 0;
        const auto [offset, size] = *std::prev(next);
        return offset + size == end ? close_gap(offset) : 0;
    }

    int64_t end_ = 0;
    std::map<int64_t, int64_t> gaps_;                // the size at each offset
    std::set<std::pair<int64_t, int64_t>> by_size_;  // (size, offset)
};

// Calls visit(buffer) for each operand of the steps.
template <class Visit>
void for_each_buffer(std::span<const ScheduledStep> steps, Visit visit) {
    for (const ScheduledStep& step : steps) {
        for (const TensorView& operand : step.operands) {
            if (operand.buffer >= 0) visit(operand.buffer);
        }
    }
}

// Whether the last step can write each element of its result over the same element of its
// overwritable input, if nothing reads that later.
bool can_run_in_place(const Schedule& schedule, std::span<const ScheduledStep> steps) {
    const ScheduledStep& step = steps.back();
    if (step.overwritable == 0) return false;
    TensorView result = step.operands[0];
    const TensorView& input = step.operands[step.overwritable];
    if (input.buffer < 0 || schedule.buffers[input.buffer].kind != Buffer::Kind::kArena ||
        schedule.buffers[input.buffer].bytes != schedule.buffers[result.buffer].bytes) {
        return false;
    }
    result.buffer = input.buffer;
    int64_t reads = 0;
    for_each_buffer(steps, [&](int32_t buffer) { reads += buffer == input.buffer ? 1 : 0; });
    return result == input && reads == 1;
}

// A stack counts as one step, since all its operands are in use until its last band is done.
std::vector<std::span<const ScheduledStep>> with_stacks_merged(const Schedule& schedule) {
    std::vector<std::span<const ScheduledStep>> merged;
    auto stack = schedule.stacks.begin();
    for (size_t i = 0; i < schedule.steps.size(); i += merged.back().size()) {
        size_t count = 1;
        if (stack != schedule.stacks.end() && stack->first == i) {
            count = stack->parts.size();
            ++stack;
        }
        merged.emplace_back(&schedule.steps[i], count);
    }
    return merged;
}

}  // namespace

void lay_out_arena(Schedule& schedule, bool reuses_memory) {
    const std::vector<std::span<const ScheduledStep>> merged = with_stacks_merged(schedule);
    std::vector<const ScheduledStep*> last_use(schedule.buffers.size());
    for (const std::span<const ScheduledStep> steps : merged) {
        if (!reuses_memory) break;
        for_each_buffer(steps, [&](int32_t buffer) { last_use[buffer] = &steps.back(); });
    }
    const auto padded = [](const Buffer& buffer) {
        return round_up(buffer.bytes, kWorkspaceAlignment);
    };

    Arena arena;
    std::vector<bool> is_live(schedule.buffers.size());
    for (const std::span<const ScheduledStep> steps : merged) {
        const ScheduledStep& step = steps.back();
        if (const TensorView* indices = step.written_indices()) {
            Buffer& buffer = schedule.buffers[indices->buffer];
            is_live[indices->buffer] = buffer.kind == Buffer::Kind::kArena;
            if (is_live[indices->buffer]) buffer.offset = arena.take(padded(buffer));
        }
        for (const ScheduledStep& writer : steps) {
            const int32_t written = writer.operands[0].buffer;
            Buffer& result = schedule.buffers[written];
            if (result.kind != Buffer::Kind::kArena || is_live[written]) continue;
            const int32_t input = step.operands[step.overwritable].buffer;
            if (&writer == &step && can_run_in_place(schedule, steps) && last_use[input] == &step) {
                result.offset = schedule.buffers[input].offset;
                is_live[input] = false;
            } else {
                result.offset = arena.take(padded(result));
            }
            is_live[written] = true;
        }
        for_each_buffer(steps, [&](int32_t buffer) {
            if (!is_live[buffer] || last_use[buffer] != &step) return;
            const Buffer& dead = schedule.buffers[buffer];
            arena.give_back(dead.offset, padded(dead));
            is_live[buffer] = false;
        });
    }
    schedule.arena_bytes = arena.bytes();
}

}  // namespace convops::graph
