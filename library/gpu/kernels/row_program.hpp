// Interprets a row program, for any dtypes and strides. A team of threads goes over its row once
// for each reduction, and once more for the stores. Registers lie in shared memory, which can be
// indexed. All threads run the same instructions, so their branches do not diverge.
#pragma once

#include "gpu/kernels/row_functions.hpp"
#include "gpu/kernels/steps.hpp"

namespace convops::gpu {

class RowThread {
public:
    CONVOPS_DEVICE explicit RowThread(const RowParams& params)
        : params_(params), member_(thread_index() / params.member_step % params.team_size) {}

    // A thread whose row is past the last only keeps the barriers.
    CONVOPS_DEVICE void run_row(int64_t row) const {
        const RowProgram& program = params_.problem.program;
        const bool is_active = row < params_.rows.count;
        const Dims corner = coordinates(params_.rows, is_active ? row : 0);
        const int64_t length = is_active ? params_.elements.count : 0;
        // The last two rounds are the stores. Those of rows wait for the rest, as operand 0 may be
        // the memory of operand 1.
        bool has_mean = false;
        double mean = 0;
        CONVOPS_ROLLED
        for (int i = 0; i < program.size + 2; i += has_mean ? 0 : 1) {
            const bool stores = i >= program.size;
            const Instruction& step = program.instructions[stores ? 0 : i];
            if (!stores && step.kind != Instruction::Kind::kReduce) continue;
            const bool stores_rows = i > program.size;
            const InstructionSet set = !stores       ? params_.before_reduction[i]
                                       : stores_rows ? params_.row_stores
                                                     : params_.element_stores;
            if (stores && set == 0) continue;
            if (stores_rows && params_.team_size > 1) barrier();
            double total = identity(step.reduction);
            const int64_t end = stores_rows && is_active ? 1 : length;
            for (int64_t e = member_; e < end; e += params_.team_size) {
                run_element(set, corner, e);
                if (stores) continue;
                const double x = read(step.arguments[0]);
                total = combine(step.reduction, total, has_mean ? (x - mean) * (x - mean) : x);
            }
            if (stores) continue;
            total = combine_team(step.reduction, total);
            if (step.reduction == Reduction::kMean || step.reduction == Reduction::kVariance) {
                total /= static_cast<double>(params_.elements.count);
            }
            // A variance takes a second round.
            has_mean = step.reduction == Reduction::kVariance && !has_mean;
            mean = total;
            write(i, static_cast<float>(total));
        }
    }

private:
    CONVOPS_DEVICE static int place_of(int index) {
        constexpr int kFloatBytes = sizeof(float);
        constexpr int kDoubleBytes = sizeof(double);
        return block_size() * kDoubleBytes + (index * block_size() + thread_index()) * kFloatBytes;
    }

    CONVOPS_DEVICE static float read(int index) { return load_shared<float>(place_of(index)); }
    CONVOPS_DEVICE static void write(int index, float value) {
        store_shared(place_of(index), value);
    }

    CONVOPS_DEVICE static double identity(Reduction reduction) {
        if (reduction == Reduction::kMax) return -INFINITY;
        return reduction == Reduction::kMin ? INFINITY : 0;
    }

    CONVOPS_DEVICE static double combine(Reduction reduction, double a, double b) {
        if (reduction != Reduction::kMax && reduction != Reduction::kMin) return a + b;
        const bool keeps_first = reduction == Reduction::kMax ? b <= a : b >= a;
        return keeps_first || __builtin_isnan(a) ? a : b;
    }

    // In a fixed tree, and to every member.
    CONVOPS_DEVICE double combine_team(Reduction reduction, double total) const {
        if (params_.team_size == 1) return total;
        const auto place = [&](int members_on) {
            return (thread_index() + members_on * params_.member_step) * int{sizeof(double)};
        };
        barrier();
        store_shared(place(0), total);
        for (int half = params_.team_size / 2; half > 0; half /= 2) {
            barrier();
            if (member_ >= half) continue;
            total = combine(reduction, total, load_shared<double>(place(half)));
            store_shared(place(0), total);
        }
        barrier();
        return load_shared<double>(place(-member_));
    }

    // The stores follow all else, so that none changes what is still to be loaded.
    CONVOPS_DEVICE void run_element(InstructionSet set, const Dims& corner, int64_t element) const {
        const RowProblem& problem = params_.problem;
        Dims at = coordinates(params_.elements, element);
        CONVOPS_UNROLL
        for (int axis = 0; axis < kMaxRank; ++axis) at[axis] += corner[axis];
        CONVOPS_ROLLED
        for (int i = 0; i < problem.program.size; ++i) {
            const Instruction& step = problem.program.instructions[i];
            if ((set >> i & 1) != 0 && step.kind != Instruction::Kind::kStore) {
                write(i, evaluate(step, at));
            }
        }
        CONVOPS_ROLLED
        for (int i = 0; i < problem.program.size; ++i) {
            const Instruction& step = problem.program.instructions[i];
            if ((set >> i & 1) == 0 || step.kind != Instruction::Kind::kStore) continue;
            const StepOperand& operand = problem.operands[step.operand];
            operand.store(params_.buffers[step.operand], offset_at(operand, at),
                          read(step.arguments[0]));
        }
    }

    CONVOPS_DEVICE float evaluate(const Instruction& step, const Dims& at) const {
        if (step.kind == Instruction::Kind::kConstant) return step.value;
        if (step.kind == Instruction::Kind::kLoad) {
            const StepOperand& operand = params_.problem.operands[step.operand];
            return operand.load(params_.buffers[step.operand], offset_at(operand, at));
        }
        const float a = read(step.arguments[0]);
        if (step.kind == Instruction::Kind::kActivate) return step.activation.activate(a);
        const int count = arity(step.function);
        return apply_on_device(step.function, a, count > 1 ? read(step.arguments[1]) : 0,
                               count > 2 ? read(step.arguments[2]) : 0);
    }

    const RowParams& params_;
    int member_;
};

struct GenericRows {
    using Params = RowParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& params) {
        const int teams = block_size() / params.team_size;
        const int team = params.member_step == 1 ? thread_index() / params.team_size
                                                 : thread_index() % params.member_step;
        const RowThread thread(params);
        for (int64_t first = int64_t{block_index()} * teams; first < params.rows.count;
             first += int64_t{block_count()} * teams) {
            thread.run_row(first + team);
        }
    }
};

}  // namespace convops::gpu
