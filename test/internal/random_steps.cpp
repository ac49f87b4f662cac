#include <algorithm>
#include <numeric>

#include "steps.hpp"

namespace convops::test {
namespace {

using AxisOrder = std::array<int, kMaxRank>;  // outermost first

constexpr AxisOrder kRowMajor = {0, 1, 2, 3, 4, 5};
constexpr AxisOrder kChannelsLastOrder = {5, 0, 2, 3, 4, 1};

// An axis of size 1 has the stride 0.
Dims strides_for(Random& random, const Dims& dims, const AxisOrder& order) {
    const bool has_gaps = one_in(random, 4);
    Dims strides{};
    int64_t step = has_gaps && one_in(random, 4) ? draw(random, 2, 5) : 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        if (dims[*axis] == 1) continue;
        strides[*axis] = has_gaps && one_in(random, 8) ? -step : step;
        step *= dims[*axis] + (has_gaps && one_in(random, 2) ? draw(random, 1, 3) : 0);
    }
    return strides;
}

StepOperand random_operand(Random& random, const Dims& dims, DType dtype, AxisOrder order) {
    if (one_in(random, 5)) {
        for (int i = kMaxRank - 1; i > 0; --i) std::swap(order[i], order[draw(random, 0, i)]);
    }
    StepOperand operand{dtype, strides_for(random, dims, order)};
    if (is_int8(dtype)) {
        operand.quantization = {pick(random, {0.03125F, 0.0213F, 0.11F}),
                                lowest_code(dtype) + pick(random, {0, 77, 128})};
    }
    return operand;
}

DType random_dtype(Random& random) {
    using enum DType;
    return one_in(random, 3) ? pick(random, {kF16, kBF16, kU8, kS8}) : kF32;
}

// Sizes around those of vectors and tiles, with a few long axes.
Dims random_dims(Random& random, int64_t elements) {
    Dims dims{1, 1, 1, 1, 1, 1};
    const int64_t rank = pick(random, {1, 2, 2, 2, 3, 3, 4, 5, 6});
    for (int64_t i = 0; i < rank; ++i) {
        const int64_t most = pick<int64_t>(random, {4, 4, 20, 70, 300, elements});
        const int64_t size =
            one_in(random, 4) ? pick(random, {8, 16, 32, 64}) : draw(random, 1, most);
        dims[kMaxRank - 1 - i] = std::clamp<int64_t>(size, 1, elements);
        elements /= dims[kMaxRank - 1 - i];
    }
    std::swap(dims.back(), dims[kMaxRank - draw(random, 1, rank)]);
    return dims;
}

class RandomProgram {
public:
    RandomProgram(Random& random, RowProblem& problem, bool reduces)
        : random_(random), problem_(problem), reduces_(reduces) {}

    void write() {
        const int64_t stores = pick(random_, {1, 1, 1, 2, 3});
        problem_.operand_count = 1;
        std::vector<Register> results(stores);
        for (Register& result : results) result = expression(draw(random_, 0, 5));
        for (int64_t i = 0; i < stores; ++i) {
            const auto operand = static_cast<int8_t>(i == 0 ? 0 : problem_.operand_count++);
            Dims dims = problem_.dims;
            for (int axis = 0; axis < kMaxRank; ++axis) {
                if (is_per_row_[results[i]] && problem_.is_reduced[axis]) dims[axis] = 1;
            }
            problem_.operands[operand] =
                random_operand(random_, dims, random_dtype(random_), kRowMajor);
            writer_.store(operand, results[i]);
        }
        problem_.program = writer_.program;
    }

private:
    Register note(Register made) {
        const Instruction& step = writer_.program.instructions[made];
        is_per_row_[made] = true;
        for (int k = 0; k < step.argument_count() && step.kind != Instruction::Kind::kReduce; ++k) {
            is_per_row_[made] = is_per_row_[made] && is_per_row_[step.arguments[k]];
        }
        return made;
    }

    Register leaf() {
        constexpr int kMostLoads = kMaxStepOperands - 3;
        const int made = writer_.program.size;
        if (made > 0 && (one_in(random_, 3) || problem_.operand_count > kMostLoads || room_ <= 0)) {
            return static_cast<Register>(draw(random_, 0, made - 1));
        }
        --room_;
        if (made > 0 && one_in(random_, 3)) {
            return note(writer_.constant(pick(random_, {2.0F, 3.0F, 0.5F, -1.0F, 0.37F})));
        }
        Dims dims = problem_.dims;
        const bool broadcasts = made > 0 && !one_in(random_, 3);
        bool varies = false;
        for (int axis = 0; axis < kMaxRank; ++axis) {
            if (broadcasts && one_in(random_, 2)) dims[axis] = 1;
            varies = varies || (dims[axis] > 1 && problem_.is_reduced[axis]);
        }
        const auto operand = static_cast<int8_t>(problem_.operand_count++);
        const DType dtype = one_in(random_, 30) ? DType::kS32 : random_dtype(random_);
        problem_.operands[operand] = random_operand(random_, dims, dtype, kRowMajor);
        const Register loaded = writer_.load(operand);
        is_per_row_[loaded] = !varies;
        return loaded;
    }

    Register expression(int64_t depth) {
        if (depth == 0 || room_ <= 1) return leaf();
        --room_;
        const Register x = expression(depth - 1);
        if (reduces_ && one_in(random_, 3)) {
            const auto reduction = static_cast<core::Reduction>(draw(random_, 0, 4));
            const Register reduced = note(writer_.reduce(reduction, x));
            if (one_in(random_, 3) || room_-- <= 0) return reduced;
            return note(writer_.map(Function::kSubtract, x, reduced));
        }
        if (one_in(random_, 6)) {
            const auto activation = one_in(random_, 2)
                                        ? Activation::kRelu
                                        : static_cast<Activation>(draw(random_, 0, 12));
            return note(writer_.activate(
                {.activation = activation, .slope = 0.2F, .clamp_min = -1, .clamp_max = 0.5F}, x));
        }
        using enum Function;
        const auto function =
            one_in(random_, 3) ? static_cast<Function>(draw(random_, 0, static_cast<int>(kSelect)))
                               : pick(random_, {kAdd, kSubtract, kMultiply, kMultiply});
        std::array<Register, kMaxArguments> arguments{x};
        for (int k = 1; k < arity(function); ++k) {
            arguments[k] = expression(draw(random_, 0, depth / 2));
        }
        std::swap(arguments[0], arguments[draw(random_, 0, arity(function) - 1)]);
        return note(writer_.map(function, arguments[0], arguments[1], arguments[2]));
    }

    Random& random_;
    RowProblem& problem_;
    bool reduces_;
    ProgramWriter writer_;
    int room_ = kMaxInstructions - 3;  // for instructions other than the stores
    std::array<bool, kMaxInstructions> is_per_row_{};
};

// The programs that a back end may run on the codes as they are.
void write_program_on_codes(Random& random, RowProblem& problem) {
    ProgramWriter writer;
    Register value = writer.load(1);
    problem.operand_count = one_in(random, 3) ? 2 : 3;
    for (int i = 0; i < problem.operand_count; ++i) {
        Dims dims = problem.dims;
        if (i == 2 && one_in(random, 2)) dims[kMaxRank - 2] = 1;
        problem.operands[i] =
            random_operand(random, dims, pick(random, {DType::kU8, DType::kS8}), kRowMajor);
    }
    if (problem.operand_count == 2) {
        problem.operands[0].dtype = problem.operands[1].dtype;
        problem.operands[0].quantization = problem.operands[1].quantization;
    } else {
        using enum Function;
        value = writer.map(pick(random, {kAdd, kSubtract, kMultiply}), value, writer.load(2));
        if (one_in(random, 2)) value = writer.activate({.activation = Activation::kRelu}, value);
    }
    writer.store(0, value);
    problem.program = writer.program;
}

// Makes operand 1 the same as the result, if they have the same shape.
bool share_memory(const StepOperand& result, StepOperand& x) {
    for (int axis = 0; axis < kMaxRank; ++axis) {
        if ((result.strides[axis] == 0) != (x.strides[axis] == 0)) return false;
    }
    x = result;
    return true;
}

ResampleAxis random_axis(Random& random, Interpolation interpolation, int64_t most) {
    ResampleAxis axis{.interpolation = interpolation,
                      .rounding = static_cast<Rounding>(draw(random, 0, 3)),
                      .cubic_coefficient = pick(random, {-0.75F, -0.5F})};
    const int64_t out = draw(random, 1, most);
    const int64_t factor = pick(random, {2, 2, 4, 8});
    axis.in =
        one_in(random, 2) ? ceil_div(out, factor) : draw(random, 1, pick(random, {2, 2, 7}) * out);
    axis.shift = pick(random, {0.0, 0.5});
    axis.numerator = static_cast<double>(axis.in);
    axis.denominator = static_cast<double>(out);
    const int64_t first = one_in(random, 3) ? draw(random, 0, out - 1) : 0;
    axis.first_source = axis.taps(first).positions[0];
    // A position that falls on a pixel has fewer taps than the next one.
    if (interpolation == Interpolation::kCubic && axis.first_source > 0) --axis.first_source;
    axis.first_result = first;
    axis.out = out - first;
    return axis;
}

}  // namespace

StepCase random_row_case(uint64_t seed, int64_t elements) {
    Random random(seed);
    RowProblem problem{.dims = random_dims(random, elements)};
    if (one_in(random, 12)) {
        write_program_on_codes(random, problem);
    } else {
        const bool reduces = one_in(random, 2);
        for (int axis = 0; axis < kMaxRank && reduces; ++axis) {
            problem.is_reduced[axis] = problem.dims[axis] > 1 && one_in(random, 2);
        }
        if (reduces && one_in(random, 6)) {  // as in a channels-last group norm
            const int64_t groups = draw(random, 2, 40);
            const int64_t size = draw(random, 2, 12);
            problem.dims = {1,      1,   draw(random, 1, 2), 2 + elements / groups / size / 2,
                            groups, size};
            problem.is_reduced = {false, false, false, true, false, true};
        }
        RandomProgram(random, problem, reduces).write();
    }
    const bool is_in_place =
        one_in(random, 3) && share_memory(problem.operands[0], problem.operands[1]);
    using enum Contents;
    return {{problem},
            pick(random, {kOrdinary, kOrdinary, kLargeMean, kWithSpecials}),
            is_in_place,
            seed};
}

StepCase random_lookup_case(uint64_t seed, int64_t elements) {
    Random random(seed);
    const Dims dims = random_dims(random, elements);
    const auto operand = [&] {
        return random_operand(random, dims, pick(random, {DType::kU8, DType::kS8}), kRowMajor);
    };
    LookupProblem problem{dims, operand(), operand()};
    const bool is_in_place = one_in(random, 3) && share_memory(problem.result, problem.x);
    return {{problem}, Contents::kOrdinary, is_in_place, seed};
}

StepCase random_resample_case(uint64_t seed, int64_t elements) {
    Random random(seed);
    ResampleProblem problem{.batch = pick(random, {1, 1, 2}),
                            .channels = pick(random, {1, 2, 3, 3, 4, 6, 16, 21, 64, 300})};
    const auto interpolation = static_cast<Interpolation>(draw(random, 0, 2));
    int64_t room = std::max<int64_t>(elements / problem.batch / problem.channels, 4);
    for (int64_t axis = 3 - draw(random, 1, 3); axis < 3; ++axis) {
        const auto most =
            axis == 2 ? room : static_cast<int64_t>(std::cbrt(static_cast<double>(room))) + 1;
        problem.axes[axis] = random_axis(random, interpolation, most);
        room = std::max<int64_t>(room / problem.axes[axis].out, 2);
    }
    Dims out{problem.batch, problem.channels, 1, 1, 1, 1};
    Dims in = out;
    for (int axis = 0; axis < 3; ++axis) {
        out[2 + axis] = problem.axes[axis].out;
        in[2 + axis] = problem.axes[axis].in - problem.axes[axis].first_source;
    }
    const AxisOrder order = pick(random, {kRowMajor, kChannelsLastOrder});
    problem.x = random_operand(random, in, random_dtype(random), order);
    problem.result =
        random_operand(random, out, random_dtype(random), one_in(random, 4) ? kRowMajor : order);
    if (one_in(random, 2)) {
        problem.result.dtype = problem.x.dtype;
        problem.result.quantization = problem.x.quantization;
    }
    return {{problem}, pick(random, {Contents::kOrdinary, Contents::kWithSpecials}), false, seed};
}

}  // namespace convops::test
