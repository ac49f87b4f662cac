// The three transforms of Winograd's F(m x m, 3 x 3), with channels in the lanes. Each applies its
// one-dimensional form down the columns of a square, and then along the rows.
#pragma once

#include "cpu/kernels/args/conv.hpp"
#include "cpu/kernels/simd/simd.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <int kSize>
struct Transforms;

// At the points 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
    CONVOPS_INLINE static void source(const Vec (&d)[4], Vec (&v)[4]) {
        v[0] = d[0] - d[2];
        v[1] = d[1] + d[2];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
    }

    CONVOPS_INLINE static void weights(const Vec (&g)[3], Vec (&u)[4]) {
        const Vec ends = g[0] + g[2];
        u[0] = g[0];
        u[1] = (ends + g[1]) * 0.5F;
        u[2] = (ends - g[1]) * 0.5F;
        u[3] = g[2];
    }

    CONVOPS_INLINE static void sums(const Vec (&m)[4], Vec (&y)[2]) {
        y[0] = m[0] + m[1] + m[2];
        y[1] = m[1] - m[2] + m[3];
    }
};

// At the points 0, a, -a, b, -b and infinity. These a and b lose fewer bits than 1 and 2.
template <>
struct Transforms<4> {
    static constexpr float kA = 0.625F;
    static constexpr float kB = 1.5F;
    static constexpr float kAA = kA * kA;
    static constexpr float kBB = kB * kB;

    CONVOPS_INLINE static Vec plus(Vec base, float factor, Vec value) {
        return fma(splat(factor), value, base);
    }

    CONVOPS_INLINE static void source(const Vec (&d)[6], Vec (&v)[6]) {
        const Vec even_a = plus(d[4], -kBB, d[2]);
        const Vec odd_a = plus(d[3], -kBB, d[1]);
        const Vec even_b = plus(d[4], -kAA, d[2]);
        const Vec odd_b = plus(d[3], -kAA, d[1]);
        v[0] = plus(even_a, -kAA, plus(d[2], -kBB, d[0]));
        v[1] = plus(even_a, kA, odd_a);
        v[2] = plus(even_a, -kA, odd_a);
        v[3] = plus(even_b, kB, odd_b);
        v[4] = plus(even_b, -kB, odd_b);
        v[5] = plus(plus(d[5], -kBB, d[3]), -kAA, odd_a);
    }

    CONVOPS_INLINE static void weights(const Vec (&g)[3], Vec (&u)[6]) {
        constexpr float kScaleA = 1 / (2 * kAA * (kAA - kBB));
        constexpr float kScaleB = 1 / (2 * kBB * (kBB - kAA));
        const Vec even_a = plus(g[0], kAA, g[2]) * kScaleA;
        const Vec even_b = plus(g[0], kBB, g[2]) * kScaleB;
        u[0] = g[0] * (1 / (kAA * kBB));
        u[1] = plus(even_a, kA * kScaleA, g[1]);
        u[2] = plus(even_a, -kA * kScaleA, g[1]);
        u[3] = plus(even_b, kB * kScaleB, g[1]);
        u[4] = plus(even_b, -kB * kScaleB, g[1]);
        u[5] = g[2];
    }

    CONVOPS_INLINE static void sums(const Vec (&m)[6], Vec (&y)[4]) {
        const Vec even_a = m[1] + m[2];
        const Vec odd_a = (m[1] - m[2]) * kA;
        const Vec even_b = m[3] + m[4];
        const Vec odd_b = (m[3] - m[4]) * kB;
        y[0] = m[0] + even_a + even_b;
        y[1] = odd_a + odd_b;
        y[2] = plus(even_a * kAA, kBB, even_b);
        y[3] = plus(plus(m[5], kAA, odd_a), kBB, odd_b);
    }
};

// kSize is the side of a square of results.
template <int kSize>
struct Winograd {
    using Args = WinogradArgs;
    static constexpr KernelShape kShape{.mr = kSize, .nr = kSize};
    static constexpr int kPoints = kSize + 2;

    template <int kFrom, int kTo, auto kTransform, class Read, class Write>
    CONVOPS_INLINE static void square(Read read, Write write) {
        Vec halfway[kTo][kFrom];
        CONVOPS_UNROLL
        for (int column = 0; column < kFrom; ++column) {
            Vec from[kFrom];
            Vec to[kTo];
            CONVOPS_UNROLL
            for (int row = 0; row < kFrom; ++row) from[row] = read(row, column);
            kTransform(from, to);
            CONVOPS_UNROLL
            for (int row = 0; row < kTo; ++row) halfway[row][column] = to[row];
        }
        CONVOPS_UNROLL
        for (int row = 0; row < kTo; ++row) {
            Vec to[kTo];
            kTransform(halfway[row], to);
            CONVOPS_UNROLL
            for (int column = 0; column < kTo; ++column) write(row, column, to[column]);
        }
    }

    // Both transform the whole vectors among `channels` of a square that is all there.
    [[gnu::noinline]] static void source(const float* pixels, int64_t row_step, int64_t column_step,
                                         float* points, int64_t point_step, int64_t channels) {
        for (int64_t c = 0; c + kLanes <= channels; c += kLanes) {
            float* to = points + c;
            square<kPoints, kPoints, Transforms<kSize>::source>(
                [&](int row, int column) {
                    return load(pixels + c + row * row_step + column * column_step);
                },
                [&](int, int, Vec value) {
                    store(value, to);
                    to += point_step;
                });
        }
    }

    [[gnu::noinline]] static void sums(float* pixels, int64_t row_step, int64_t column_step,
                                       const float* points, int64_t point_step, int64_t channels) {
        for (int64_t c = 0; c + kLanes <= channels; c += kLanes) {
            square<kPoints, kSize, Transforms<kSize>::sums>(
                [&](int row, int column) {
                    return load(points + c + (row * kPoints + column) * point_step);
                },
                [&](int row, int column, Vec value) {
                    store(value, pixels + c + row * row_step + column * column_step);
                });
        }
    }

    // A square at a border, and the last few channels of any, go through a whole copy.
    template <bool kIsSource>
    static void tile(const Args& args) {
        constexpr int kSide = kIsSource ? kPoints : kSize;
        const Range rows{std::max<int64_t>(args.rows.begin, 0),
                         std::min<int64_t>(args.rows.end, kSide)};
        const Range columns{std::max<int64_t>(args.columns.begin, 0),
                            std::min<int64_t>(args.columns.end, kSide)};
        const auto transform = [&](float* pixels, int64_t row_step, int64_t column_step,
                                   int64_t first, int64_t channels) {
            float* points = args.points + first;
            if (kIsSource)
                return source(pixels, row_step, column_step, points, args.point_step, channels);
            sums(pixels, row_step, column_step, points, args.point_step, channels);
        };
        int64_t c = 0;
        if (rows.end - rows.begin == kSide && columns.end - columns.begin == kSide) {
            transform(args.pixels, args.row_step, args.column_step, 0, args.channels);
            c = args.channels / kLanes * kLanes;
        }
        if (c == args.channels) return;
        Vec copy[kSide][kSide] = {};
        float* first = reinterpret_cast<float*>(copy);
        for (; c < args.channels; c += kLanes) {
            const int64_t count = lanes_left(args.channels - c);
            if (!kIsSource) transform(first, kSide * kLanes, kLanes, c, kLanes);
            for (int64_t row = rows.begin; row < rows.end; ++row) {
                for (int64_t column = columns.begin; column < columns.end; ++column) {
                    float* pixel =
                        args.pixels + c + row * args.row_step + column * args.column_step;
                    if (kIsSource) {
                        copy[row][column] = count == kLanes ? load(pixel) : load_n(pixel, count);
                    } else {
                        store_or_add(copy[row][column], pixel, count, false);
                    }
                }
            }
            if (kIsSource) transform(first, kSide * kLanes, kLanes, c, kLanes);
        }
    }

    static void weights(const Args& given) {
        const Args args = given;  // a copy, which the stores cannot alias
        for (int64_t c = 0; c < args.channels; c += kLanes) {
            float* to = args.points + c;
            square<3, kPoints, Transforms<kSize>::weights>(
                [&](int row, int column) {
                    return load(args.pixels + c + row * args.row_step + column * args.column_step);
                },
                [&](int, int, Vec value) {
                    store(value, to);
                    to += args.point_step;
                });
        }
    }

    static void run(const Args& args) {
        if (args.operand == WinogradOperand::kWeights) return weights(args);
        if (args.operand == WinogradOperand::kSource) return tile<true>(args);
        tile<false>(args);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA
