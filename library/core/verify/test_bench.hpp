// One problem with operands of its own, on which plans are verified and timed.
#pragma once

#include "core/runtime/plan.hpp"
#include "core/verify/guarded_buffer.hpp"
#include "core/verify/reference_check.hpp"

namespace convops::core {

struct TestSetup {
    Fill fill = Fill::kNormal;
    uint64_t seed = 0;
    double reference_budget = 2e7;  // multiply-adds
    bool misaligned = false;        // operands start one element off alignment
    bool accumulate = false;        // the addend, if it has the result's strides, is the result
};

class TestBench {
public:
    // A plan with its own workspace and packed weights.
    struct Entry {
        const Plan& plan;
        GuardedBuffer workspace;
        GuardedBuffer packed;
        Buffers buffers;
    };

    TestBench(const Device& device, const Problem& problem, const TestSetup& setup);

    Entry enter(const Plan& plan) const;

    // Runs the plan on outputs that start as NaN, and brings them to the host. Integers and fp8
    // do not, so there an earlier run starts from zeros, and an element that differs is unwritten.
    void run(const Entry& entry) const;

    // Checks what a run left, including the guards and the gaps. It consumes the outputs.
    Fault compare(const Entry& entry) const;

    Fault verify(const Entry& entry) const {
        run(entry);
        return compare(entry);
    }

    // The elements of the result, as a run left them.
    std::vector<std::byte> result_bytes() const;

    const Buffers& host() const { return host_; }

private:
    void launch(const Entry& entry, void* stream) const;
    void run_once(const Entry& entry, bool from_zeros) const;
    Fault scan(const Tensor& tensor, const GuardedBuffer& buffer) const;

    const Device& device_;
    const Problem& problem_;
    TestSetup setup_;
    std::vector<GuardedBuffer> operands_;  // by slot
    Buffers host_;
    Buffers on_device_;
    ReferenceCheck reference_;
    mutable bool runs_differ_ = false;
};

}  // namespace convops::core
