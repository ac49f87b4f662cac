// Which problems the transforms take, how they are cut up, and what that is expected to cost.
#include "cpu/data/simplify.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/fft/fft_conv.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kMostPanelChannels = 16;

}  // namespace

// Every filter's spectrum is as large as a block, however few its taps.
Verdict FftConv::check(const Request& request, const Config& config) {
    constexpr int64_t kMostSpectraBytes = 1 << 28;
    constexpr int64_t kMostGrowth = 8;  // of weights that are larger than that
    if (const Verdict verdict = BlockTiling::check(request, config); !verdict) return verdict;
    const Problem& problem = request.problem;
    const double growth = real(BlockTiling(problem, config).size()) / real(problem.taps());
    const double bytes = growth * real(problem.w.size()) * real(config.isa->real_bytes());
    if (bytes > kMostSpectraBytes && growth > kMostGrowth) {
        return refuse("needs transformed weights of at most {} bytes, or {} times their own size",
                      kMostSpectraBytes, kMostGrowth);
    }
    return check_staged_bytes(bytes / real(problem.result().channels()));
}

FftConv::FftConv(const Request& request, const Config& config)
    : problem_(simplified(request.problem)),
      cpu_(request.hardware.cpu),
      geometry_(problem_),
      transform_(problem_, config, cpu_),
      has_plain_weights_(!request.options.packed_weights),
      panels_(ceil_div(outputs(), kMostPanelChannels)),
      panel_width_(ceil_div(outputs(), panels_)),
      // Each instruction set rounds the spectra in its own way, and has an order of its own.
      packed_format_(packed_format_id(request.problem, std::string("fft.") + config.isa->name,
                                      {tiling().weights_layout()})),
      partition_(work(), request),
      packs_in_tasks_(has_plain_weights_ && gains_by_packing_in_tasks()) {
    const int64_t blocks = pixel_count(partition_.largest());
    const int64_t groups = partition_.largest()[kC];
    Scratch scratch;
    transform_.reserve(scratch);
    if (!packs_in_tasks_) {
        packing_scheduler_ = TaskScheduler(team_for(packing_cycles(), partition_.team().size),
                                           problem_.result().channels(), scratch);
    }
    if (!is_depthwise()) {
        sources_ =
            scratch.reserve_reals(isa(), transform_.spectra_reals(blocks * groups * inputs()));
        sums_ =
            scratch.reserve_reals(isa(), transform_.spectra_reals(blocks * groups * panel_width_));
    }
    if (packs_in_tasks_) own_panels_ = scratch.reserve_reals(isa(), groups * panel_reals());
    scheduler_ = TaskScheduler(partition_, scratch);
}

// A box's blocks share one reading of the weights, but their own spectra must be kept meanwhile.
// The two weigh the same when there are as many blocks as channels. Each extra part of the panels
// transforms the source again.
Work FftConv::work() const {
    constexpr int64_t kMostBoxBlocks = 16;
    const WorkAxis groups = transform_.group_axis();
    const int64_t block_bytes = groups.most * (inputs() + panel_width_) * transform_.block_bytes();
    const int64_t wanted = std::min({inputs(), outputs(), kMostBoxBlocks});
    const int64_t blocks = std::clamp<int64_t>(2 * held_bytes(cpu_) / block_bytes, 1, wanted);
    const double source_cycles = real(tiling().block_count()) * real(geometry_.source.channels()) *
                                 transform_.transform_cycles();
    const double rough_cycles = cycles(std::min(blocks, tiling().block_count()), 1).total();
    return {
        .pixels = {.dims = tiling().blocks(),
                   .most = is_depthwise() ? kUnbounded : blocks,
                   .reread_bytes = real(packed_bytes())},
        .channels = groups,
        .columns = {.extent = panels_, .reread_bytes = source_cycles / streaming_cycles(1, cpu_)},
        .cycles = rough_cycles + (has_plain_weights_ ? packing_cycles() : 0)};
}

// The spectra then never go to memory. A worker keeps its panels for as long as its tasks read
// them.
bool FftConv::gains_by_packing_in_tasks() const {
    const int64_t bytes = partition_.largest()[kC] * panel_reals() * isa().real_bytes();
    const bool are_kept =
        partition_.largest_columns() == 1 &&
        (inputs() == 1 || partition_.channel_parts() >= partition_.team().workers);
    return (are_kept || partition_.boxes() == 1) && bytes <= held_bytes(cpu_);
}

double FftConv::packing_cycles() const {
    const double filters = real(problem_.w.size() / problem_.taps());
    return filters * transform_.transform_cycles() +
           transform_.staging_cycles(problem_.w, tiling().taps(), real(problem_.w.size()), filters);
}

// All but the weights' part.
Cycles FftConv::cycles(int64_t box_blocks, int64_t box_groups) const {
    const Tensor& result = problem_.result();
    const double blocks = real(tiling().block_count());
    const double source_blocks = blocks * real(geometry_.source.channels());
    const double result_blocks = blocks * real(result.channels());
    const double source_elements = tiling().source_elements() * real(geometry_.source.channels());
    Cycles cycles{
        .arithmetic = (source_blocks + result_blocks) * transform_.transform_cycles(),
        .staging = transform_.staging_cycles(geometry_.source, tiling().source({}), source_elements,
                                             source_blocks) +
                   transform_.staging_cycles(result, tiling().results({}), real(result.size()),
                                             result_blocks),
        // Nothing is computed while a block is staged.
        .memory = (bytes_of(geometry_.source) + bytes_of(result)) / cpu_.l3_bytes_per_cycle};
    if (problem_.has_epilogue()) {
        cycles.staging += real(result.size()) * kCopyVectorCycles / real(isa().lanes);
    }
    if (is_depthwise()) return cycles;
    cycles.arithmetic += blocks / real(box_blocks) * real(problem_.groups * panels_) *
                         transform_.product_cycles(box_blocks, panel_width_, real(inputs()));
    cycles.memory += transform_.spectra_cycles(
        source_blocks * real(1 + panels_) / 2 + result_blocks,
        box_groups * (box_blocks * (inputs() + panel_width_) + inputs() * panel_width_));
    return cycles;
}

Requirements FftConv::requirements() const {
    const Coord box = partition_.largest();
    Cycles all = cycles(ceil_div(tiling().block_count(), partition_.boxes()), box[kC]);
    const double weight_bytes = real(packed_bytes());
    if (packs_in_tasks_) {
        const int64_t sharing = ceil_div(partition_.team().workers, partition_.channel_parts());
        all.packing = packing_cycles() * real(std::min(sharing, partition_.boxes()));
    } else {
        if (has_plain_weights_) {
            all.packing = packing_cycles() + weight_bytes / cpu_.memory_bytes_per_cycle;
        }
        const double readings = is_depthwise() ? 1 : real(partition_.boxes());
        all.memory += weight_wait_cycles(weight_bytes, readings, 0, cpu_);
    }

    Requirements requirements = partition_.estimate(with_margin(all));
    requirements.packing_workspace_bytes = packing_scheduler_.workspace_bytes();
    requirements.workspace_bytes =
        std::max(scheduler_.workspace_bytes(), requirements.packing_workspace_bytes);
    requirements.packed_bytes = packs_in_tasks_ ? 0 : packed_bytes();
    requirements.packed_format = packed_format_;
    requirements.accuracy = tiling().accuracy();
    return requirements;
}

}  // namespace convops::cpu
