#include "gpu/runtime/step_launch.hpp"

#include "gpu/runtime/launch.hpp"

namespace convops::gpu {
namespace {

template <class Params>
class KernelLaunch final : public StepLaunch {
public:
    KernelLaunch(const Kernel<Params>& kernel, const GpuHardware& gpu, const Params& params,
                 const Grid& grid)
        : kernel_(kernel), ordinal_(gpu.ordinal), params_(params), grid_(grid) {
        const DeviceScope scope(ordinal_);
        runtime::load(kernel.entry, grid.shared_bytes);
    }

    void run(const StepBuffers& buffers, std::byte*, const Queue& queue) const override {
        const DeviceScope scope(ordinal_);
        Params bound = params_;
        bound.buffers = buffers;
        launch(kernel_, grid_, bound, queue);
    }

private:
    Kernel<Params> kernel_;
    int32_t ordinal_;
    Params params_;
    Grid grid_;
};

template <class Problem>
std::unique_ptr<StepLaunch> launch_by_items(const Kernel<ItemParams<Problem>>& kernel,
                                            const GpuHardware& gpu, const Problem& problem,
                                            const Dims& items) {
    const ItemParams<Problem> params{problem, IndexSplitter(items)};
    const Grid grid{blocks_for(params.items.count, kernel.threads, gpu)};
    return std::make_unique<KernelLaunch<ItemParams<Problem>>>(kernel, gpu, params, grid);
}

void list_instructions(RowParams& params) {
    const RowProblem& problem = params.problem;
    std::array<InstructionSet, kMaxInstructions> needed{};
    for (int i = 0; i < problem.program.size; ++i) {
        const Instruction& step = problem.program.instructions[i];
        InstructionSet arguments = 0;
        for (int k = 0; k < step.argument_count(); ++k) arguments |= needed[step.arguments[k]];
        if (step.kind == Instruction::Kind::kReduce) {
            params.before_reduction[i] = arguments;
            continue;
        }
        needed[i] = arguments | InstructionSet{1} << i;
        if (step.kind != Instruction::Kind::kStore) continue;
        bool is_per_row = true;
        for (int axis = 0; axis < kMaxRank; ++axis) {
            is_per_row = is_per_row && (params.elements.dims[axis] == 1 ||
                                        problem.operands[step.operand].strides[axis] == 0);
        }
        (is_per_row ? params.row_stores : params.element_stores) |= needed[i];
    }
}

// Neighbouring threads take neighbours along the innermost axis, be that within a row or across
// rows. Teams grow beyond that until the device is full.
void form_teams(RowParams& params, int64_t threads, const GpuHardware& gpu) {
    constexpr int64_t kBlocksToFillMultiprocessor = 4;
    const auto rounded = [](int64_t count) {
        return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
    };
    const bool is_inner = params.elements.dims.back() > 1;
    const int64_t neighbours = std::min(rounded(params.problem.dims.back()), gpu.warp_size);
    const int64_t filling = rounded(
        ceil_div(gpu.multiprocessors * kBlocksToFillMultiprocessor * threads, params.rows.count));
    const int64_t size =
        std::min({std::max(filling, is_inner ? neighbours : 1),
                  is_inner ? threads : threads / neighbours, rounded(params.elements.count)});
    params.team_size = static_cast<int>(size);
    params.member_step = is_inner || size == 1 ? 1 : static_cast<int>(threads / size);
}

std::unique_ptr<StepLaunch> launch_by_rows(const Kernel<RowParams>& kernel, const GpuHardware& gpu,
                                           const RowProblem& problem) {
    Dims rows = problem.dims;
    Dims elements = problem.dims;
    for (int axis = 0; axis < kMaxRank; ++axis) {
        (problem.is_reduced[axis] ? rows : elements)[axis] = 1;
    }
    RowParams params{problem, IndexSplitter(rows), IndexSplitter(elements)};
    list_instructions(params);
    form_teams(params, kernel.threads, gpu);
    const Grid grid{.blocks = blocks_for(params.rows.count, kernel.threads / params.team_size, gpu),
                    .shared_bytes = params.shared_bytes(kernel.threads)};
    return std::make_unique<KernelLaunch<RowParams>>(kernel, gpu, params, grid);
}

}  // namespace

std::unique_ptr<StepLaunch> prepare_step(const StepKernels& kernels, const GpuHardware& gpu,
                                         const StepProblem& problem) {
    const auto prepare = [&]<class Kind>(const Kind& kind) {
        if constexpr (std::is_same_v<Kind, RowProblem>) {
            return launch_by_rows(kernels.rows, gpu, kind);
        } else if constexpr (std::is_same_v<Kind, LookupProblem>) {
            return launch_by_items(kernels.lookup, gpu, kind, kind.dims);
        } else {
            const auto& [depth, height, width] = kind.axes;
            const int64_t inner = kind.result.strides[1] == 1 ? kind.channels : 1;
            return launch_by_items(
                kernels.resample, gpu, kind,
                {kind.batch, kind.channels / inner, depth.out, height.out, width.out, inner});
        }
    };
    return std::visit(prepare, problem.kind);
}

}  // namespace convops::gpu
