// The arguments of the kernels that convolve by Fourier transforms.
//
// A block of N reals is a polynomial modulo z^N + 1, so what wraps round in a product changes its
// sign. Taking z^(N/2) for i makes it N/2 complex numbers with no work: the block's first half
// holds the real parts, and its second the imaginary ones.
//
// The transform is a binary tree. A node holds a remainder modulo z^2h - t^2, where t is its
// twiddle factor, and splits that into the remainders modulo z^h - t and z^h + t. The root is node
// 1, and node n has the children 2n and 2n + 1. An odd child's factor is i times its sibling's.
#pragma once

#include <bit>

#include "cpu/kernels/args/contract.hpp"
#include "cpu/kernels/args/real_array.hpp"

namespace convops::cpu {

// A point of a spectrum is a vector of real parts, and then one of imaginary parts. The frequencies
// are in an order of the transform's own.
constexpr int64_t point_reals(int64_t lanes) { return 2 * lanes; }

// A leaf is `lanes` neighbouring nodes of one vector each, which are transposed to be finished.
constexpr int64_t leaf_reals(int64_t lanes) { return lanes * point_reals(lanes); }

// Several levels are split at once, with the factors of a node and of its even descendants. Those
// are its entries: the node n itself, then 2n, then 4n and 4n + 2, and so on.
[[gnu::always_inline]] constexpr int64_t twiddled_node(int64_t node, int64_t entry) {
    if (entry == 0) return node;
    return 2 * ((node - 1) * static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(entry))) +
                entry);
}

struct Twiddles {
    const void* nodes;   // [node][real, imaginary], for the nodes of more than one vector
    const void* leaves;  // [leaf][entry][real, imaginary][lane]
};

struct FftArgs {
    void* block;   // which a forward transform overwrites
    int64_t size;  // its reals: a power of two, and at least a leaf
    Twiddles twiddles;
    void* spectrum;
    int64_t point_step;
    double scale;  // of a forward transform. With 1, the inverse gives size / 2 times the block
};

// A matrix of spectra.
struct Spectra {
    RealArray data;
    int64_t point_step;
    int64_t row_step;
    int64_t column_step;

    Spectra from(int64_t row, int64_t column) const {
        return {data + (row * row_step + column * column_step), point_step, row_step, column_step};
    }

    Spectra transposed() const { return {data, point_step, column_step, row_step}; }
};

// At each point, c[i][j] (+)= the sum over k of a[i][k] times the conjugate of b[j][k]. That is the
// spectrum of the sum of their correlations.
struct SpectrumProductArgs {
    Spectra a;
    Spectra b;
    Spectra c;
    int64_t rows;
    int64_t columns;
    int64_t terms;
    Range points;
    bool accumulate;
};

struct FftKernels {
    void (*forward)(const FftArgs& args);
    void (*inverse)(const FftArgs& args);
    // In place: forward, times the conjugate of the spectrum, and back.
    void (*correlate)(const FftArgs& args);
    Kernel<SpectrumProductArgs> product;
};

}  // namespace convops::cpu
