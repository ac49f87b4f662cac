#include "gpu/families/layout/padded_copy.hpp"

namespace convops::gpu {

PaddedCopy PaddedCopy::with_repeats(const Request& request) {
    const Problem& problem = request.problem;
    const Tensor& x = problem.x;
    Dimensions outer{{{1, 0}, {x.dims[0], x.strides[0]}}};
    for (int a = 0; a < 3; ++a) outer[2 + a] = Dimension::along(problem.axes[a], x.strides[2 + a]);
    const int64_t full = kVectorBytes / size_of(x.dtype);
    const int64_t vector = x.channels() % full == 0 ? full : 1;
    PaddedCopy copy(outer, {x.channels(), x.strides[1]}, x.dtype, vector);
    copy.padding_ = problem.padding;
    copy.reads_vectors_ = has_vectors(x, x.channels(), vector, request.options);
    return copy;
}

int64_t PaddedCopy::elements() const {
    int64_t count = channels();
    for (const Dimension& dimension : outer_) count *= dimension.padded_size();
    return count;
}

double PaddedCopy::seconds(const GpuHardware& gpu) const {
    // Across planes, each store fills only half of a sector.
    const double passes = channels_.stride == 1 || channels() == vector_ ? 2 : 3;
    return launch_seconds(gpu, {.bytes = passes * real(bytes()),
                                .threads = threads(),
                                .instructions = 100 + 5 * real(vector_)});
}

void PaddedCopy::list(void* Buffers::* buffer, const Launches& launches, uint8_t flip) const {
    struct Loop {
        Dimension source;
        int64_t target_step;
        int64_t channel_step;
    };
    std::array<Loop, Loops::kDepth> loops{};
    loops.back() = {{channels() / vector_, vector_ * channels_.stride}, vector_, vector_};
    int64_t step = channels();
    for (int i = Loops::kDepth - 2; i >= 0; step *= outer_[i--].padded_size()) {
        loops[i] = {outer_[i], step, 0};
    }
    // Neighbouring threads read neighbouring elements, since reads are the narrow accesses.
    std::ranges::sort(loops, std::greater{}, [](const Loop& loop) {
        return std::pair(loop.source.stride == 0, std::abs(loop.source.stride));
    });

    PadChannelsParams params{.padding = padding_,
                             .channel_stride = channels_.stride,
                             .channels = static_cast<int>(channels_.size),
                             .reads_vectors = reads_vectors_,
                             .flip = flip};
    params.loops.count = static_cast<int>(threads());
    for (int i = 0; i < Loops::kDepth; ++i) {
        const Dimension& source = loops[i].source;
        params.loops.sizes[i] = Divisor(source.padded_size());
        params.source_steps[i] = source.stride;
        params.target_steps[i] = loops[i].target_step;
        params.channel_steps[i] = loops[i].channel_step;
        params.source_sizes[i] = static_cast<int>(source.size);
        params.pads[i] = static_cast<int>(source.pad);
    }
    const Kernel<PadChannelsParams> kernel = pad_channels_kernel(element_bytes_, vector_);
    launches.add(kernel, {ceil_div(threads(), kernel.threads)}, params,
                 [buffer](PadChannelsParams& bound, const Operands& operands) {
                     bound.source = buffer ? operands.buffers.*buffer : nullptr;
                     bound.target = operands.workspace;
                 });
}

}  // namespace convops::gpu
