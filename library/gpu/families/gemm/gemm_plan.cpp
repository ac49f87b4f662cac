// Which problems a GEMM takes, how it cuts them up, and what that is expected to cost.
#include "gpu/families/gemm/gemm.hpp"

namespace convops::gpu {
namespace {

constexpr int64_t kMostPhases = 4096;
constexpr int64_t kMostExtent = int64_t{1} << 30;

int64_t load_width(const GemmKernel& kernel) {
    return kernel.tile.load_bytes / size_of(kernel.dtype);
}

bool is_tf32(const GemmKernel& kernel) {
    return kernel.tile.unit == Unit::kMma && kernel.dtype == DType::kF32;
}

bool is_hopper(const GemmTile& tile) {
    return tile.unit == Unit::kWgmma || tile.unit == Unit::kTma;
}

// The multiply-adds that a multiprocessor can keep up in a cycle.
double fma_per_cycle(const GemmKernel& kernel, const GpuHardware& gpu) {
    constexpr double kMostForMmaSync = 1300;  // on Hopper it reaches under two thirds of the peak
    const bool is_f32 = kernel.dtype == DType::kF32;
    switch (kernel.tile.unit) {
        case Unit::kFma:
            return 0.7 * gpu.fma_per_cycle;
        case Unit::kMma:
            return std::min(0.9 * gpu.matrix_fma_per_cycle, kMostForMmaSync) / (is_f32 ? 2 : 1);
        case Unit::kMfma:
            return 0.8 * (is_f32 ? 2 * gpu.fma_per_cycle : gpu.matrix_fma_per_cycle);
        case Unit::kTma:
            return 0.9 * gpu.matrix_fma_per_cycle;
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
    const int readers_of_b = is_hopper(tile) ? tile.m / 64 : tile.warps_m;
    const double read = (tile.m * tile.warps_n + tile.n * readers_of_b) * line_bytes;
    return std::max({real(int64_t{tile.m} * tile.n * tile.k) / fma_per_cycle(kernel, gpu),
                     (staged + read) / kSharedBytesPerCycle,
                     staged / kL2BytesPerCycle * kVectorBytes / tile.load_bytes});
}

}  // namespace

std::string variant_of(const GemmKernel& kernel) {
    constexpr std::array kUnits = {"fma", "mma", "mfma", "wmma", "wgmma", "tma"};
    const GemmTile& tile = kernel.tile;
    return fmt::format("{}_{}x{}x{}_s{}_v{}",
                       is_tf32(kernel) ? "tf32" : kUnits[static_cast<size_t>(tile.unit)], tile.m,
                       tile.n, tile.k, tile.stages, load_width(kernel));
}

Verdict GemmFamily::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    const GemmKernel& kernel = config.kernel;
    if (is_tf32(kernel) && !request.options.allows_tf32()) {
        return refuse("needs the TF32 permission");
    }
    if (problem.batch() == 0) return refuse("needs a batch that is not empty");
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
    if (kernel.tile.load_bytes < kVectorBytes && (channels - 1) / load_width(kernel) % 2 != 0) {
        return refuse("saves no padding over full-width loads on {} channels", channels);
    }
    if (const Verdict verdict = check_positions(problem); !verdict) return verdict;
    const double most = std::max({real(problem.batch()) * real(problem.x.plane_size()),
                                  real(problem.batch()) * real(problem.y.plane_size()),
                                  real(problem.taps()) * real(channels + kTensorCopyChannels),
                                  real(problem.w.size())});
    if (most > kMostExtent) return refuse("needs at most {} pixels, and weights", kMostExtent);
    return accept();
}

GemmFamily::GemmFamily(const Request& request, const Config& config)
    : problem_(request.problem),
      kernel_(config.kernel),
      gpu_(request.hardware.gpu),
      forces_split_k_(config.split_k),
      packs_each_run_(!request.options.packed_weights),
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
    const int64_t vector = kVectorBytes / element_bytes();
    result_has_vectors_ =
        split_k_ > 1 ? channels % vector == 0
                     : channel_vector(result, channels, request.options) >= vector &&
                           channel_vector(problem_.addend, channels, request.options) >= vector;
}

// Saturates past the limit, so that it cannot overflow.
int64_t GemmFamily::phase_count() const {
    int64_t count = 1;
    for (const Axis& axis : problem_.axes) {
        if (problem_.writes_x()) count *= std::min({axis.stride, axis.in, kMostPhases + 1});
    }
    return count;
}

AxisPhases GemmFamily::axis_phases(int64_t phase) const {
    AxisPhases along{};
    for (int a = 2; a >= 0; --a) {
        const Axis& axis = problem_.axes[a];
        const int64_t phases = std::min(axis.stride, axis.in);
        along[a] = problem_.writes_x() ? backward_phase(axis, {phase % phases, axis.in})
                                       : forward_phase(axis, {0, axis.out});
        phase /= phases;
    }
    return along;
}

// TMA takes one tap at a time, and fills up the last copy of each with zeros.
int64_t GemmFamily::tap_channels() const {
    return round_up(source_.channels(), tile().unit == Unit::kTma ? kTensorCopyChannels : 1);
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
    const int64_t registers =
        std::min<int64_t>(64 + sums + (is_hopper(tile()) ? 0 : sums / 2), 255);
    return gpu::resident_blocks(gpu_, tile().threads(), tile().shared_bytes(element_bytes()),
                                tile().unit == Unit::kTma ? kPersistentRegisters : registers);
}

// As many as fill one wave, while each is long enough to pay for its partial sums.
int64_t GemmFamily::choose_split_k() const {
    constexpr int64_t kLeastDepth = 256;
    const int64_t wave = gpu_.multiprocessors * std::min<int64_t>(resident_blocks(), 2);
    return std::max<int64_t>(
        std::min(wave / tiles_per_phase() / phase_count(), extents_.depth / kLeastDepth), 1);
}

Verdict GemmFamily::check_blocking() const {
    if (forces_split_k_ && split_k_ == 1) return refuse("is for long sums with few tiles");
    if (phase_count() > kMostPhases) {
        return refuse("needs strides whose product is at most {}", kMostPhases);
    }
    const Verdict verdict = check_blocks(
        std::max({tiles_per_phase() * split_k_, source_.copy_blocks(), matrix_.copy_blocks()}));
    return verdict && tile().unit == Unit::kTma ? check_tma() : verdict;
}

double GemmFamily::kernel_seconds() const {
    const bool is_persistent = tile().unit == Unit::kTma;
    const int64_t phases = phase_count();
    const int64_t launches = is_persistent ? phases : ceil_div(phases, kPhasesPerLaunch);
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
// rounds each of two factors to 11 bits.
Accuracy GemmFamily::accuracy() const {
    if (tile().unit == Unit::kFma) return {};
    const double adding = 64 + std::sqrt(real(ceil_div(extents_.depth, split_k_)));
    return {.error_factor = adding + (is_tf32(kernel_) ? 1 << 14 : 0)};
}

Requirements GemmFamily::requirements() const {
    Requirements requirements{
        .seconds = kernel_seconds() + source_.copy_seconds(gpu_) + bias_.seconds(),
        .workspace_bytes =
            round_up(source_.copy_bytes(), kWorkspaceAlignment) + bias_.workspace_bytes(),
        .accuracy = accuracy(),
        .unproven = is_hopper(tile())};
    if (packs_each_run_) requirements.seconds += matrix_.copy_seconds(gpu_);
    if (is_gradient()) {
        requirements.workspace_bytes += round_up(matrix_.copy_bytes(), kWorkspaceAlignment);
    } else {
        requirements.packed_bytes = matrix_.copy_bytes();
        requirements.packed_format = packed_format_id(problem_, "gemm", {matrix_.channels()});
    }
    if (split_k_ > 1) {
        requirements.seconds += partials().seconds(gpu_);
        requirements.workspace_bytes += partials().bytes();
    }
    return requirements;
}

}  // namespace convops::gpu
