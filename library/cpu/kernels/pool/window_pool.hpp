// Forward pooling with windows of up to 3x3, in straight-line code. A tap that is not there reads a
// row of `nothing`: -inf for a maximum, and zero for a sum.
#pragma once

#include "cpu/kernels/args/pool.hpp"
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
    CONVOPS_INLINE static void pool_pixel(const WindowArgs& args, int64_t j, int64_t i,
                                          FindTap find_tap) {
        const float* taps[kSide][kSide];
        CONVOPS_UNROLL
        for (int t = 0; t < kSide * kSide; ++t) {
            taps[t / kSide][t % kSide] = find_tap(t / kSide, t % kSide);
        }
        float* result = args.result + j * args.height.result_step + i * args.width.result_step;
        const float scale = kIsMax ? 1 : args.height.divisors[j] * args.width.divisors[i];
        const auto pool = [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            const Vec value = reduce([&](int row) CONVOPS_ALWAYS {
                return reduce([&](int column) CONVOPS_ALWAYS {
                    const float* from = taps[row][column] + c;
                    return count == kLanes ? load(from) : load_n(from, count);
                });
            });
            store_or_add(kIsMax ? value : value / scale, result + c, count, false);
        };
        int64_t c = 0;
        for (; c + kLanes <= args.channels; c += kLanes) pool(c, kLanes);
        if (c < args.channels) pool(c, args.channels - c);
    }

    // With channels in the lanes. The plane is one image.
    static void interleaved(const WindowArgs& given) {
        const WindowArgs args = given;  // a copy, which the stores cannot alias
        const WindowAxis& height = args.height;
        const WindowAxis& width = args.width;
        for (int64_t j = 0, top = height.first; j < height.count; ++j, top += height.stride) {
            const Range whole = holds(whole_windows(height), top) ? whole_windows(width) : Range{};
            for (int64_t i = 0, left = width.first; i < width.count; ++i, left += width.stride) {
                const auto tap = [&](int row, int column) CONVOPS_ALWAYS {
                    return args.source + (top + row) * height.source_step +
                           (left + column) * width.source_step;
                };
                if (holds(whole, left)) [[likely]] {
                    pool_pixel(args, j, i, tap);
                    continue;
                }
                pool_pixel(args, j, i, [&](int row, int column) CONVOPS_ALWAYS {
                    const bool is_there = row < height.taps && column < width.taps &&
                                          holds(height.valid, top + row) &&
                                          holds(width.valid, left + column);
                    return is_there ? tap(row, column) : args.nothing;
                });
            }
        }
    }

    // With pixels in the lanes, vectors run on past the ends of rows, into what is written later
    // anyway. This calls visit(plane, j, column) for each row j of results, where column(i) is a
    // vector of the windows' columns, reduced. It starts i after the first valid one.
    template <class Visit>
    CONVOPS_INLINE static void for_each_line(const WindowArgs& args, Visit visit) {
        const WindowAxis& height = args.height;
        const int64_t size = args.width.valid.end - args.width.valid.begin;
        const Range whole = whole_windows(height);
        const int64_t reach = (height.valid.end - 1) * height.source_step + size + 2 * kLanes;
        for (int64_t plane = 0; plane < args.channels; ++plane) {
            const float* source =
                args.source + plane * args.source_plane_step + args.width.valid.begin;
            const bool may_overrun = reach <= args.source_end - source;
            for (int64_t j = 0, top = height.first; j < height.count; ++j, top += height.stride) {
                const float* rows[kSide];
                const auto column = [&](int64_t i) CONVOPS_ALWAYS {
                    return reduce([&](int t) { return load(rows[t] + i); });
                };
                CONVOPS_UNROLL
                for (int t = 0; t < kSide; ++t) rows[t] = source + (top + t) * height.source_step;
                if (!holds(whole, top)) [[unlikely]] {
                    CONVOPS_UNROLL
                    for (int t = 0; t < kSide; ++t) {
                        if (t >= height.taps || !holds(height.valid, top + t)) {
                            rows[t] = args.nothing;
                        }
                    }
                }
                if (may_overrun) [[likely]] {
                    visit(plane, j, column);
                    continue;
                }
                visit(plane, j, [&](int64_t i) CONVOPS_ALWAYS {
                    if (i + kLanes <= size) return column(i);
                    if (i >= size) return Vec{};
                    return reduce([&](int t) { return load_n(rows[t] + i, size - i); });
                });
            }
        }
    }

    CONVOPS_INLINE static void finish(const WindowArgs& args, Vec value, int64_t j, int64_t i,
                                      float* row) {
        if (!kIsMax) value /= load(args.width.divisors + i) * args.height.divisors[j];
        store_or_add(value, row + i, args.result_end - (row + i), false);
    }

    // Windows that tile their rows need only one pass.
    static void halve(const WindowArgs& given) {
        const WindowArgs args = given;
        const int64_t count = args.width.count;
        for_each_line(args, [&](int64_t plane, int64_t j, auto column) CONVOPS_ALWAYS {
            float* result = args.result + plane * args.result_plane_step + j * count;
            for (int64_t i = 0; i < count; i += kLanes) {
                const Vec low = column(2 * i);
                const Vec high = column(2 * i + kLanes);
                finish(args, combine(even_lanes(low, high), odd_lanes(low, high), Vec{}), j, i,
                       result);
            }
        });
    }

    // Others go down their columns into padded lines, and then along those.
    static void down(const WindowArgs& given) {
        const WindowArgs args = given;
        const int64_t size = args.width.valid.end - args.width.valid.begin;
        const int64_t lead = args.width.valid.begin - args.width.first;
        const Vec nothing = load(args.nothing);
        float* line = args.lines + lead;
        for_each_line(args, [&](int64_t, int64_t, auto column) CONVOPS_ALWAYS {
            store(nothing, line - lead);
            for (int64_t i = 0; i < size; i += kLanes) store(column(i), line + i);
            store(nothing, line + size);
            line += args.line_pitch;
        });
    }

    template <int kStride>
    static void along(const WindowArgs& given) {
        const WindowArgs args = given;
        const int64_t count = args.width.count;
        const float* line = args.lines;
        for (int64_t plane = 0; plane < args.channels; ++plane) {
            float* result = args.result + plane * args.result_plane_step;
            for (int64_t j = 0; j < args.height.count;
                 ++j, result += count, line += args.line_pitch) {
                for (int64_t i = 0; i < count; i += kLanes) {
                    const Vec value = reduce([&](int t) CONVOPS_ALWAYS {
                        const float* from = line + i * kStride + (kStride == 1 ? t : t / 2 * 2);
                        if (kStride == 1) return load(from);
                        return t == 1 ? odd_lanes(load(from), load(from + kLanes))
                                      : even_lanes(load(from), load(from + kLanes));
                    });
                    finish(args, value, j, i, result);
                }
            }
        }
    }

    static void run(const WindowArgs& args) {
        if (!args.lines) return interleaved(args);
        const WindowAxis& width = args.width;
        if constexpr (kSide == 2) {
            if (width.stride == 2 && width.first == width.valid.begin &&
                width.first + 2 * width.count <= width.valid.end) {
                return halve(args);
            }
        }
        down(args);
        if (width.stride == 1) return along<1>(args);
        along<2>(args);
    }
};

template <int kSide>
struct WindowPool {
    using Args = WindowArgs;
    static constexpr KernelShape kShape{.mr = kSide, .nr = kSide};

    static void run(const Args& args) {
        if (args.is_max) return WindowPoolOf<true, kSide>::run(args);
        WindowPoolOf<false, kSide>::run(args);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
