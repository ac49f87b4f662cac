#include "steps.hpp"

#include <cstring>
#include <deque>

#include "core/verify/guarded_buffer.hpp"
#include "core/verify/step_reference.hpp"
#include "fenced.hpp"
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
        if (instruction.kind == Instruction::Kind::kStore) {
            shapes[instruction.operand].is_stored = true;
        }
    }
    return shapes;
}

float draw_value(Random& random, Contents values) {
    const float ordinary = static_cast<float>(draw(random, -3'000'000, 3'000'000)) * 1e-6F;
    if (values == Contents::kLargeMean) return 1000 + ordinary;
    if (values == Contents::kEveryScale && !one_in(random, 3)) {
        const auto bits = static_cast<uint32_t>(random());
        return one_in(random, 2) ? std::bit_cast<float>(bits)
                                 : std::ldexp(ordinary, static_cast<int>(bits % 32) - 12);
    }
    if (values == Contents::kOrdinary ||
        !one_in(random, values == Contents::kEveryScale ? 2 : 40)) {
        return ordinary;
    }
    return pick(random, {NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 1.0F, -1.0F, 2.0F, -3.0F, 2.5F});
}

// Fills the elements alone, so that reading a gap gives the buffer's NaN.
void fill(const GuardedBuffer& buffer, const StepOperand& operand, Dims dims, Contents values,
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

using Bytes = std::vector<std::byte>;

// The bytes of each operand, from its lowest address.
class Operands {
public:
    Operands(const Device& device, const StepCase& step) : step_(step) {
        Random random(step.seed);
        for (const auto& [dims, is_stored] : operand_shapes(step.problem)) {
            const StepOperand& operand =
                step_operand(step.problem, static_cast<int>(spans_.size()));
            const bool is_table = dims == Dims{};
            const int64_t size = size_of(operand.dtype);
            Range span{0, is_table ? kCodeCount : size};
            for (int axis = 0; axis < kMaxRank; ++axis) {
                const int64_t reach = (dims[axis] - 1) * operand.strides[axis] * size;
                (reach < 0 ? span.begin : span.end) += reach;
            }
            const GuardedBuffer& buffer =
                buffers_.emplace_back(device, span, draw(random, 0, 3) * size);
            buffer.poison();
            if (is_table) {
                fill(buffer, {DType::kU8, {1}}, {kCodeCount}, step.values, random);
            } else if (!is_stored) {
                fill(buffer, operand, dims, step.values, random);
            }
            spans_.push_back(span);
            before.emplace_back(buffer.host() + span.begin, buffer.host() + span.end);
        }
        if (step.is_in_place) before[0] = before[1];
    }

    std::byte* origin(std::vector<Bytes>& bytes, size_t index) const {
        return bytes[index].data() - spans_[index].begin;
    }

    // Between guards that must not be written.
    std::vector<Bytes> run_guarded(const Device& device, const StepLaunch& launch) const {
        const GuardedBuffer workspace(device, {0, launch.workspace_bytes()});
        workspace.poison();
        workspace.upload();
        StepBuffers pointers{};
        for (size_t i = 0; i < buffers_.size(); ++i) {
            std::ranges::copy(before[i], buffers_[i].host() + spans_[i].begin);
            buffers_[i].upload();
            pointers[i] = buffers_[owner(i)].device();
        }
        // Real threads are slow to meet on a busy machine, so most cases take their tasks in turn.
        const auto in_turn = [](void*, int64_t count, ThreadPool::Task task, void* state) {
            for (int64_t i = 0; i < count; ++i) task(state, i);
        };
        launch.run(pointers, workspace.device(),
                   {.pool = step_.seed % 32 == 0 ? ThreadPool{} : ThreadPool{in_turn}});
        workspace.download();
        REQUIRE(workspace.is_poisoned({0, launch.workspace_bytes()}));
        std::vector<Bytes> after;
        for (size_t i = 0; i < buffers_.size(); ++i) {
            buffers_[i].download();
            after.emplace_back(buffers_[i].host() + spans_[i].begin,
                               buffers_[i].host() + spans_[i].end);
            REQUIRE(buffers_[i].is_poisoned(spans_[i]));
        }
        return after;
    }

    // On the CPU, beside pages that must not even be read, and with the tasks in another order.
    std::vector<Bytes> run_fenced(const StepLaunch& launch, bool at_end) const {
        const Fenced workspace({0, launch.workspace_bytes()}, at_end);
        std::deque<Fenced> fenced;
        StepBuffers pointers{};
        for (size_t i = 0; i < spans_.size(); ++i) {
            std::ranges::copy(before[i],
                              fenced.emplace_back(spans_[i], at_end).origin() + spans_[i].begin);
            pointers[i] = fenced[owner(i)].origin();
        }
        const auto backwards = [](void*, int64_t count, ThreadPool::Task task, void* state) {
            for (int64_t i = count - 1; i >= 0; --i) task(state, i);
        };
        launch.run(pointers, workspace.origin(), {.pool = {backwards}});
        std::vector<Bytes> after;
        after.reserve(spans_.size());
        for (size_t i = 0; i < spans_.size(); ++i) {
            after.emplace_back(fenced[i].origin() + spans_[i].begin,
                               fenced[i].origin() + spans_[i].end);
        }
        return after;
    }

    std::vector<Bytes> before;

private:
    size_t owner(size_t index) const { return index == 1 && step_.is_in_place ? 0 : index; }

    const StepCase& step_;
    std::vector<Range> spans_;
    std::vector<GuardedBuffer> buffers_;
};

// Counts the elements, to tell that the bounds were not all loose.
struct StepTally {
    int64_t elements = 0;
    int64_t tightly_bounded = 0;
};

// Checks the stored elements, that no other byte changes, and that a second run gives the same
// bits.
void check_step(const Device& device, const StepCase& step, int64_t threads, StepTally& tally) {
    INFO("seed " << step.seed << " of kind " << step.problem.kind.index() << " on "
                 << device.info().isa << " with " << threads << " threads");
    Operands operands(device, step);
    const std::unique_ptr<StepLaunch> launch = device.prepare(step.problem, threads);
    std::vector<Bytes> after = operands.run_guarded(device, *launch);
    REQUIRE((after == (device.is_cpu() ? operands.run_fenced(*launch, step.seed % 4 != 1)
                                       : operands.run_guarded(device, *launch))));

    StepBuffers inputs{};
    for (size_t i = 0; i < after.size(); ++i) inputs[i] = operands.origin(operands.before, i);
    evaluate_step(step.problem, inputs, [&](const ExpectedElement& element) {
        const auto& [index, offset, real] = element;
        const StepOperand& operand = step_operand(step.problem, index);
        std::byte* found = operands.origin(after, index);
        if (!admits(real, operand, found, offset)) {
            const double value = operand.load(found, offset);
            FAIL("element " << offset << " of operand " << index << " is " << value << ", which is "
                            << value - real.value << " from " << real.value << " +- "
                            << real.error);
        }
        const int64_t size = size_of(operand.dtype);
        std::memcpy(found + offset * size, operands.origin(operands.before, index) + offset * size,
                    size);
        ++tally.elements;
        tally.tightly_bounded += real.error > 1e-4 * std::max(std::abs(real.value), 1.0) ? 0 : 1;
    });
    REQUIRE((after == operands.before));
}

}  // namespace

void check_steps(const Device& device, uint64_t first_seed, int64_t count, int64_t elements) {
    const auto check_all = [&](const std::vector<StepCase>& cases, double least_tight_share) {
        StepTally tally;
        for (size_t i = 0; i < cases.size(); ++i) {
            check_step(device, cases[i], 1 + i % 5 * 2, tally);
        }
        CHECK(static_cast<double>(tally.tightly_bounded) >=
              least_tight_share * static_cast<double>(tally.elements));
    };
    check_all(function_cases(elements / 4), 0.97);
    check_all(long_row_cases(2 * elements + 5, 3), 1);
    check_all(long_row_cases(elements / 64, 70), 1);
    check_all(norm_cases(), 1);
    check_all(chain_cases(), 1);
    check_all(shuffle_cases(), 1);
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
