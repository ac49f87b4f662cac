// What an indirect GEMM is expected to cost.
#include "cpu/data/simplify.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/conv/igemm_box.hpp"

namespace convops::cpu {
namespace {

// A pass ends on half a tile's worth of short rows, on average.
double count_tiles(double pixel_visits, double passes, const IgemmKernel& kernel) {
    return std::max(pixel_visits / real(kernel.shape.mr) + passes / 2, passes);
}

struct TileCost {
    double step_cycles;   // with its weights in L1
    double weight_bytes;  // that a step loads
    double setup_cycles;
};

// Of all the panels of a group.
struct PanelShares {
    double computed = 1;  // of their columns
    double spilled = 0;   // of their tiles
};

// Sums over the lanes are stored from memory, and without masks so is a ragged last panel.
PanelShares panel_shares(const Problem& problem, const IgemmKernel& kernel) {
    constexpr double kSecondPassVectors = 0.5;  // what a narrower last tile costs, to read A again
    if (kernel.lanes == LaneLayout::kSourceChannels) return {.spilled = 1};
    const int64_t outputs = problem.result().channels() / problem.groups;
    const int64_t left = outputs % kernel.shape.nr;
    if (kernel.lanes != LaneLayout::kResultChannels || problem.is_quantized() || left == 0) {
        return {};
    }
    const double last_panel = 1 / real(ceil_div(outputs, kernel.shape.nr));
    PanelShares shares;
    if (!kernel.isa->masks_tails && left != kernel.shape.last_nr) shares.spilled = last_panel;
    if (left <= kernel.shape.last_nr) {
        const double vectors = real(kernel.shape.last_nr / kernel.isa->lanes) + kSecondPassVectors;
        shares.computed -= last_panel * (1 - vectors / real(kernel.vectors()));
    }
    return shares;
}

// Of a tile of `rows` pixels, each with `taps` taps of `depth` channels.
TileCost tile_cost(const Problem& problem, const IgemmKernel& kernel, PassOrder order, double rows,
                   int64_t depth, double taps, const CpuHardware& cpu) {
    constexpr double kSegmentCycles = 3;
    const KernelShape& shape = kernel.shape;
    double vectors = real(kernel.vectors());  // accumulators in a row
    double row_finish = vectors * (problem.is_quantized() ? requantizing_cycles(problem) : 1) + 1;
    if (kernel.lanes == LaneLayout::kSourceChannels) {
        vectors = real(shape.nr);
        row_finish = vectors + kSumLanesCycles;
    } else if (kernel.lanes == LaneLayout::kGroups) {
        vectors = real(shape.kr);
        row_finish = (vectors + 1) * real(ceil_div(depth, shape.kr));
    } else if (kernel.lanes == LaneLayout::kGroupsOfCodes) {
        row_finish += 2 * vectors;  // to order its lanes
    }
    if (order == PassOrder::kByTap) {  // its sums go to L2 and back for each tap
        row_finish += 2 * real(shape.nr * kernel.isa->real_bytes()) / cpu.l2_bytes_per_cycle;
    }
    if (kernel.types.a == DType::kFixed16) {
        row_finish +=
            taps * real(ceil_div(depth, kFixed16BlockTerms)) * vectors * kScaleBlockCycles;
    }
    TileStep step{rows * vectors, rows + vectors, rows * vectors};
    if (kernel.lanes == LaneLayout::kResultChannels) step = gemm_step(kernel, rows);
    // Widening a vector of 16-bit weights takes the place of about one product.
    const bool widens = size_of(kernel.types.b) < size_of(kernel.types.a);
    if (widens) {
        step.products += vectors * (kernel.types.b == DType::kF16 ? cpu.f16_widening_products : 1);
    }
    // Sums that are made 2x2 are shuffled into rows.
    if (kernel.reads.interleaves()) row_finish += vectors / cpu.fmas_per_cycle;
    const int64_t column_bytes =
        kernel.step_words() * kernel.word_terms() * size_of(kernel.types.b);
    const PanelShares shares = panel_shares(problem, kernel);
    row_finish += shares.spilled * kPartialVectorCycles / 2;
    // Short segments join, or overlap.
    double segments =
        depth < kMaxLanes && kernel.lanes != LaneLayout::kGroupsOfCodes ? taps / 3 : taps;
    // A tile that takes a few members of each group at a time reads all its taps again.
    if (kernel.lanes == LaneLayout::kGroups) segments += taps * real(ceil_div(depth, shape.kr) - 1);
    return {.step_cycles = shares.computed * step.cycles(kernel, cpu),
            .weight_bytes = vectors * real(kernel.isa->lanes * column_bytes),
            .setup_cycles = segments * kSegmentCycles + rows * row_finish + kTileStartCycles +
                            shares.spilled * kSpilledTileCycles};
}

// Of a tile, for each tap.
double count_steps(const Problem& problem, const WeightPanels& panels, const IgemmKernel& kernel) {
    const KernelShape& shape = kernel.shape;
    const double steps =
        real(panels.span_elements()) / real(panels.span_taps() * shape.nr * shape.kr);
    const double at_once = real(kernel.reads.words_at_once);
    if (at_once == 1) return steps;
    const Axis& width = problem.axes[2];
    const bool joins = problem.groups == 1 && !problem.writes_x() && width.dilation == 1;
    const double taps = joins ? real(width.kernel) : 1;
    return std::ceil(steps * taps / at_once) * at_once / taps;
}

}  // namespace

double IgemmBox::least_cycles() const {
    const double products = real(panels_.count() * panels_.spans() * panels_.span_elements()) /
                            real(kernel_.isa->lanes * kernel_.step_words() * kernel_.word_terms());
    return products * real(pixel_count(problem_.y.dims)) / products_per_cycle(kernel_, cpu_);
}

IgemmBox::PassCounts IgemmBox::count_passes(const Coord& largest, int64_t boxes) const {
    const bool by_tap = order_ == PassOrder::kByTap;
    PassCounts counts{.passes = real(boxes),
                      .tap_visits = real(pixel_count(problem_.y.dims)) * real(problem_.taps())};
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        const double size = real(largest[kD + a]);
        const double phases = std::min(real(geometry_.axes[a].phase_count()), size);
        if (order_ == PassOrder::kPadded) {
            counts.tap_visits *= real(geometry_.axes[a].result_size()) / real(axis.out) /
                                 real(geometry_.axes[a].phase_count());
            counts.passes *= phases;
            continue;
        }
        const int64_t padding =
            std::max<int64_t>(axis.pad, 0) + std::max<int64_t>(axis.overhang(), 0);
        const double reach = real(geometry_.backward ? axis.extent() - 1 : padding);
        const double borders = reach / real(axis.dilation * axis.stride) * size /
                               real(geometry_.axes[a].result_size());
        counts.tap_visits *= share_off_padding(axis);
        counts.passes *= by_tap ? real(axis.kernel) : std::min(phases + borders, size);
    }
    counts.pixel_visits = by_tap ? counts.tap_visits : real(pixel_count(problem_.result().dims));
    counts.tiles = count_tiles(counts.pixel_visits, counts.passes, kernel_);
    return counts;
}

double IgemmBox::tile_fill(const Coord& largest, int64_t boxes) const {
    const PassCounts counts = count_passes(largest, boxes);
    return counts.pixel_visits / (counts.tiles * real(kernel_.shape.mr));
}

// Whether a tile's pixels all fall into one set of L1, which has too few ways for them.
bool IgemmBox::thrashes_l1(double rows) const {
    const Tensor& source = geometry_.source;
    const int64_t stride = geometry_.backward ? 1 : problem_.axes[2].stride;
    return input_.in_place() && source.dims[kW] > 1 && rows > real(cpu_.l1_bytes / kWayBytes) &&
           source.strides[kW] * stride * size_of(source.dtype) % kWayBytes == 0;
}

// One box and one pass, with nothing to stage. Every term of `cycles` only grows from there.
Cycles IgemmBox::ideal_cycles(const Problem& problem, const IgemmKernel& kernel, PassOrder order,
                              const CpuHardware& cpu) {
    if (order == PassOrder::kPadded && problem.writes_x()) return {};
    const ConvGeometry geometry(problem);
    const WeightPanels panels(problem, geometry, kernel);
    double tap_visits = real(pixel_count(problem.y.dims)) * real(problem.taps());
    for (const Axis& axis : problem.axes) {
        if (order != PassOrder::kPadded && axis.kernel > 1) tap_visits *= share_off_padding(axis);
    }
    const double pixel_visits =
        order == PassOrder::kByTap ? tap_visits : real(pixel_count(problem.result().dims));
    const double tiles = real(panels.count()) * count_tiles(pixel_visits, 1, kernel);
    const double taps = tap_visits / pixel_visits;
    const int64_t depth = panels.depth();
    const TileCost tile = tile_cost(problem, kernel, order,
                                    pixel_visits * real(panels.count()) / tiles, depth, taps, cpu);
    Cycles cycles{
        .arithmetic = tiles * taps * real(depth) / real(kernel.shape.kr) * tile.step_cycles,
        .setup = tiles * tile.setup_cycles + kKernelCallCycles + kPassSetupCycles +
                 pixel_visits * kListPixelCycles,
        .memory = streaming_cycles(least_source_bytes(problem) + bytes_of(problem.result()), cpu)};
    const double weight_bytes = real(panels.count()) * real(problem.taps()) *
                                real(depth * kernel.shape.nr * panels.element_bytes());
    cycles.memory += weight_wait_cycles(weight_bytes, 1, cycles.arithmetic, cpu);
    return cycles;
}

Cycles IgemmBox::cycles(const Coord& largest, int64_t boxes, int64_t panel_parts) const {
    constexpr double kListTapCycles = 6;
    constexpr double kStarvedStepCycles = 2;
    constexpr double kThrashingFactor = 1.4;
    const KernelShape& shape = kernel_.shape;
    const PassCounts counts = count_passes(largest, boxes);
    const int64_t depth = panels_.depth();
    const double rows = std::min(counts.pixel_visits / counts.tiles, real(shape.mr));
    const double steps = count_steps(problem_, panels_, kernel_);
    const double taps = counts.tap_visits / counts.pixel_visits;
    const double k_blocks = real(ceil_div(depth, blocking_.kc));

    const TileCost tile = tile_cost(problem_, kernel_, order_, rows, depth, taps, cpu_);
    const int64_t block_bytes = blocking_.nc_panels * panels_.panel_bytes();
    const double from_l2 =
        block_bytes <= cpu_.l1_bytes / 2 ? 0 : tile.weight_bytes / cpu_.l2_bytes_per_cycle;
    const double step =
        std::max(tile.step_cycles, from_l2) * (thrashes_l1(rows) ? kThrashingFactor : 1);
    // Passes at a border have too few pixels to hide latency, or to pay for fetching the weights.
    const double starved_passes = order_ == PassOrder::kByTap ? 0 : counts.passes - real(boxes);

    const double panels = real(panels_.count()) * (needs_window_sums(problem_) ? 2 : 1);
    const double blocks = real(panel_parts * ceil_div(largest[kC], blocking_.nc_panels)) * k_blocks;
    const double listed_taps =
        order_ == PassOrder::kByTap ? 1 : taps * (has_single_terms_ ? real(depth) : 1);
    const double listing = counts.passes * (kPassSetupCycles + listed_taps * kListTapCycles) +
                           counts.pixel_visits * kListPixelCycles;
    const Coord staged = staged_sizes(largest);
    Cycles cycles{
        .arithmetic =
            panels * taps * steps * (counts.tiles * step + starved_passes * kStarvedStepCycles),
        .setup = panels * counts.tiles * k_blocks * tile.setup_cycles +
                 blocks * counts.passes * kKernelCallCycles +
                 (problem_.taps() > 1 ? blocks : 1) * listing,
        .staging =
            input_.cycles(real(pixel_count(staged) * staged[kC])) * real(boxes * panel_parts) +
            (input_.in_place() ? 0 : real(boxes * panel_parts) * kPassSetupCycles) +
            std::visit([](const auto& stage) { return stage.cycles(); }, output_),
        .memory = streaming_cycles(bytes_of(geometry_.source) + bytes_of(problem_.result()), cpu_)};
    if (kernel_.reads.interleaves()) {
        // Each call interleaves each group's rows, with a shuffle and a store for two of them.
        const double groups = real(ceil_div(geometry_.source.channels(), depth));
        cycles.staging +=
            std::max(blocks / k_blocks, groups) * counts.tap_visits * steps / cpu_.fmas_per_cycle;
    }
    cycles.memory += weight_wait_cycles(real(panels_.bytes()), 1, cycles.arithmetic, cpu_);
    return cycles;
}

}  // namespace convops::cpu
