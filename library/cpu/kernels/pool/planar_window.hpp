// Forward pooling of planes of f32 by windows of up to 3x3, in straight-line code, with pixels in
// the lanes.
#pragma once

#include "cpu/kernels/pool/window_taps.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <bool kIsMax, int kSide>
struct PlanarWindow {
    using Taps = WindowTaps<kIsMax, kSide>;

    // Vectors run on past the ends of rows, into what is written later
    // anyway. This calls visit(plane, j, column) for each row j of results, where column(i) is a
    // vector of the windows' columns, reduced. It starts i after the first valid one.
    template <class Visit>
    CONVOPS_INLINE static void for_each_line(const WindowArgs& args, Visit visit) {
        const WindowAxis& height = args.height;
        const int64_t size = args.width.valid.end - args.width.valid.begin;
        const Range whole = Taps::whole_windows(height);
        const int64_t reach = (height.valid.end - 1) * height.source_step + size + 2 * kLanes;
        for (int64_t plane = 0; plane < args.channels; ++plane) {
            const float* source = static_cast<const float*>(args.source) +
                                  plane * args.source_plane_step + args.width.valid.begin;
            const bool may_overrun = reach <= args.source_end - source;
            for (int64_t j = 0, top = height.first; j < height.count; ++j, top += height.stride) {
                const float* rows[kSide];
                const auto column = [&](int64_t i) CONVOPS_ALWAYS {
                    return Taps::reduce([&](int t) { return load(rows[t] + i); });
                };
                CONVOPS_UNROLL
                for (int t = 0; t < kSide; ++t) rows[t] = source + (top + t) * height.source_step;
                if (!Taps::holds(whole, top)) [[unlikely]] {
                    CONVOPS_UNROLL
                    for (int t = 0; t < kSide; ++t) {
                        if (t >= height.taps || !Taps::holds(height.valid, top + t)) {
                            rows[t] = static_cast<const float*>(args.nothing);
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
                    return Taps::reduce([&](int t) { return load_n(rows[t] + i, size - i); });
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
            float* result =
                static_cast<float*>(args.result) + plane * args.result_plane_step + j * count;
            for (int64_t i = 0; i < count; i += kLanes) {
                const Vec low = column(2 * i);
                const Vec high = column(2 * i + kLanes);
                finish(args, Taps::combine(even_lanes(low, high), odd_lanes(low, high), Vec{}), j,
                       i, result);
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
            float* result = static_cast<float*>(args.result) + plane * args.result_plane_step;
            for (int64_t j = 0; j < args.height.count;
                 ++j, result += count, line += args.line_pitch) {
                for (int64_t i = 0; i < count; i += kLanes) {
                    const Vec value = Taps::reduce([&](int t) CONVOPS_ALWAYS {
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

}  // namespace convops::cpu::CONVOPS_ISA
