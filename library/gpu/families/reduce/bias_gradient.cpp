#include "gpu/families/reduce/bias_gradient.hpp"

namespace convops::gpu {

BiasGradient::BiasGradient(const Request& request)
    : problem_(request.problem), gpu_(request.hardware.gpu) {
    if (!is_wanted()) return;
    constexpr int64_t kMostLanes = 32;
    constexpr int64_t kBlocksPerMultiprocessor = 8;
    constexpr int64_t kLeastTermsPerThread = 4;
    const int64_t channels = terms().channels();
    const int64_t full = kVectorBytes / size_of(terms().dtype);
    if (channel_vector(terms(), channels, request.options) >= full) vector_ = full;
    // Neighbouring threads take what is adjacent in memory: channels, or else pixels.
    while (terms().is_channels_last() && width_ < std::min(channels / vector_, kMostLanes)) {
        width_ *= 2;
    }
    split_k_ =
        std::max<int64_t>(std::min(kBlocksPerMultiprocessor * gpu_.multiprocessors / slices(),
                                   pixels() * width_ / (kSumThreads * kLeastTermsPerThread)),
                          1);
}

double BiasGradient::seconds() const {
    if (!is_wanted()) return 0;
    return kLaunchSeconds + memory_seconds(gpu_, bytes_of(terms())) + partials().seconds(gpu_);
}

void BiasGradient::list(const Launches& launches) const {
    if (!is_wanted()) return;
    const SumKernels kernels = sum_kernels(terms().dtype);
    const Coord& dims = terms().dims;
    launches.add(vector_ > 1 ? kernels.pixel_vectors : kernels.pixels,
                 {.blocks = slices() * split_k_,
                  .shared_bytes = kSumThreads * vector_ * size_of(DType::kF32)},
                 {.terms = {nullptr, terms().strides},
                  .raster = {dims[2], dims[3], dims[4]},
                  .pixels = static_cast<int>(pixels()),
                  .pixels_per_split = static_cast<int>(ceil_div(pixels(), split_k_)),
                  .channels = static_cast<int>(dims[1]),
                  .width = Divisor(width_),
                  .split_k = Divisor(split_k_)},
                 [](SumPixelsParams& params, const Operands& operands) {
                     const Buffers& buffers = operands.buffers;
                     params.terms.data = operands.problem.bias_sums_x ? buffers.x : buffers.y;
                     params.partials = reinterpret_cast<float*>(operands.workspace);
                 });
    partials().list_bias(launches);
}

}  // namespace convops::gpu
