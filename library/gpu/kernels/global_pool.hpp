// Pooling over whole planes. There are too few outputs to fill a GPU, so several threads share each
// plane, and meet in shared memory in a fixed order.
#pragma once

#include <limits>

#include "core/base/compensated_sum.hpp"
#include "gpu/kernels/requantizer.hpp"
#include "gpu/params/pool.hpp"

namespace convops::gpu {

// The result over some of a plane's pixels. Two merge to the same maximum in either order.
template <bool kIsMax>
struct alignas(8) PlanePart {
    float value = kIsMax ? -std::numeric_limits<float>::infinity() : 0;
    int index = INT32_MAX;

    // A sum keeps its rounding error in `excess`.
    constexpr void merge(const PlanePart& other, [[maybe_unused]] float& excess) {
        if constexpr (kIsMax) {
            const bool first_of_largest =
                other.value > value || (other.value == value && other.index < index);
            const bool last_nan =
                // NOLINTNEXTLINE(misc-redundant-expression): the test for NaN
                other.value != other.value && (value == value || other.index > index);
            value = first_of_largest || last_nan ? other.value : value;
            index = first_of_largest || last_nan ? other.index : index;
        } else {
            add_compensated(value, excess, other.value);
        }
    }
};

// The same for codes, which are taken as unsigned.
template <bool kIsMax>
struct alignas(8) CodePart {
    uint32_t value = 0;

    constexpr void merge(const CodePart& other, float&) {
        value = kIsMax ? std::max(value, other.value) : value + other.value;
    }
};

template <class T, GlobalPoolTile kTile>
class GlobalPool {
public:
    using Params = GlobalPoolParams;
    static constexpr int kThreads = 256;

    CONVOPS_DEVICE static void run(const Params& p) {
        const auto [outer, inner] = (p.lanes_fastest ? p.lanes : p.parts).split(thread_index());
        const int lane = p.lanes_fastest ? inner : outer;
        const int part = p.lanes_fastest ? outer : inner;
        const int first_lane = block_index() * p.lanes.value();
        const int lanes = std::min(p.lanes.value(), p.all_lanes - first_lane);
        if (lane < lanes) {
            const auto parts = reduce(p, first_lane + lane, part);
            CONVOPS_UNROLL
            for (int i = 0; i < kChannels; ++i) {
                store_shared(slot(p, part, lane * kChannels + i), parts[i]);
            }
        }
        barrier();
        CONVOPS_ROLLED
        for (int plane = thread_index(); plane < lanes * kChannels; plane += kThreads) {
            Part whole;
            float excess = 0;
            for (int i = 0; i < p.parts.value(); ++i) {
                whole.merge(load_shared<Part>(slot(p, i, plane)), excess);
            }
            const auto [image, image_lane] = p.image_lanes.split(first_lane + plane / kChannels);
            write(p, image, image_lane * kChannels + plane % kChannels, whole);
        }
    }

private:
    static constexpr bool kIsMax = kTile.reduction != Reduction::kAverage;
    static constexpr int kWidth = kTile.width(sizeof(T));
    static constexpr int kChannels = kTile.channels(sizeof(T));
    static constexpr int kPixels = kWidth / kChannels;
    static constexpr int kLoadsInFlight = 4;
    static constexpr bool kQuantized = std::is_integral_v<T>;
    using Part = std::conditional_t<kQuantized, CodePart<kIsMax>, PlanePart<kIsMax>>;

    CONVOPS_DEVICE static Part part_of(const Params& p, T element, int pixel) {
        if constexpr (kQuantized) {
            const CodeReader<T> reader(p.requantization.source_dtype, nullptr);
            return {static_cast<T>(element ^ reader.flip())};
        } else {
            return {widen(element), pixel};
        }
    }

    CONVOPS_DEVICE static int slot(const Params& p, int part, int plane) {
        return (part * p.lanes.value() * kChannels + plane) * int{sizeof(Part)};
    }

    CONVOPS_DEVICE static std::array<Part, kChannels> reduce(const Params& p, int lane, int part) {
        const auto [image, image_lane] = p.image_lanes.split(lane);
        const T* plane = p.source.at<T>(image, image_lane * kChannels, 0, 0, 0);
        const int step = p.parts.value() * kPixels;
        std::array<Part, kChannels> parts{};
        std::array<float, kChannels> excess{};
        CONVOPS_ROLLED
        for (int first = part * kPixels; first < p.pixels; first += kLoadsInFlight * step) {
            std::array<Vector<T, kWidth>, kLoadsInFlight> loaded;
            CONVOPS_UNROLL
            for (int k = 0; k < kLoadsInFlight; ++k) {
                const int pixel = first + k * step < p.pixels ? first + k * step : first;
                loaded[k] = load_global<Vector<T, kWidth>>(plane + pixel * p.pixel_stride);
            }
            CONVOPS_UNROLL
            for (int k = 0; k < kLoadsInFlight; ++k) {
                const int pixel = first + k * step;
                if (pixel >= p.pixels) break;
                CONVOPS_UNROLL
                for (int i = 0; i < kWidth; ++i) {
                    parts[i % kChannels].merge(part_of(p, loaded[k][i], pixel + i / kChannels),
                                               excess[i % kChannels]);
                }
            }
        }
        return parts;
    }

    CONVOPS_DEVICE static void write(const Params& p, int image, int channel,
                                     const PlanePart<kIsMax>& whole) {
        if (kIsMax && p.indices.data) *p.indices.at<int64_t>(image, channel, 0, 0, 0) = whole.index;
        const Fusion fusion{.epilogue = p.epilogue, .addend = p.addend.data};
        FusedStore<T, 1>(fusion, channel)
            .write({kIsMax ? whole.value : whole.value / p.divisor}, p.result.data,
                   p.result.offset(image, channel, 0, 0, 0),
                   p.addend.offset(image, channel, 0, 0, 0));
    }

    CONVOPS_DEVICE static void write(const Params& p, int image, int channel,
                                     const CodePart<kIsMax>& whole) {
        const CodeReader<uint8_t> reader(p.requantization);
        const int64_t at = p.result.offset(image, channel, 0, 0, 0);
        if constexpr (kIsMax) {
            store_codes<1>(static_cast<T*>(p.result.data) + at, {whole.value ^ reader.flip()});
        } else {
            const uint32_t sum =
                whole.value - static_cast<uint32_t>(p.pixels) * reader.zero_point();
            Requantizer<1>(p.requantization, channel)
                .write({sum}, p.result.data, at, p.addend.offset(image, channel, 0, 0, 0),
                       p.divisor);
        }
    }
};

}  // namespace convops::gpu
