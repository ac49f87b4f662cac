#include "steps.hpp"

#include <cstring>

#include "core/verify/guarded_buffer.hpp"
#include "core/verify/step_reference.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

struct OperandShape {
    Dims dims;
    bool is_stored;
};

std::vector<OperandShape> operand_shapes(const StepProblem& step) {
    if (const auto* lookup = std::get_if<LookupProblem>(&step.kind)) {
        return {{lookup->dims, true}, {lookup->dims, false}, {{}, false}};
    }
    if (const auto* resample = std::get_if<ResampleProblem>(&step.kind)) {
        Dims out{resample->batch, resample->channels, 1, 1, 1, 1};
        Dims in = out;
        for (int axis = 0; axis < 3; ++axis) {
            out[2 + axis] = resample->axes[axis].out;
            in[2 + axis] = resample->axes[axis].in - resample->axes[axis].first_source;
        }
        return {{out, true}, {in, false}};
    }
    const auto& problem = std::get<RowProblem>(step.kind);
    std::vector<OperandShape> shapes(problem.operand_count, {problem.dims, false});
    for (const Instruction& instruction : problem.program) {
        if (instruction.kind == Instruction::Kind::kStore)
            shapes[instruction.operand].is_stored = true;
    }
    return shapes;
}

float draw_value(Random& random, Values values) {
    const float ordinary = static_cast<float>(draw(random, -3'000'000, 3'000'000)) * 1e-6F;
    if (values == Values::kLargeMean) return 1000 + ordinary;
    if (values == Values::kEveryScale && !one_in(random, 3)) {
        const auto bits = static_cast<uint32_t>(random());
        return one_in(random, 2) ? std::bit_cast<float>(bits)
                                 : std::ldexp(ordinary, static_cast<int>(bits % 32) - 12);
    }
    if (values == Values::kOrdinary || !one_in(random, values == Values::kEveryScale ? 2 : 40)) {
        return ordinary;
    }
    return pick(random, {NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 1.0F, -1.0F, 2.0F, -3.0F, 2.5F});
}

// Fills the elements alone, so that reading a gap gives the buffer's NaN.
void fill(const GuardedBuffer& buffer, const StepOperand& operand, Dims dims, Values values,
          Random& random) {
    int64_t count = 1;
    for (int axis = 0; axis < kMaxRank; ++axis) {
        if (operand.strides[axis] == 0) dims[axis] = 1;
        count *= dims[axis];
    }
    for (int64_t i = 0; i < count; ++i) {
        const int64_t offset = operand.offset(dims, kMaxRank, i);
        if (is_float(operand.dtype)) {
            operand.store(buffer.host(), offset, draw_value(random, values));
        } else {
            store_integer(buffer.host(), operand.dtype, offset,
                          static_cast<int32_t>(draw(random, -128, 127)));
        }
    }
}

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
        for (int8_t k = 1; k <= arguments; ++k) writer.load(k);
        writer.store(0, write(writer));
        RowProblem problem = along({1, 1, 1, 1, 1, elements}, -1, writer.program, 1 + arguments);
        problem.operands[0].dtype = result;
        cases.push_back({{problem}, Values::kEveryScale, false, cases.size()});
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
        cases.push_back({{along(dims, axis, softmax.program, 2)}, Values::kOrdinary, true});
        RowProblem statistics = along(dims, axis, moments.program, 4);
        for (const int stored : {0, 2, 3}) {
            statistics.operands[stored].strides = {0, 0, 0, 0, 1, 1};
            statistics.operands[stored].strides[axis] = 0;
        }
        cases.push_back({{statistics}, Values::kLargeMean});
    }
    return cases;
}

void check_step(const Device& device, const StepCase& step, int64_t threads, StepTally& tally) {
    INFO("seed " << step.seed << " of kind " << step.problem.kind.index() << " on "
                 << device.info().isa << " with " << threads << " threads");
    Random random(step.seed);
    const std::vector<OperandShape> shapes = operand_shapes(step.problem);
    std::vector<GuardedBuffer> buffers;
    std::vector<std::vector<std::byte>> before;
    for (int i = 0; i < std::ssize(shapes); ++i) {
        const StepOperand& operand = step_operand(step.problem, i);
        const bool is_table = shapes[i].dims == Dims{};
        int64_t span = is_table ? kCodeCount : 1;
        for (int axis = 0; axis < kMaxRank; ++axis)
            span += (shapes[i].dims[axis] - 1) * operand.strides[axis];
        const int64_t size = size_of(operand.dtype);
        const GuardedBuffer& buffer =
            buffers.emplace_back(device, Range{0, span * size}, draw(random, 0, 3) * size);
        buffer.poison();
        if (is_table) {
            fill(buffer, {DType::kU8, {1}}, {kCodeCount}, step.values, random);
        } else if (!shapes[i].is_stored) {
            fill(buffer, operand, shapes[i].dims, step.values, random);
        }
        before.emplace_back(buffer.host(), buffer.host() + span * size);
    }
    if (step.is_in_place) before[0] = before[1];

    const std::unique_ptr<StepLaunch> launch = device.prepare(step.problem, threads);
    const GuardedBuffer workspace(device, {0, launch->workspace_bytes()});
    workspace.poison();
    workspace.upload();
    const auto run = [&] {
        StepBuffers pointers{};
        for (size_t i = 0; i < buffers.size(); ++i) {
            std::ranges::copy(before[i], buffers[i].host());
            buffers[i].upload();
            pointers[i] = buffers[i == 1 && step.is_in_place ? 0 : i].device();
        }
        launch->run(pointers, workspace.device(), {});
        std::vector<std::vector<std::byte>> after;
        for (size_t i = 0; i < buffers.size(); ++i) {
            buffers[i].download();
            after.emplace_back(buffers[i].host(), buffers[i].host() + before[i].size());
            REQUIRE(buffers[i].is_poisoned({0, std::ssize(before[i])}));
        }
        return after;
    };
    const auto after = run();
    REQUIRE((run() == after));
    workspace.download();
    REQUIRE(workspace.is_poisoned({0, launch->workspace_bytes()}));

    StepBuffers inputs{};
    for (size_t i = 0; i < before.size(); ++i) inputs[i] = before[i].data();
    auto restored = after;
    evaluate_step(step.problem, inputs, [&](const ExpectedElement& element) {
        const auto& [index, offset, real] = element;
        const StepOperand& operand = step_operand(step.problem, index);
        if (!admits(real, operand, after[index].data(), offset)) {
            FAIL("element " << offset << " of operand " << index << " is "
                            << operand.load(after[index].data(), offset) << ", which is "
                            << operand.load(after[index].data(), offset) - real.value << " from "
                            << real.value << " +- " << real.error);
        }
        const int64_t size = size_of(operand.dtype);
        std::memcpy(&restored[index][offset * size], &before[index][offset * size], size);
        ++tally.elements;
        tally.tightly_bounded += real.error > 1e-4 * std::max(std::abs(real.value), 1.0) ? 0 : 1;
    });
    REQUIRE((restored == before));
}

void check_steps(const Device& device, uint64_t first_seed, int64_t count, int64_t elements) {
    const auto check_all = [&](const std::vector<StepCase>& cases, double least_tight_share) {
        StepTally tally;
        for (size_t i = 0; i < cases.size(); ++i)
            check_step(device, cases[i], 1 + i % 5 * 2, tally);
        CHECK(static_cast<double>(tally.tightly_bounded) >=
              least_tight_share * static_cast<double>(tally.elements));
    };
    check_all(function_cases(elements / 4), 0.97);
    check_all(long_row_cases(2 * elements + 5, 3), 1);
    check_all(long_row_cases(elements / 16, 70), 1);
    std::vector<StepCase> cases;
    for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
        const int64_t size = seed % 8 == 0 ? 2 * elements : elements / 8;
        cases.push_back(random_row_case(seed, size));
        if (seed % 3 == 0) cases.push_back(random_resample_case(seed, size / 2));
        if (seed % 20 == 0) cases.push_back(random_lookup_case(seed, size));
    }
    check_all(cases, 0.75);
}

}  // namespace convops::test
