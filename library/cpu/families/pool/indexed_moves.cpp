#include "cpu/families/pool/indexed_moves.hpp"

#include <cstring>

namespace convops::cpu {
namespace {

constexpr int64_t kAheadBytes = 4096;  // of x, which are zeroed or fetched before they are needed

// A line of y, along its channels or along its pixels. T is any type of the values' size.
template <class T>
struct IndexedLine {
    T* x;  // at the line's first channel
    const uint64_t* indices;
    T* values;
    int64_t count;
    int64_t index_step;
    int64_t value_step;
    int64_t channel_step;  // 1 or 0
    int64_t pixel_step;
    uint64_t first_pixel;
};

// From element i on, moves values until an index lies `limit` or more past the first pixel, and
// returns that element. It calls nothing, so that all it needs stays in registers.
template <bool kScatters, class T>
[[gnu::noinline]] int64_t move_while_below(const IndexedLine<T>& line, int64_t i, uint64_t limit) {
    const auto move = [&, line](int64_t index_step, int64_t value_step, int64_t channel_step,
                                int64_t pixel_step) {
        _Pragma("GCC unroll 4") for (; i < line.count; ++i) {
            const uint64_t pixel = line.indices[i * index_step] - line.first_pixel;
            if (pixel >= limit) break;
            T& place = line.x[static_cast<int64_t>(pixel) * pixel_step + i * channel_step];
            if constexpr (kScatters) {
                place = line.values[i * value_step];
            } else {
                // Indices usually ascend, but too unevenly for the processor to fetch ahead.
                __builtin_prefetch(reinterpret_cast<const std::byte*>(&place) + kAheadBytes);
                line.values[i * value_step] = place;
            }
        }
        return i;
    };
    const bool is_dense = line.index_step == 1 && line.value_step == 1;
    if (is_dense && line.channel_step == 1) return move(1, 1, 1, line.pixel_step);
    if (is_dense && line.pixel_step == 1) return move(1, 1, 0, 1);
    return move(line.index_step, line.value_step, line.channel_step, line.pixel_step);
}

// Each channel's elements come in logical order.
template <class T, class Visit>
void for_each_indexed_line(const IndexedPlanes& planes, Visit visit) {
    constexpr int64_t kLeastLineChannels = 8;
    const int64_t channels = planes.pooled[kC].size();
    const bool by_channels = channels >= kLeastLineChannels;
    const auto visit_run = [&](const Coord& at, int64_t pixels, Dim dim) {
        const Dim along = by_channels ? kC : dim;
        const Dim across = by_channels ? dim : kC;
        IndexedLine<T> line{.x = static_cast<T*>(planes.x),
                            .indices = static_cast<const uint64_t*>(planes.indices.address(at)),
                            .values = static_cast<T*>(planes.y.address(at)),
                            .count = by_channels ? channels : pixels,
                            .index_step = planes.indices.strides[along],
                            .value_step = planes.y.strides[along],
                            .channel_step = by_channels ? 1 : 0,
                            .pixel_step = planes.pixel_step,
                            .first_pixel = static_cast<uint64_t>(planes.stretch.begin)};
        for (int64_t left = by_channels ? pixels : channels;;) {
            visit(line);
            if (--left == 0) break;
            line.x += 1 - line.channel_step;
            line.indices += planes.indices.strides[across];
            line.values += planes.y.strides[across];
        }
    };
    for_each_pixel_run(planes.y, planes.indices, planes.pooled, visit_run);
}

// Zeroes the pixels of the stretch from `first` to a little past `last`, and returns where it
// stopped.
uint64_t zero_pixels(const IndexedPlanes& planes, uint64_t first, uint64_t last) {
    const int64_t channels = planes.pooled[kC].size();
    const int64_t bytes = size_of(planes.y.dtype);
    const int64_t end = static_cast<int64_t>(last) + 1 + kAheadBytes / (channels * bytes);
    const Range pixels{static_cast<int64_t>(first), std::min(end, planes.stretch.size())};
    const int64_t together = planes.pixel_step == channels ? pixels.size() : 1;
    for (int64_t i = pixels.begin; i < pixels.end; i += together) {
        std::memset(static_cast<std::byte*>(planes.x) + i * planes.pixel_step * bytes, 0,
                    together * channels * bytes);
    }
    return pixels.end;
}

// Indices usually ascend, so x is zeroed just ahead of them, and is still in cache for its values.
template <class T>
void scatter_as(const IndexedPlanes& planes) {
    const auto size = static_cast<uint64_t>(planes.stretch.size());
    uint64_t zeroed = 0;
    for_each_indexed_line<T>(planes, [&](const IndexedLine<T>& line) {
        for (int64_t i = move_while_below<true>(line, 0, zeroed); i < line.count;) {
            const uint64_t pixel = line.indices[i * line.index_step] - line.first_pixel;
            if (pixel >= size) {
                ++i;
                continue;
            }
            if (pixel >= zeroed) zeroed = zero_pixels(planes, zeroed, pixel);
            i = move_while_below<true>(line, i, zeroed);
        }
    });
    zero_pixels(planes, zeroed, size);
}

template <class T>
void gather_as(const IndexedPlanes& planes) {
    const auto size = static_cast<uint64_t>(planes.stretch.size());
    for_each_indexed_line<T>(planes, [&](const IndexedLine<T>& line) {
        for (int64_t i = 0; i < line.count; ++i) {
            i = move_while_below<false>(line, i, size);
            if (i < line.count) line.values[i * line.value_step] = T{};
        }
    });
}

}  // namespace

void scatter_to_planes(const IndexedPlanes& planes) {
    if (planes.y.dtype == DType::kF32) return scatter_as<float>(planes);
    if (planes.y.dtype == DType::kF64) return scatter_as<double>(planes);
    scatter_as<uint16_t>(planes);
}

void gather_from_planes(const IndexedPlanes& planes) {
    if (planes.y.dtype == DType::kF32) return gather_as<float>(planes);
    if (planes.y.dtype == DType::kF64) return gather_as<double>(planes);
    gather_as<uint16_t>(planes);
}

}  // namespace convops::cpu
