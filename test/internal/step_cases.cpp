// The steps that networks are made of, which random programs seldom spell.
#include "steps.hpp"

namespace convops::test {
namespace {

RowProblem along(const Dims& dims, int reduced_axis, const RowProgram& program, int operands) {
    RowProblem problem{.dims = dims, .operand_count = operands, .program = program};
    if (reduced_axis >= 0) problem.is_reduced[reduced_axis] = true;
    for (StepOperand& operand : problem.operands) operand.strides = {0, 0, 0, 0, dims.back(), 1};
    return problem;
}

}  // namespace

std::vector<StepCase> function_cases(int64_t elements) {
    std::vector<StepCase> cases;
    const auto add = [&](int arguments, const auto& write, DType result = DType::kF32) {
        ProgramWriter writer;
        for (int k = 1; k <= arguments; ++k) writer.load(static_cast<int8_t>(k));
        writer.store(0, write(writer));
        RowProblem problem = along({1, 1, 1, 1, 1, elements}, -1, writer.program, 1 + arguments);
        problem.operands[0].dtype = result;
        cases.push_back({{problem}, Contents::kEveryScale, false, cases.size()});
    };
    for (int i = 0; i <= static_cast<int>(Function::kSelect); ++i) {
        const auto function = static_cast<Function>(i);
        add(arity(function), [&](ProgramWriter& writer) { return writer.map(function, 0, 1, 2); });
    }
    for (int i = 0; i < static_cast<int>(Activation::kPrelu); ++i) {
        const Epilogue activation{
            .activation = static_cast<Activation>(i), .slope = 0.3F, .clamp_max = 6};
        add(1, [&](ProgramWriter& writer) { return writer.activate(activation, 0); });
    }
    add(2, [](ProgramWriter& writer) {
        return writer.map(Function::kPower, 0, writer.map(Function::kRound, 1));
    });
    add(
        1,
        [](ProgramWriter& writer) {
            const Register is_number = writer.map(Function::kEqual, 0, 0);
            return writer.map(Function::kSelect, is_number, writer.map(Function::kTruncate, 0),
                              is_number);
        },
        DType::kS32);
    return cases;
}

std::vector<StepCase> long_row_cases(int64_t length, int64_t rows) {
    using enum Function;
    ProgramWriter softmax;
    const Register x = softmax.load(1);
    const Register e =
        softmax.map(kExp, softmax.map(kSubtract, x, softmax.reduce(Reduction::kMax, x)));
    softmax.store(0, softmax.map(kDivide, e, softmax.reduce(Reduction::kSum, e)));
    ProgramWriter moments;
    moments.store(0, moments.reduce(Reduction::kVariance, moments.load(1)));
    moments.store(2, moments.reduce(Reduction::kMean, 0));
    moments.store(3, moments.reduce(Reduction::kSum, moments.map(kMultiply, 0, 0)));

    std::vector<StepCase> cases;
    for (const int axis : {kMaxRank - 2, kMaxRank - 1}) {
        Dims dims{1, 1, 1, 1, rows, rows};
        dims[axis] = length;
        cases.push_back({{along(dims, axis, softmax.program, 2)}, Contents::kOrdinary, true});
        RowProblem statistics = along(dims, axis, moments.program, 4);
        for (const int stored : {0, 2, 3}) {
            statistics.operands[stored].strides = {0, 0, 0, 0, 1, 1};
            statistics.operands[stored].strides[axis] = 0;
        }
        cases.push_back({{statistics}, Contents::kLargeMean});
    }
    return cases;
}

std::vector<StepCase> norm_cases() {
    using enum Function;
    ProgramWriter norm;
    const Register x = norm.load(1);
    const Register centered = norm.map(kSubtract, x, norm.reduce(Reduction::kMean, x));
    const Register deviation = norm.map(kSqrt, norm.reduce(Reduction::kVariance, x));
    const Register normal =
        norm.map(kMultiply, centered, norm.map(kDivide, norm.constant(1), deviation));
    const Register scaled = norm.map(kMultiply, normal, norm.load(2));
    norm.store(
        0, norm.activate({.activation = Activation::kRelu}, norm.map(kAdd, scaled, norm.load(3))));

    std::vector<StepCase> cases;
    for (const int64_t channels : {12, 32, 100}) {
        RowProblem layer = along({1, 1, 1, 1, 37, channels}, kMaxRank - 1, norm.program, 4);
        layer.operands[2].strides[kMaxRank - 2] = layer.operands[3].strides[kMaxRank - 2] = 0;
        RowProblem instance = layer;
        std::swap(instance.is_reduced[kMaxRank - 2], instance.is_reduced[kMaxRank - 1]);
        RowProblem group = layer;
        group.dims = {1, 1, 1, 150, channels / 4, 4};
        group.is_reduced[kMaxRank - 3] = true;
        for (int i = 0; i < 4; ++i) {
            group.operands[i].strides = {0, 0, 0, i < 2 ? channels : 0, 4, 1};
        }
        for (const RowProblem& problem : {layer, instance, group}) {
            cases.push_back({{problem}, Contents::kOrdinary, channels == 32, cases.size()});
        }
    }
    return cases;
}

std::vector<StepCase> chain_cases() {
    using enum Function;
    std::vector<StepCase> cases;
    for (int steps = 1; steps < 32; ++steps) {
        for (int per_row = 1; per_row <= 3; ++per_row) {
            ProgramWriter chain;
            Register x = chain.load(1);
            int8_t operands = 2;
            int bit = 1;
            for (const Function function : {kSubtract, kMultiply, kMultiply, kAdd}) {
                if ((steps & bit) != 0) x = chain.map(function, x, chain.load(operands++));
                bit *= 2;
            }
            chain.store(
                0, (steps & bit) != 0 ? chain.activate({.activation = Activation::kRelu}, x) : x);
            RowProblem problem = along({1, 1, 1, 1, 3, 70}, -1, chain.program, operands);
            for (int i = 2; i < 2 + per_row; ++i) problem.operands[i].strides = {0, 0, 0, 0, 1, 0};
            cases.push_back({{problem}, Contents::kWithSpecials, false, cases.size()});
        }
    }
    return cases;
}

std::vector<StepCase> shuffle_cases() {
    ProgramWriter copy;
    copy.store(0, copy.load(1));
    constexpr int64_t kWidth = 70;
    std::vector<StepCase> cases;
    for (const DType dtype : {DType::kF32, DType::kBF16, DType::kU8}) {
        for (const int64_t block : {2, 4}) {
            // From channels-last to 3 channels, in each of the two orders of the source's channels.
            const int64_t pixel = 3 * block * block;
            const int64_t line = kWidth * block;
            for (const auto [channel, column] :
                 {std::array<int64_t, 2>{block * block, 1}, {1, 3}}) {
                RowProblem first = along({1, 3, 2, block, kWidth, block}, -1, copy.program, 2);
                first.operands[0].strides = {0, 2 * block * line, block * line, line, block, 1};
                first.operands[1] = {dtype,
                                     {0, channel, kWidth * pixel, block * column, pixel, column}};
                RowProblem last = along({1, 2, block, kWidth, block, 3}, -1, copy.program, 2);
                last.operands[0] = {dtype, {0, 3 * block * line, 3 * line, 3 * block, 3, 1}};
                last.operands[1] = {dtype,
                                    {0, kWidth * pixel, block * column, pixel, column, channel}};
                cases.push_back({{first}, Contents::kOrdinary, false, cases.size()});
                cases.push_back({{last}, Contents::kOrdinary, false, cases.size()});
            }
        }
    }
    return cases;
}

}  // namespace convops::test
