// Steps of a graph for the tests of each back end, and their check against the reference.
#pragma once

#include <random>

#include "core/steps/launch.hpp"

namespace convops::test {

using namespace core;

using Random = std::mt19937_64;

inline int64_t draw(Random& random, int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
}

inline bool one_in(Random& random, int64_t count) { return draw(random, 1, count) == 1; }

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
    return choices.begin()[draw(random, 0, std::ssize(choices) - 1)];
}

// Writes a row program. Operands are numbered as they are named.
struct ProgramWriter {
    Register add(const Instruction& instruction) {
        program.instructions[program.size] = instruction;
        return static_cast<Register>(program.size++);
    }

    Register load(int8_t operand) { return add({.operand = operand}); }

    Register constant(float value) {
        return add({.kind = Instruction::Kind::kConstant, .value = value});
    }

    Register map(Function function, Register a, Register b = 0, Register c = 0) {
        return add({.kind = Instruction::Kind::kMap, .function = function, .arguments = {a, b, c}});
    }

    Register activate(const Epilogue& activation, Register x) {
        return add(
            {.kind = Instruction::Kind::kActivate, .arguments = {x}, .activation = activation});
    }

    Register reduce(core::Reduction reduction, Register x) {
        return add({.kind = Instruction::Kind::kReduce, .reduction = reduction, .arguments = {x}});
    }

    void store(int8_t operand, Register x) {
        add({.kind = Instruction::Kind::kStore, .operand = operand, .arguments = {x}});
    }

    RowProgram program;
};

// What the inputs hold.
enum class Contents {
    kOrdinary,
    kLargeMean,
    kWithSpecials,  // NaN, infinities, zeros and whole numbers among ordinary values
    kEveryScale,    // any bits at all
};

struct StepCase {
    StepProblem problem;
    Contents values = Contents::kOrdinary;
    bool is_in_place = false;  // operands 0 and 1 are the same memory
    uint64_t seed = 0;
};

// Each has at most about `elements`.
StepCase random_row_case(uint64_t seed, int64_t elements);
StepCase random_lookup_case(uint64_t seed, int64_t elements);
StepCase random_resample_case(uint64_t seed, int64_t elements);

// Each function and activation alone, on values of every kind.
std::vector<StepCase> function_cases(int64_t elements);

// Softmax and statistics, along rows of these sizes. Inner and outer rows alike.
std::vector<StepCase> long_row_cases(int64_t length, int64_t rows);

// Layer, instance and group norm on channels-last tensors.
std::vector<StepCase> norm_cases();

// Each part of relu((x - a) * b * c + d), where the first few of those vary from row to row alone.
std::vector<StepCase> chain_cases();

// Depth-to-space.
std::vector<StepCase> shuffle_cases();

// Holds the device to the reference on all the kinds of cases above, with `count` random ones.
void check_steps(const Device& device, uint64_t first_seed, int64_t count, int64_t elements);

}  // namespace convops::test
