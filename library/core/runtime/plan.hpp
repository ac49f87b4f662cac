// A chosen instance, bound to a problem. It checks a run's buffers, then launches.
#pragma once

#include "core/problem/problem_desc.hpp"
#include "core/runtime/selection.hpp"

namespace convops::core {

class Plan {
public:
    Plan(const Context& context, std::shared_ptr<const ResolvedProblem> resolved, Options options,
         const Choice& choice);

    const Instance& instance() const { return *choice_.candidate.instance; }
    const Requirements& requirements() const { return choice_.candidate.requirements; }
    const char* source() const { return kSourceNames[static_cast<size_t>(choice_.source)]; }
    const std::shared_ptr<const ResolvedProblem>& problem() const { return resolved_; }
    const Options& options() const { return options_; }
    int64_t workspace_bytes() const { return choice_.candidate.workspace_bytes(options_); }
    int64_t packed_bytes() const {
        return options_.packed_weights ? requirements().packed_bytes : 0;
    }

    // Picks the plan's operands out of a caller's array.
    Buffers bind(std::span<void* const> by_role) const;

    void pack(const void* weights, void* packed, int64_t bytes, void* stream) const;
    void run(Buffers buffers, void* workspace, int64_t bytes, void* stream,
             const ThreadPool& pool = {}) const;  // by default, the context's

    // The same two, on buffers that are known to be right.
    void launch_packing(const void* weights, void* packed, std::byte* workspace,
                        const Queue& queue) const {
        launch_->pack(weights, packed, workspace, queue);
    }
    void launch(Buffers buffers, void* workspace, const Queue& queue) const;

    // The instance, what chose it, and a profiler command that replays it.
    std::string log_line() const;

private:
    // A run's view of one operand: packed weights and the workspace count as flat tensors.
    struct Operand {
        const char* name;      // null if the problem lacks it
        const Tensor* tensor;  // null for a flat one
        Range span;
        int64_t alignment;
        bool written;

        Tensor as_tensor() const;
    };

    Operand make_operand(const char* name, const Tensor& tensor, bool written) const;
    static Operand make_block(const char* name, int64_t bytes, int64_t alignment, bool written);
    std::span<const uint8_t> used_slots() const { return {used_slots_.data(), used_count_}; }
    Role role_of(size_t slot) const;
    void check_buffers(const Buffers& buffers, const void* workspace) const;
    static void check_pointer(const Operand& operand, const void* data);
    static void check_apart(const Operand& a, const void* a_data, const Operand& b,
                            const void* b_data);

    std::shared_ptr<const Device> device_;
    std::shared_ptr<const ResolvedProblem> resolved_;
    ThreadPool pool_;
    Options options_;
    Choice choice_;
    std::unique_ptr<Problem> stand_in_;  // what the launch is for, if not the problem itself
    std::unique_ptr<Launch> launch_;
    std::array<Operand, kSlots.size()> operands_{};
    std::array<uint8_t, kSlots.size()> used_slots_{};
    size_t used_count_ = 0;
    Operand workspace_{};
};

}  // namespace convops::core
