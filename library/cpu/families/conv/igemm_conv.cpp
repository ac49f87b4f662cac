#include "cpu/families/conv/igemm_conv.hpp"

#include "core/catalog/sum_limits.hpp"
#include "cpu/data/simplify.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

bool has_few_inputs(const Problem& problem) {
    return problem.groups == 1 && problem.source().channels() < kFewChannels;
}

int64_t outputs_per_group(const Problem& problem) {
    return problem.result().channels() / problem.groups;
}

// The other half of a group's last pair would be the next group's, and might be a NaN.
Verdict check_whole_words(const Problem& problem, const IgemmKernel& kernel) {
    const int64_t inputs = problem.source().channels() / problem.groups;
    if (!kernel.reads.whole_words || problem.is_quantized() || problem.groups == 1 ||
        inputs % kernel.shape.kr == 0) {
        return accept();
    }
    return refuse("needs an even number of inputs per group, not {}", inputs);
}

bool is_left_to_tuning(const IgemmConv::Config& config, const CpuHardware& cpu) {
    return config.block_scale != 1 || is_unproven(config.kernel, cpu);
}

}  // namespace

Verdict IgemmConv::for_dense(const Problem& problem, const IgemmKernel& kernel) {
    if (has_few_inputs(problem)) return refuse("needs at least {} inputs, or groups", kFewChannels);
    return for_several_taps(problem, kernel);
}

Verdict IgemmConv::for_pointwise(const Problem& problem, const IgemmKernel& kernel) {
    if (problem.taps() != 1) return refuse("needs one tap, not {}", problem.taps());
    return for_any_layer(problem, kernel);
}

Verdict IgemmConv::for_few_inputs(const Problem& problem, const IgemmKernel& kernel) {
    if (!has_few_inputs(problem)) {
        return refuse("needs one group of fewer than {} inputs", kFewChannels);
    }
    return for_several_taps(problem, kernel);
}

Verdict IgemmConv::for_small_images(const Problem& problem, const IgemmKernel& kernel) {
    constexpr int64_t kMostWindowsAcross = 8;
    const Axis& width = problem.axes[2];
    if (problem.groups != 1) return refuse("needs one group");
    if (problem.padding != Padding::kZeros || width.pad <= 0) {
        return refuse("needs rows padded with zeros");
    }
    for (const Axis& axis : problem.axes) {
        if (axis.in > kMostWindowsAcross * axis.extent() || axis.extent() > 3 * axis.in) {
            return refuse("needs an image from a third of a window to {} windows across",
                          kMostWindowsAcross);
        }
    }
    return for_any_layer(problem, kernel);
}

Verdict IgemmConv::for_several_taps(const Problem& problem, const IgemmKernel& kernel) {
    if (problem.taps() == 1) return refuse("needs more than one tap");
    return for_any_layer(problem, kernel);
}

Verdict IgemmConv::for_few_outputs(const Problem& problem, const IgemmKernel&) {
    if (outputs_per_group(problem) < kFewChannels) return accept();
    return refuse("needs fewer than {} outputs per group, not {}", kFewChannels,
                  outputs_per_group(problem));
}

Verdict IgemmConv::for_narrow_groups(const Problem& problem, const IgemmKernel& kernel) {
    if (!problem.is_quantized()) return check_narrow(problem, kernel.shape.kr, kernel.shape.nr);
    if (problem.groups == 1) return refuse("needs more than one group");
    return check_narrow(problem, 1, kernel.shape.nr / 2);
}

Verdict IgemmConv::for_any_layer(const Problem& problem, const IgemmKernel& kernel) {
    return check_fills_tile(WeightPanels::merged_outputs(problem, kernel.isa->lanes), kernel);
}

Verdict IgemmConv::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (config.kernel.types.a == DType::kFixed16 && !request.options.allows_fixed16()) {
        return refuse("needs the fixed16 permission");
    }
    if (const Verdict verdict = config.scope(problem, config.kernel); !verdict) return verdict;
    if (const Verdict verdict = check_short_sums(problem); !verdict) return verdict;
    Verdict verdict = check_operand_dtype(problem.w, "weights", config.kernel.types.b);
    if (verdict) verdict = check_whole_words(problem, config.kernel);
    if (verdict) verdict = check_tileable(problem);
    return verdict ? check_system_allows(*config.kernel.isa) : verdict;
}

TimeBound IgemmConv::time_bound(const Request& request, const Config& config) {
    const CpuHardware& cpu = request.hardware.cpu;
    if (is_left_to_tuning(config, cpu) || !check(request, config)) return {.may_be_chosen = false};
    return {least_seconds(IgemmBox::ideal_cycles(request.problem, config.kernel, config.order, cpu),
                          request)};
}

IgemmConv::IgemmConv(const Request& request, const Config& config)
    : problem_(simplified(request.problem)),
      packs_on_each_run_(!request.options.packed_weights),
      unproven_(is_left_to_tuning(config, request.hardware.cpu)),
      op_(problem_, config.kernel, config.order, config.block_scale, request),
      packed_format_(op_.panels().format(request.problem)),
      partition_(work(request), request) {
    Scratch scratch;
    op_.reserve(scratch, partition_.largest());
    scheduler_ = TaskScheduler(partition_, scratch);
}

Verdict IgemmConv::check_blocking() const {
    return check_staged_bytes(op_.padded_bytes(partition_.largest()));
}

// Each extra box reads the weights again. Each extra part of the panels reads the source again, and
// leaves a pixel's results in two caches for the next layer.
Work IgemmConv::work(const Request& request) const {
    const WeightPanels& panels = op_.panels();
    const IgemmBlocking& blocking = op_.blocking();
    const CpuHardware& cpu = request.hardware.cpu;
    const double source_bytes = bytes_of(problem_.source());
    const double result_bytes = bytes_of(problem_.result());
    const double packing = blocking.packs_in_boxes ? panels.packing_cycles() : 0;
    const double shared_source_bytes = problem_.groups == 1 ? source_bytes : 0;
    return {.pixels = {.dims = problem_.result().dims,
                       .most = blocking.box_pixels,
                       .least = blocking.packs_in_boxes ? kUnbounded : op_.least_box_pixels(),
                       .reread_bytes = real(panels.bytes())},
            .channels = {.extent = panels.count(),
                         .most = blocking.box_panels,
                         .reread_bytes = shared_source_bytes + scatter_bytes(problem_)},
            .cycles =
                op_.least_cycles() + packing + streaming_cycles(source_bytes + result_bytes, cpu)};
}

Requirements IgemmConv::requirements() const {
    const Coord largest = partition_.largest();
    Cycles cycles = op_.cycles(largest, partition_.boxes(), partition_.channel_parts());
    if (packs_on_each_run_) cycles.packing = op_.panels().packing_cycles();
    Requirements requirements =
        partition_.estimate(cycles, op_.tile_fill(largest, partition_.boxes()));
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = op_.blocking().packs_in_boxes ? 0 : op_.panels().bytes();
    requirements.packed_format = packed_format_;
    if (op_.kernel().types.a == DType::kFixed16) {
        requirements.accuracy.norm_factor = kFixed16NormFactor;
    }
    requirements.unproven = unproven_;
    return requirements;
}

void IgemmConv::pack(const void* weights, void* packed, const Queue& queue) const {
    const WeightPanels& panels = op_.panels();
    const Team team = team_for(panels.packing_cycles(), partition_.team().size);
    parallel_items(queue.pool, team, panels.stored_count(), [&](int64_t index) {
        panels.pack(weights, index, static_cast<std::byte*>(packed) + index * panels.panel_bytes());
    });
}

void IgemmConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    op_.run(partition_, scheduler_, buffers, workspace, queue);
}

}  // namespace convops::cpu
