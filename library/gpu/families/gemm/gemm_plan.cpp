// Which problems a GEMM takes, how it cuts them up, and what that is expected to cost.
#include "core/catalog/sum_limits.hpp"
#include "core/problem/names.hpp"
#include "gpu/families/gemm/gemm.hpp"

namespace convops::gpu {
namespace {

constexpr int64_t kMostPhases = 4096;
constexpr int64_t kMostExtent = int64_t{1} << 30;

int64_t load_width(const GemmKernel& kernel) {
    return kernel.tile.load_bytes / size_of(kernel.dtype);
}

bool is_tf32(const GemmKernel& kernel) {
    const Unit unit = kernel.tile.unit;
    return kernel.dtype == DType::kF32 && (unit == Unit::kMma || unit == Unit::kTma);
}

// Ada's and Hopper's fp8 instructions keep 14 bits of each sum, counted from its largest term.
bool truncates_sums(const GemmKernel& kernel) {
    return is_fp8(kernel.dtype) && (kernel.tile.unit == Unit::kQmma || kernel.tile.is_persistent());
}

// The multiply-adds that a multiprocessor can keep up in a cycle.
double fma_per_cycle(const GemmKernel& kernel, const GpuHardware& gpu) {
    constexpr double kMostForMmaSync = 1300;  // on Hopper it reaches under two thirds of the peak
    // Over that of 16-bit elements. The fp8 kernels that do not truncate use f16 on most chips.
    const bool widens = is_fp8(kernel.dtype) && !truncates_sums(kernel);
    const double rate = widens ? 1 : 2 / real(size_of(kernel.dtype));
    switch (kernel.tile.unit) {
        case Unit::kFma:
            return 0.7 * gpu.fma_per_cycle;
        case Unit::kMma:
        case Unit::kQmma:
            return rate * std::min(0.9 * gpu.matrix_fma_per_cycle, kMostForMmaSync);
        case Unit::kMfma:
            return 0.8 * (kernel.dtype == DType::kF32 ? 2 * gpu.fma_per_cycle
                                                      : rate * gpu.matrix_fma_per_cycle);
        case Unit::kTma:
            return 0.9 * rate * gpu.matrix_fma_per_cycle;
        case Unit::kWgmma:
            return 0.8 * rate * gpu.matrix_fma_per_cycle;
        default:
            return 0.8 * gpu.matrix_fma_per_cycle;
    }
}

// What limits a step: the multiplier, shared memory, or L2.
double step_cycles(const GemmKernel& kernel, const GpuHardware& gpu) {
    constexpr double kSharedBytesPerCycle = 128;
    constexpr double kL2BytesPerCycle = 40;
    const GemmTile& tile = kernel.tile;
    const double line_bytes = real(tile.k * size_of(kernel.dtype));
    const double staged = (tile.m + tile.n) * line_bytes;
    const int readers_of_b = tile.is_persistent() ? tile.m / 64 : tile.warps_m;
    const double read = (tile.m * tile.warps_n + tile.n * readers_of_b) * line_bytes;
    return std::max({real(int64_t{tile.m} * tile.n * tile.k) / fma_per_cycle(kernel, gpu),
                     (staged + read) / kSharedBytesPerCycle,
                     staged / kL2BytesPerCycle * kVectorBytes / tile.load_bytes});
}

}  // namespace

std::string variant_of(const GemmKernel& kernel) {
    constexpr std::array kUnits = {"fma", "mma", "mfma", "wmma", "wgmma", "tma", "qmma"};
    const GemmTile& tile = kernel.tile;
    const bool is_mma_tf32 = tile.unit == Unit::kMma && is_tf32(kernel);
    const bool mixes_fp8 = is_fp8(kernel.dtype) && kernel.weights_dtype != kernel.dtype;
    const char* weights = kernel.weights_dtype == DType::kF8E4M3 ? "_e4m3" : "_e5m2";
    return fmt::format("{}_{}x{}x{}_s{}_v{}{}",
                       is_mma_tf32 ? "tf32" : kUnits[static_cast<size_t>(tile.unit)], tile.m,
                       tile.n, tile.k, tile.stages, load_width(kernel), mixes_fp8 ? weights : "");
}

Verdict GemmFamily::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    const GemmKernel& kernel = config.kernel;
    if ((is_tf32(kernel) || truncates_sums(kernel)) && !request.options.allows_tf32()) {
        return refuse("needs the TF32 permission");
    }
    if (is_fp8(kernel.dtype) && problem.w.dtype != kernel.weights_dtype) {
        return refuse("needs weights of {}", name_of(kernel.weights_dtype));
    }
    if (problem.batch() == 0) return refuse("needs a batch that is not empty");
    if (const Verdict verdict = check_factor_dtypes(problem); !verdict) return verdict;
    if (const Verdict verdict = check_fusion_dtypes(problem); !verdict) return verdict;
    if (const Verdict verdict = check_short_sums(problem); !verdict) return verdict;
    const int64_t shared_bytes = kernel.tile.shared_bytes(size_of(kernel.dtype));
    if (shared_bytes > request.hardware.gpu.shared_bytes_per_block) {
        return refuse("needs {} bytes of shared memory; a block has {}", shared_bytes,
                      request.hardware.gpu.shared_bytes_per_block);
    }
    // Tiles of one column from a vector of one channel would be all padding.
    if (problem.groups > 1 && problem.x_channels_per_group() * problem.y_channels_per_group() < 4) {
        return refuse("is not for depthwise layers");
    }
    const int64_t channels = problem.source().channels() / problem.groups;
    const int64_t full_width = kVectorBytes / size_of(kernel.dtype);
    if (load_width(kernel) < full_width &&
        round_up(channels, load_width(kernel)) == round_up(channels, full_width)) {
        return refuse("saves no padding over full-width loads on {} channels", channels);
    }
    if (const Verdict verdict = check_positions(problem); !verdict) return verdict;
    const double most = std::max({real(problem.batch()) * real(problem.x.plane_size()),
                                  real(problem.batch()) * real(problem.y.plane_size()),
                                  real(problem.taps()) * real(channels + kTensorCopyBytes),
                                  real(problem.w.size())});
    if (most > kMostExtent) return refuse("needs at most {} pixels, and weights", kMostExtent);
    return accept();
}

GemmFamily::GemmFamily(const Request& request, const Config& config)
    : problem_(request.problem),
      options_(request.options),
      kernel_(config.kernel),
      gpu_(request.hardware.gpu),
      forces_split_k_(config.split_k),
      source_(GemmOperand::activations(request, problem_.source(), load_width(kernel_),
                                       tile().unit == Unit::kTma)),
      matrix_(is_gradient()
                  ? GemmOperand::activations(request, problem_.y, load_width(kernel_), true)
                  : GemmOperand::weights(request, load_width(kernel_))),
      bias_(request),
      extents_(extents()) {
    if (forces_split_k_ || is_gradient()) split_k_ = choose_split_k();
    const Tensor& result = problem_.result();
    const int64_t channels = result.channels() / (is_gradient() ? 1 : problem_.groups);
    const int64_t vector = result_vector(element_bytes());
    result_has_vectors_ = split_k_ > 1
                              ? channels % vector == 0
                              : has_vectors(result, channels, vector, request.options) &&
                                    has_vectors(problem_.addend, channels, vector, request.options);
}

int64_t GemmFamily::phases_along(const Axis& axis) const {
    return problem_.writes_x() ? std::min(axis.stride, axis.in) : 1;
}

// Saturates past the limit, so that it cannot overflow.
int64_t GemmFamily::phase_count() const {
    int64_t count = 1;
    for (const Axis& axis : problem_.axes) count *= std::min(phases_along(axis), kMostPhases + 1);
    return count;
}

AxisPhase GemmFamily::axis_phase(const Axis& axis, int64_t phase) const {
    return problem_.writes_x() ? backward_phase(axis, {phase, axis.in})
                               : forward_phase(axis, {0, axis.out});
}

AxisPhases GemmFamily::axis_phases(int64_t phase) const {
    AxisPhases along{};
    for (int a = 2; a >= 0; --a) {
        const Axis& axis = problem_.axes[a];
        along[a] = axis_phase(axis, phase % phases_along(axis));
        phase /= phases_along(axis);
    }
    return along;
}

// TMA takes one tap at a time, and fills up the last copy of each with zeros.
int64_t GemmFamily::tap_channels() const {
    return round_up(source_.channels(), tile().unit == Unit::kTma ? tile().k : 1);
}

GemmFamily::Extents GemmFamily::extents() const {
    int64_t pixels = problem_.batch();
    int64_t im2col_width = tap_channels();
    for (const AxisPhase& axis_phase : axis_phases(0)) pixels *= axis_phase.count;
    for (const Axis& axis : problem_.axes) {
        const int64_t period = axis.stride / std::gcd(axis.stride, axis.dilation);
        im2col_width *= ceil_div(axis.kernel, problem_.writes_x() ? period : 1);
    }
    if (is_gradient()) return {problem_.y_channels_per_group(), im2col_width, pixels};
    return {pixels, problem_.result().channels() / problem_.groups, im2col_width};
}

int64_t GemmFamily::tiles_per_phase() const {
    return problem_.groups * ceil_div(extents_.rows, tile().m) *
           ceil_div(extents_.columns, tile().n);
}

int64_t GemmFamily::resident_blocks() const {
    constexpr int64_t kPersistentRegisters = 128;  // on average, which allows two small blocks
    const int64_t sums = tile().m * tile().n / (tile().warps() * tile().lanes());
    const int64_t registers = std::min<int64_t>(64 + sums + sums / 2, 255);
    return gpu::resident_blocks(gpu_, tile().threads(), tile().shared_bytes(element_bytes()),
                                tile().is_persistent() ? kPersistentRegisters : registers);
}

// As many as fill one wave, while each is long enough to pay for its partial sums. A weight
// gradient takes more if its splits would not be within reach of 32-bit offsets.
int64_t GemmFamily::choose_split_k() const {
    constexpr int64_t kLeastDepth = 256;
    const int64_t wave = gpu_.multiprocessors * std::min<int64_t>(resident_blocks(), 2);
    const int64_t filling =
        std::min(wave / tiles_per_phase() / phase_count(), extents_.depth / kLeastDepth);
    const double reaching = is_gradient() ? 4 * offset_range_used(extents_.depth) : 0;
    return std::max({filling,
                     static_cast<int64_t>(std::min(reaching, real(extents_.depth / kLeastDepth))),
                     int64_t{1}});
}

Verdict GemmFamily::check_blocking() const {
    if (forces_split_k_ && split_k_ == 1) return refuse("is for long sums with few tiles");
    if (phase_count() > kMostPhases) {
        return refuse("needs strides whose product is at most {}", kMostPhases);
    }
    const Verdict verdict =
        check_threads(std::max({tiles_per_phase() * split_k_ * tile().threads(),
                                source_.copy_threads(), matrix_.copy_threads()}));
    if (!verdict) return verdict;
    return tile().unit == Unit::kTma ? check_tma() : check_addressing();
}

double GemmFamily::kernel_seconds() const {
    const bool is_persistent = tile().is_persistent();
    const int64_t phases = phase_count();
    const int64_t launches = ceil_div(phases, phases_per_launch());
    const int64_t blocks = tiles_per_phase() * split_k_ * ceil_div(phases, launches);
    const double mean_depth = is_gradient() ? real(extents_.depth)
                                            : real(problem_.taps() * tap_channels()) / real(phases);
    const double steps = std::ceil(mean_depth / real(split_k_ * tile().k));
    const double step = step_cycles(kernel_, gpu_);
    const double store = tile().m * tile().n * (result_has_vectors_ ? 0.08 : 0.6);

    // Resident blocks share the units, and hide each other's waiting.
    const int64_t each = ceil_div(blocks, gpu_.multiprocessors);
    const double busy = real(each) * (steps * step + store);
    const double starved_step = kLoadLatencyCycles / (tile().stages - 1);
    const double alone =
        steps * std::max(step, starved_step) + store + (is_persistent ? 0 : 2 * kLoadLatencyCycles);
    const double cycles = std::max(busy, real(ceil_div(each, resident_blocks())) * alone);
    const double compute = real(launches) * cycles / gpu_.cycles_per_second;
    const double memory = memory_seconds(gpu_, operand_bytes(problem_));
    return real(launches) * kLaunchSeconds + std::max(compute, memory) +
           0.2 * std::min(compute, memory);
}

// Matrix units may truncate as they add, so their error grows with the root of a sum's length. TF32
// keeps 11 bits of each of two factors: mma.sync gets them rounded, and wgmma may get them
// truncated. Truncated sums of fp8 are short, and are held to the first of those bounds.
Accuracy GemmFamily::accuracy() const {
    if (tile().unit == Unit::kFma || problem_.is_quantized()) return {};
    const double adding = 64 + std::sqrt(real(ceil_div(extents_.depth, split_k_)));
    if (truncates_sums(kernel_)) return {.error_factor = adding + (1 << 14)};
    const double narrowing = tile().unit == Unit::kTma ? 1 << 15 : 1 << 14;
    return {.error_factor = adding + (is_tf32(kernel_) ? narrowing : 0)};
}

Requirements GemmFamily::requirements() const {
    Requirements requirements{
        .seconds = kernel_seconds() + source_.copy_seconds(gpu_) + bias_.seconds(),
        .workspace_bytes = round_up(source_.copy_bytes(), kWorkspaceAlignment),
        .accuracy = accuracy(),
        .unproven = tile().is_persistent()};
    if (!options_.packed_weights) requirements.seconds += matrix_.copy_seconds(gpu_);
    if (is_gradient()) {
        requirements.workspace_bytes += round_up(matrix_.copy_bytes(), kWorkspaceAlignment);
    } else {
        requirements.packed_bytes = matrix_.copy_bytes();
        requirements.packed_format = packed_format_id(problem_, "gemm", {matrix_.channels()});
    }
    if (problem_.is_quantized()) add_quantized(requirements);
    if (split_k_ > 1) {
        requirements.seconds += partials().seconds(gpu_);
        requirements.workspace_bytes += partials().bytes();
    }
    requirements.workspace_bytes = std::max(requirements.workspace_bytes, bias_.workspace_bytes());
    return requirements;
}

}  // namespace convops::gpu
