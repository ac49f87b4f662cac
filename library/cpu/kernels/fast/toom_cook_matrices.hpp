// The matrices of Toom-Cook's F(m, r), made at compile time from its points:
//
//     results = Results' ((Weights taps) * (Source inputs))
//
// Each has a row for each point, in the order 0, a, -a, b, -b, ..., infinity. An odd number of
// points has no zero. The rows of a and -a differ only in the signs of their odd columns.
#pragma once

#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu::CONVOPS_ISA {

inline constexpr int kMaxAxisPoints = 8;

struct PointMatrix {
    int points;
    int columns;
    float at[kMaxAxisPoints][kMaxAxisPoints];
};

constexpr int first_paired_row(int points) { return points % 2 == 0 ? 1 : 0; }

// Of two pairs, 5/8 and 3/2 lose fewer bits than 1 and 2.
constexpr double finite_point(int points, int row) {
    constexpr double kMagnitudes[][3] = {{1}, {0.625, 1.5}, {1, 0.5, 2}};
    const int index = row - first_paired_row(points);
    if (index < 0) return 0;
    const double magnitude = kMagnitudes[(points - 3) / 2][index / 2];
    return index % 2 == 0 ? magnitude : -magnitude;
}

// With no zero, the source's row of -a is negated, and so the weights' too, to mirror that of a.
constexpr double row_sign(int points, int row) { return points % 2 == 1 && row % 2 == 1 ? -1 : 1; }

// A row holds the coefficients of the product of x - p, over the other finite points p.
constexpr PointMatrix source_matrix(int points) {
    PointMatrix matrix{points, points, {}};
    for (int row = 0; row < points; ++row) {
        double product[kMaxAxisPoints] = {row_sign(points, row)};
        for (int other = 0; other < points - 1; ++other) {
            if (other == row) continue;
            for (int i = points - 1; i >= 0; --i) {
                product[i] =
                    (i > 0 ? product[i - 1] : 0) - finite_point(points, other) * product[i];
            }
        }
        for (int i = 0; i < points; ++i) matrix.at[row][i] = static_cast<float>(product[i]);
    }
    return matrix;
}

// A row holds the powers of its point. For the weights, they are divided by the value that the
// source's row has there.
constexpr PointMatrix power_matrix(int points, int columns, bool is_for_weights) {
    PointMatrix matrix{points, columns, {}};
    for (int row = 0; row < points - 1; ++row) {
        const double point = finite_point(points, row);
        double power = is_for_weights ? row_sign(points, row) : 1;
        for (int other = 0; other < points - 1 && is_for_weights; ++other) {
            if (other != row) power /= point - finite_point(points, other);
        }
        for (int i = 0; i < columns; ++i, power *= point) {
            matrix.at[row][i] = static_cast<float>(power);
        }
    }
    matrix.at[points - 1][columns - 1] = 1;
    return matrix;
}

template <int kPoints>
inline constexpr PointMatrix kSourceMatrix = source_matrix(kPoints);

template <int kPoints, int kTaps>
inline constexpr PointMatrix kWeightsMatrix = power_matrix(kPoints, kTaps, true);

template <int kPoints, int kResults>
inline constexpr PointMatrix kResultsMatrix = power_matrix(kPoints, kResults, false);

}  // namespace convops::cpu::CONVOPS_ISA
