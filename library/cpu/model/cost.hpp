// The terms that every family's cost is made of. They count cycles of one core, and only the ratios
// between instances matter.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/data/view.hpp"

namespace convops::cpu {

// Fixed costs, which vary little between processors.
inline constexpr double kForkJoinCycles = 4000;
inline constexpr double kTaskCycles = 600;  // to find a box, and to open its stages
inline constexpr double kKernelCallCycles = 60;
inline constexpr double kTileStartCycles = 8;  // to find the rows of a register tile
inline constexpr double kColdTileCycles = 30;  // the same, if it first waits for them to be loaded
inline constexpr double kSpilledTileCycles = 40;  // to store one that cannot stay in registers
inline constexpr double kRowStartCycles = 8;      // to start a loop along a row of pixels
inline constexpr double kSourceRowCycles = 3;     // for a depthwise tile to find its next row
inline constexpr double kListPixelCycles = 2;
inline constexpr double kSumLanesCycles = 8;  // of a vector
inline constexpr double kTransformCallCycles = 80;
inline constexpr double kPassSetupCycles = 150;  // to list the taps of a set of pixels

// To convert one vector as it is copied, to transpose it as well, and to gather one element.
inline constexpr double kCopyVectorCycles = 1.5;
inline constexpr double kTransposeVectorCycles = 6;
inline constexpr double kPackVectorCycles = 8;
inline constexpr double kGatherElementCycles = 1.5;
inline constexpr double kTransposeCodeCycles = 0.2;
inline constexpr double kRoundInSoftwareCycles = 2;  // to bf16, on top of the copy
inline constexpr double kSoftwareHalfCycles = 6;   // to convert one f16, with no instruction for it
inline constexpr double kPartialVectorCycles = 8;  // to store, where there are no masks

// As Intel publishes it: an instruction adds 16 words to each of 16 vectors of sums, in 16 cycles.
inline constexpr double kAmxDotsPerCycle = 16;

inline constexpr double kScaleBlockCycles = 2.5;  // for a vector of sums of a block of fixed16

// Prefetching hides the rest of a transfer behind arithmetic.
inline constexpr double kExposedShare = 0.5;

// The work of a whole problem.
struct Cycles {
    double arithmetic = 0;
    double setup = 0;    // calls, lists, and the starts and ends of tiles
    double staging = 0;  // conversions in the input and output stages
    double packing = 0;
    double memory = 0;  // waiting for operands

    double total() const { return arithmetic + setup + staging + packing + memory; }
};

constexpr double real(int64_t value) { return static_cast<double>(value); }

constexpr double bytes_of(const Tensor& tensor) {
    return real(tensor.size() * size_of(tensor.dtype));
}

// What is known of the instructions that make a kernel's products.
struct MultiplierPace {
    double products_per_cycle;  // each adds to a vector of sums
    double latency_cycles;
    // An instruction for pairs may be no faster than two for floats, so it needs a known rate. The
    // kernels for AMX have run only on a model of its instructions.
    bool is_proven = true;
    bool waits_for_loads = true;
};

template <class Args>
MultiplierPace pace_of(const Kernel<Args>& kernel, const CpuHardware& cpu) {
    const bool is_baseline = kernel.isa->needs == 0;  // which multiplies and adds apart
    const double fmas = cpu.fmas_per_cycle / (is_baseline ? 2 : 1);
    const double latency = cpu.fma_latency_cycles;
    const auto if_known = [&](double rate) {
        return MultiplierPace{rate > 0 ? rate : fmas, latency, rate > 0};
    };
    switch (kernel.types.multiplier) {
        case Multiplier::kFloats:
            break;
        case Multiplier::kBf16Dots:
            return if_known(cpu.bf16_dots_per_cycle);
        case Multiplier::kShortProducts:  // which are added apart
            return {kernel.isa->lanes == kMaxLanes ? cpu.wide_short_products_per_cycle
                                                   : cpu.short_products_per_cycle,
                    1};
        case Multiplier::kIntegerDots:
            return {cpu.integer_dots_per_cycle, latency};
        case Multiplier::kBf16Matrices:
            return if_known(cpu.bf16_matrices_per_cycle);
        case Multiplier::kIntegerMatrices:
            return {cpu.integer_matrices_per_cycle, latency};
        case Multiplier::kAmxTiles:
            return {kAmxDotsPerCycle, 0, false, false};
    }
    return {fmas, latency, kernel.isa->native_dtype != DType::kBF16 || cpu.bf16_dots_per_cycle > 0};
}

template <class Args>
double products_per_cycle(const Kernel<Args>& kernel, const CpuHardware& cpu) {
    return pace_of(kernel, cpu).products_per_cycle;
}

template <class Args>
bool is_unproven(const Kernel<Args>& kernel, const CpuHardware& cpu) {
    return !pace_of(kernel, cpu).is_proven;
}

// One step of a register tile, in vector instructions.
struct TileStep {
    double products;
    double loads;
    double accumulators;

    // Whichever of the multipliers, the load ports and the latency is the limit. Only the first
    // can be reached in full.
    template <class Args>
    double cycles(const Kernel<Args>& kernel, const CpuHardware& cpu) const {
        constexpr double kIssueCyclesPerLoad = 1.0 / 16;
        constexpr double kReachedShare = 0.8;
        const MultiplierPace pace = pace_of(kernel, cpu);
        const double multiplying_cycles = products / pace.products_per_cycle;
        if (!pace.waits_for_loads) return multiplying_cycles;
        const double waiting_cycles =
            std::max(loads / cpu.loads_per_cycle, pace.latency_cycles * products / accumulators);
        return std::max(multiplying_cycles, waiting_cycles / kReachedShare) +
               loads * kIssueCyclesPerLoad;
    }
};

// A step of a GEMM tile: it loads its terms of each row, and of each vector of columns.
template <class Args>
TileStep gemm_step(const Kernel<Args>& kernel, double rows) {
    const double vectors = real(kernel.vectors());
    const double words = real(kernel.reads.square_side);
    if (kernel.reads.interleaves()) rows = std::max(rows, words);
    return {rows * vectors, words * (rows / real(kernel.isa->words_per_load) + vectors),
            rows * vectors};
}

template <class Args>
double gemm_step_cycles(const Kernel<Args>& kernel, double rows, const CpuHardware& cpu) {
    return gemm_step(kernel, rows).cycles(kernel, cpu);
}

// The multiply-adds of a problem at the peak rate.
inline double peak_cycles(const Problem& problem, const Isa& isa, const CpuHardware& cpu) {
    return problem.work() / (cpu.fmas_per_cycle * real(isa.lanes));
}

// For each element of an operand to be converted to or from a block with `dim` in its lanes.
inline double staging_cycles(const Isa& isa, const Tensor& tensor, Dim dim) {
    const bool is_baseline = isa.needs == 0;
    const double converting = is_baseline && tensor.dtype == DType::kF16 ? kSoftwareHalfCycles : 0;
    if (is_contiguous(tensor, dim)) return converting + kCopyVectorCycles / real(isa.lanes);
    const bool transposes = std::ranges::find(tensor.strides, 1) != tensor.strides.end();
    return converting +
           (transposes ? kTransposeVectorCycles / real(isa.lanes) : kGatherElementCycles);
}

// For each element that Isa::encode_rows makes, in rows of `terms`.
inline double encoding_cycles(const Isa& isa, DType dtype, int64_t terms) {
    constexpr double kFixed16VectorCycles = 3.5;
    constexpr double kFixed16BlockCycles = 14;
    if (dtype != DType::kFixed16) {
        return kCopyVectorCycles * real(size_of(dtype)) / real(isa.lanes * kWordBytes);
    }
    return kFixed16VectorCycles / real(isa.lanes) +
           kFixed16BlockCycles / real(std::min(terms, kFixed16BlockTerms));
}

// A transposition takes as long for a few channels as for a vector of them, unless they are so few
// that shuffles take them. This is the factor on its cost for each element.
inline double narrowness(const Isa& isa, const Tensor& tensor, int64_t channels) {
    const bool by_shuffles = tensor.strides[kW] <= kMostInterleavedByShuffles;
    return by_shuffles ? 1 : std::max(real(isa.lanes) / real(channels), 1.0);
}

// The wait for bytes that come from the shared cache.
inline double streaming_cycles(double bytes, const CpuHardware& cpu) {
    return kExposedShare * bytes / cpu.l3_bytes_per_cycle;
}

// Workers that share out the channels of a pixel, rather than the pixels, leave half of them in the
// wrong core's cache for the next layer. And each one's prefetcher runs on into the other's part of
// every pixel, and takes those lines away.
inline double scatter_bytes(const Problem& problem) {
    constexpr double kOverrunBytes = 256;
    const Tensor& result = problem.result();
    if (result.strides[kC] != 1) return 0;
    return bytes_of(result) / 2 + real(pixel_count(result.dims)) * kOverrunBytes;
}

// The share of an axis's taps that is off the padding, roughly.
inline double share_off_padding(const Axis& axis) {
    const auto triangle = [&](int64_t pad) {
        const double padding = real(std::clamp<int64_t>(pad, 0, axis.extent()));
        return padding * (padding / real(axis.dilation) + 1) / (2 * real(axis.stride));
    };
    // An axis may end before its windows have left the padding.
    const auto lost = [&](int64_t pad) {
        return triangle(pad) - triangle(std::min(pad, axis.extent()) - axis.out * axis.stride);
    };
    const double all = real(axis.out) * real(axis.kernel);
    return std::max(1 - (lost(axis.pad) + lost(axis.overhang())) / all, 1 / real(axis.kernel));
}

// The wait for weights beyond what `busy_cycles` of arithmetic hide. In a network they are cold:
// the first reading comes from memory, and later ones from the shared cache if they fit there.
inline double weight_wait_cycles(double bytes, double readings, double busy_cycles,
                                 const CpuHardware& cpu) {
    constexpr double kNeverHidden = 0.2;
    const double again =
        bytes > real(cpu.l3_bytes) / 2 ? cpu.memory_bytes_per_cycle : cpu.l3_bytes_per_cycle;
    const double fetching = bytes / cpu.memory_bytes_per_cycle + (readings - 1) * bytes / again;
    return std::max(fetching - busy_cycles, 0.0) + kNeverHidden * std::min(fetching, busy_cycles);
}

}  // namespace convops::cpu
