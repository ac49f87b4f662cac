// The tiles and parameters of the pooling kernels.
#pragma once

#include "core/problem/problem.hpp"
#include "gpu/params/divisor.hpp"
#include "gpu/params/requantization.hpp"
#include "gpu/params/tiled_kernel.hpp"
#include "gpu/params/vector.hpp"
#include "gpu/params/view.hpp"

namespace convops::gpu {

enum class Reduction { kAverage, kMax, kMaxWithIndices };

// core::Axis in ints, with its divisions prepared.
struct PoolAxis {
    struct Taps {
        int first;
        int count;
        int counted;  // toward an average's divisor
    };

    struct Readers {
        int begin;
        int end;
    };

    PoolAxis() = default;

    PoolAxis(const Axis& axis, bool count_padding)
        : in(axis.in),
          out(axis.out),
          stride(axis.stride),
          dilation(axis.dilation),
          kernel(static_cast<int>(axis.kernel)),
          pad(static_cast<int>(axis.pad)),
          end(static_cast<int>(axis.uncropped().end)),
          padded_end(static_cast<int>(axis.in + axis.pad_end)),
          adaptive(axis.adaptive),
          counts_padding(count_padding) {}

    // The taps of output o that are not on padding.
    constexpr Taps window(int o) const {
        if (adaptive) {
            const int first = out.divide(o * in.value());
            const int count = steps_to_reach((o + 1) * in.value(), out) - first;
            return {first, count, count};
        }
        const int origin = o * stride.value() - pad;
        const int skipped = steps_to_reach(-origin, dilation);
        const int count = std::max(taps_before(end, origin) - skipped, 0);
        return {origin + skipped * dilation.value(), count,
                counts_padding ? taps_before(padded_end, origin) : count};
    }

    // The outputs whose windows span input i. With dilation, some step over it.
    constexpr Readers spanning(int i) const {
        if (adaptive) {
            return {in.divide(i * out.value()), steps_to_reach((i + 1) * out.value(), in)};
        }
        if (i >= end) return {};
        return {steps_to_reach(i + pad - (kernel - 1) * dilation.value(), stride),
                std::min(steps_to_reach(i + pad + 1, stride), out.value())};
    }

    constexpr bool hits(int o, int i) const {
        return dilation.value() == 1 || dilation.split(i + pad - o * stride.value()).remainder == 0;
    }

    Divisor in;
    Divisor out;
    Divisor stride;
    Divisor dilation;
    int kernel = 1;
    int pad = 0;
    int end = 1;
    int padded_end = 1;
    bool adaptive = false;
    bool counts_padding = false;

private:
    static constexpr int steps_to_reach(int distance, const Divisor& step) {
        return step.divide(std::max(distance, 0) + step.value() - 1);
    }

    constexpr int taps_before(int limit, int origin) const {
        return std::min(steps_to_reach(limit - origin, dilation), int{kernel});
    }
};

// A thread takes several channels of one column of the result.
struct PoolTile {
    Reduction reduction = Reduction::kAverage;
    bool adjacent = true;  // its channels are one vector; else they are spread, at any strides
    bool backward = false;
    int h = 1;  // forward, the taps that are loaded at a time
    int w = 1;

    constexpr int channels(int64_t element_bytes) const {
        if (element_bytes == 1) return adjacent ? kRequantizedChannels : 1;
        const bool reads_indices = backward && reduction != Reduction::kAverage;
        return adjacent && !reads_indices ? static_cast<int>(kVectorBytes / element_bytes) : 4;
    }
};

struct PoolParams {
    std::array<PoolAxis, 3> axes;
    View source;
    View result;
    View addend;
    View indices;
    Epilogue epilogue;
    Requantization requantization;
    TileSteps tap_steps;   // in the source
    int64_t spread_bytes;  // in the source, between a thread's channels when they are spread
    bool fused;
    bool dilated;
    float divisor;  // of an average; 0 to count each window
    float scale;    // one over that, or 0
    int channels;
    int batch;
    int height;  // of the result
    int rows;    // of the result, for each thread
    // A thread's index, innermost first. One of the two counts of lanes is 1.
    Divisor inner_lanes;
    Divisor columns;
    Divisor bands;
    Divisor planes;
    Divisor outer_lanes;
};

// Which way a thread's vector lies, in pooling over whole planes.
enum class PlaneVector { kNone, kChannels, kPixels };

struct GlobalPoolTile {
    Reduction reduction = Reduction::kAverage;
    PlaneVector vector = PlaneVector::kNone;

    constexpr int width(int64_t element_bytes) const {
        return vector == PlaneVector::kNone ? 1 : static_cast<int>(kVectorBytes / element_bytes);
    }

    constexpr int channels(int64_t element_bytes) const {
        return vector == PlaneVector::kChannels ? width(element_bytes) : 1;
    }
};

// A block has `lanes` of channels, each shared between `parts` threads.
struct GlobalPoolParams {
    View source;
    View result;
    View addend;
    View indices;
    Epilogue epilogue;
    Requantization requantization;
    float divisor;
    int64_t pixel_stride;
    int pixels;
    int all_lanes;
    Divisor image_lanes;
    Divisor lanes;
    Divisor parts;
    bool lanes_fastest;
};

using PoolKernel = TiledKernel<PoolTile, PoolParams>;
using GlobalPoolKernel = TiledKernel<GlobalPoolTile, GlobalPoolParams>;

std::vector<PoolKernel> pool_kernels();
std::vector<GlobalPoolKernel> global_pool_kernels();
std::vector<PoolKernel> int8_pool_kernels();
std::vector<GlobalPoolKernel> int8_global_pool_kernels();

}  // namespace convops::gpu
