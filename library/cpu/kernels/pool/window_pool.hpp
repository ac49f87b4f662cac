// Forward pooling with windows of up to 3x3, in straight-line code. A tap that is not there reads a
// row of `nothing`: -inf for a maximum, and zero for a sum.
#pragma once

#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <bool kIsMax, int kSide>
struct WindowPoolOf {
    // A comparison keeps a NaN in the earlier tap. One test finds a NaN in either later one.
    CONVOPS_INLINE static Vec combine(Vec first, Vec second, Vec third) {
        if constexpr (!kIsMax) return kSide == 2 ? first + second : first + second + third;
        if constexpr (kSide == 2) third = second;
        Vec most = second > first ? second : first;
        if constexpr (kSide == 3) most = third > most ? third : most;
        return unless_either_is_nan(most, second, third);
    }

    template <class Tap>
    CONVOPS_INLINE static Vec reduce(Tap tap) {
        return combine(tap(0), tap(1), kSide == 2 ? Vec{} : tap(2));
    }

    CONVOPS_INLINE static bool holds(Range range, int64_t i) {
        return i >= range.begin && i < range.end;
    }

    // The starts of the windows that have all kSide taps along an axis.
    CONVOPS_INLINE static Range whole_windows(const WindowAxis& axis) {
        return {axis.valid.begin, axis.taps == kSide ? axis.valid.end - kSide + 1 : 0};
    }

    // One result pixel, whose tap (row, column) is at find_tap(row, column).
    template <class FindTap>
    CONVOPS_INLINE static void pool_pixel(const WindowCall& call, int64_t j, int64_t i,
                                          FindTap find_tap) {
        const float* taps[kSide][kSide];
        CONVOPS_UNROLL
        for (int t = 0; t < kSide * kSide; ++t) {
            taps[t / kSide][t % kSide] = find_tap(t / kSide, t % kSide);
        }
        float* result = call.result + j * call.height.result_step + i * call.width.result_step;
        const float scale = kIsMax ? 1 : call.height.divisors[j] * call.width.divisors[i];
        const auto pool = [&](int64_t c, int64_t count) __attribute__((always_inline)) {
            const Vec value = reduce([&](int row) __attribute__((always_inline)) {
                return reduce([&](int column) __attribute__((always_inline)) {
                    const float* from = taps[row][column] + c;
                    return count == kLanes ? load(from) : load_n(from, count);
                });
            });
            deposit(kIsMax ? value : value / scale, result + c, count, false);
        };
        int64_t c = 0;
        for (; c + kLanes <= call.channels; c += kLanes) pool(c, kLanes);
        if (c < call.channels) pool(c, call.channels - c);
    }

    // With channels in the lanes. The plane is one image.
    static void interleaved(const WindowCall& given) {
        const WindowCall call = given;  // a copy, which the stores cannot alias
        const WindowAxis& height = call.height;
        const WindowAxis& width = call.width;
        for (int64_t j = 0, top = height.first; j < height.count; ++j, top += height.stride) {
            const Range whole = holds(whole_windows(height), top) ? whole_windows(width) : Range{};
            for (int64_t i = 0, left = width.first; i < width.count; ++i, left += width.stride) {
                const auto tap = [&](int row, int column) __attribute__((always_inline)) {
                    return call.source + (top + row) * height.source_step +
                           (left + column) * width.source_step;
                };
                if (holds(whole, left)) [[likely]] {
                    pool_pixel(call, j, i, tap);
                    continue;
                }
                pool_pixel(call, j, i, [&](int row, int column) __attribute__((always_inline)) {
                    const bool is_there = row < height.taps && column < width.taps &&
                                          holds(height.valid, top + row) &&
                                          holds(width.valid, left + column);
                    return is_there ? tap(row, column) : call.nothing;
                });
            }
        }
    }

    // With pixels in the lanes, vectors run on past the ends of rows, into what is written later
    // anyway. This calls visit(plane, j, column) for each row j of results, where column(i) is a
    // vector of the windows' columns, reduced. It starts i after the first valid one.
    template <class Visit>
    CONVOPS_INLINE static void for_each_line(const WindowCall& call, Visit visit) {
        const WindowAxis& height = call.height;
        const int64_t size = call.width.valid.end - call.width.valid.begin;
        const Range whole = whole_windows(height);
        const int64_t reach = (height.valid.end - 1) * height.source_step + size + 2 * kLanes;
        for (int64_t plane = 0; plane < call.channels; ++plane) {
            const float* source =
                call.source + plane * call.source_plane_step + call.width.valid.begin;
            const bool may_overrun = reach <= call.source_end - source;
            for (int64_t j = 0, top = height.first; j < height.count; ++j, top += height.stride) {
                const float* rows[kSide];
                const auto column = [&](int64_t i) __attribute__((always_inline)) {
                    return reduce([&](int t) { return load(rows[t] + i); });
                };
                CONVOPS_UNROLL
                for (int t = 0; t < kSide; ++t) rows[t] = source + (top + t) * height.source_step;
                if (!holds(whole, top)) [[unlikely]] {
                    CONVOPS_UNROLL
                    for (int t = 0; t < kSide; ++t) {
                        if (t >= height.taps || !holds(height.valid, top + t)) {
                            rows[t] = call.nothing;
                        }
                    }
                }
                if (may_overrun) [[likely]] {
                    visit(plane, j, column);
                    continue;
                }
                visit(plane, j, [&](int64_t i) __attribute__((always_inline)) {
                    if (i + kLanes <= size) return column(i);
                    if (i >= size) return Vec{};
                    return reduce([&](int t) { return load_n(rows[t] + i, size - i); });
                });
            }
        }
    }

    CONVOPS_INLINE static void finish(const WindowCall& call, Vec value, int64_t j, int64_t i,
                                      float* row) {
        if (!kIsMax) value /= load(call.width.divisors + i) * call.height.divisors[j];
        deposit(value, row + i, call.result_end - (row + i), false);
    }

    // Windows that tile their rows need only one pass.
    static void halve(const WindowCall& given) {
        const WindowCall call = given;
        const int64_t count = call.width.count;
        for_each_line(
            call, [&](int64_t plane, int64_t j, auto column) __attribute__((always_inline)) {
                float* result = call.result + plane * call.result_plane_step + j * count;
                for (int64_t i = 0; i < count; i += kLanes) {
                    const Vec low = column(2 * i);
                    const Vec high = column(2 * i + kLanes);
                    finish(call, combine(even_lanes(low, high), odd_lanes(low, high), Vec{}), j, i,
                           result);
                }
            });
    }

    // Others go down their columns into padded lines, and then along those.
    static void down(const WindowCall& given) {
        const WindowCall call = given;
        const int64_t size = call.width.valid.end - call.width.valid.begin;
        const int64_t lead = call.width.valid.begin - call.width.first;
        const Vec nothing = load(call.nothing);
        float* line = call.lines + lead;
        for_each_line(call, [&](int64_t, int64_t, auto column) __attribute__((always_inline)) {
            store(nothing, line - lead);
            for (int64_t i = 0; i < size; i += kLanes) store(column(i), line + i);
            store(nothing, line + size);
            line += call.line_pitch;
        });
    }

    template <int kStride>
    static void along(const WindowCall& given) {
        const WindowCall call = given;
        const int64_t count = call.width.count;
        const float* line = call.lines;
        for (int64_t plane = 0; plane < call.channels; ++plane) {
            float* result = call.result + plane * call.result_plane_step;
            for (int64_t j = 0; j < call.height.count;
                 ++j, result += count, line += call.line_pitch) {
                for (int64_t i = 0; i < count; i += kLanes) {
                    const Vec value = reduce([&](int t) __attribute__((always_inline)) {
                        const float* from = line + i * kStride + (kStride == 1 ? t : t / 2 * 2);
                        if (kStride == 1) return load(from);
                        return t == 1 ? odd_lanes(load(from), load(from + kLanes))
                                      : even_lanes(load(from), load(from + kLanes));
                    });
                    finish(call, value, j, i, result);
                }
            }
        }
    }

    static void run(const WindowCall& call) {
        if (!call.lines) return interleaved(call);
        const WindowAxis& width = call.width;
        if constexpr (kSide == 2) {
            if (width.stride == 2 && width.first == width.valid.begin &&
                width.first + 2 * width.count <= width.valid.end) {
                return halve(call);
            }
        }
        down(call);
        width.stride == 1 ? along<1>(call) : along<2>(call);
    }
};

template <Tile kTile>
struct WindowPool {
    using Call = WindowCall;

    static void run(const Call& call) {
        call.is_max ? WindowPoolOf<true, kTile.rows>::run(call)
                    : WindowPoolOf<false, kTile.rows>::run(call);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
