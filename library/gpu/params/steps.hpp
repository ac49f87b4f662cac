// The parameters of the kernels for a graph's steps.
#pragma once

#include "core/steps/resample.hpp"
#include "core/steps/row_program.hpp"
#include "gpu/params/divisor.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

// Splits an index into coordinates, the last of which varies fastest.
struct IndexSplitter {
    Dims dims{};
    std::array<Divisor, kMaxRank> divisors{};
    int64_t count = 1;

    constexpr explicit IndexSplitter(const Dims& sizes) : dims(sizes) {
        for (int i = 0; i < kMaxRank; ++i) {
            divisors[i] = Divisor(std::min(dims[i], kMaxIndex));
            count *= dims[i];
        }
    }
};

using StepPointers = std::array<void*, kMaxStepOperands>;

// A thread takes one item at a time.
template <class Problem>
struct ItemParams {
    Problem problem;
    IndexSplitter items;
    StepPointers buffers{};
};

// Bit i stands for instruction i.
using InstructionSet = uint32_t;
static_assert(kMaxInstructions <= 32);

// A team of threads takes one row at a time, and a block has whole teams.
struct RowParams {
    RowProblem problem;
    IndexSplitter rows;
    IndexSplitter elements;  // of one row
    int team_size = 1;       // a power of two
    int member_step = 1;     // from one of a team's threads to the next: 1, or the count of teams
    // What must be run on an element for each reduction, and for all the stores of elements or of
    // rows. These sets stop at earlier reductions, whose registers stay.
    std::array<InstructionSet, kMaxInstructions> before_reduction{};
    InstructionSet element_stores = 0;
    InstructionSet row_stores = 0;
    StepPointers buffers{};

    // Shared memory has a double for each thread, and then each register for each thread.
    constexpr int64_t shared_bytes(int64_t threads) const {
        return threads *
               static_cast<int64_t>(sizeof(double) + problem.program.size * sizeof(float));
    }
};

struct StepKernels {
    Kernel<RowParams> rows;
    Kernel<ItemParams<LookupProblem>> lookup;
    Kernel<ItemParams<ResampleProblem>> resample;
};

StepKernels step_kernels();

}  // namespace convops::gpu
