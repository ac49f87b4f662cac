// From a warp's accumulators to the result. A band of them goes through shared memory, which turns
// the matrix unit's layout into 16-byte stores, and lets one rolled loop hold the epilogue.
#pragma once

#include "gpu/kernels/epilogue.hpp"
#include "gpu/kernels/gemm/shape.hpp"

namespace convops::gpu {

// A warp's band of sums, at `start` in shared memory.
template <class Shape>
struct Band {
    static constexpr int kPitch = Shape::kBandColumns * sizeof(float);
    static_assert(kPitch >= 128, "the swizzle needs bands of at least 32 columns");

    CONVOPS_DEVICE int at(int row, int column) const {
        return start + row * kPitch + ((column * int{sizeof(float)}) ^ (row & 3) << 5);
    }

    int start;
};

template <class Shape, class Warp>
class TileStore {
    using T = typename Shape::Element;
    static constexpr int kVector = kVectorBytes / sizeof(T);

public:
    CONVOPS_DEVICE TileStore(const GemmParams& p, const GemmPhase& phase,
                             const GemmTask<Shape>& task, int bands_start)
        : p_(p),
          phase_(phase),
          task_(task),
          band_{bands_start + Shape::warp() * Shape::kBandBytes} {}

    CONVOPS_DEVICE void store(const Warp& warp) const {
        CONVOPS_ROLLED
        for (int band = 0; band < Warp::kBands; ++band) {
            CONVOPS_UNROLL
            for (int known = 0; known < Warp::kBands; ++known) {
                if (known == band) warp.stash(known, band_);
            }
            warp_barrier();
            p_.stores_vectors ? store_vectors(band) : store_elements(band);
            warp_barrier();
        }
    }

private:
    // A row's or a column's share of an element's coordinates.
    struct Part {
        bool valid;
        int image;
        int channel;
        int d;
        int h;
        int w;
    };

    CONVOPS_DEVICE Part row_part(int band, int row) const {
        const int index = task_.row + Warp::row(band, row);
        if constexpr (Shape::kGradient) {
            return {index < p_.result_rows, task_.group * p_.result_rows + index, 0, 0, 0, 0};
        }
        const Raster::Point at = phase_.pixels.point(index);
        return {index < phase_.pixel_count,
                at.outer,
                0,
                phase_.result_first[0] + at.d * p_.result_step[0],
                phase_.result_first[1] + at.h * p_.result_step[1],
                phase_.result_first[2] + at.w * p_.result_step[2]};
    }

    CONVOPS_DEVICE Part column_part(int band, int column) const {
        const int index = task_.column + Warp::first_column(band) + column;
        if constexpr (!Shape::kGradient) {
            return {
                index < p_.result_channels, 0, task_.group * p_.result_channels + index, 0, 0, 0};
        }
        const auto [tap, channel] = p_.tap_channels.split(index);
        const Raster::Point at = phase_.taps.point(tap);
        return {at.outer == 0 && channel < p_.result_channels, 0, channel, at.d, at.h, at.w};
    }

    CONVOPS_DEVICE static int64_t offset(const View& view, const Part& row, const Part& column) {
        return view.offset(row.image, column.channel, row.d + column.d, row.h + column.h,
                           row.w + column.w);
    }

    template <int N>
    CONVOPS_DEVICE void write(const Part& row, const Part& column, const Vector<float, N>& sums,
                              const Vector<float, N>& bias) const {
        const int64_t at = offset(p_.result, row, column);
        if (p_.split_step != 0) {
            store_global(static_cast<float*>(p_.result.data) + task_.split * p_.split_step + at,
                         sums);
            return;
        }
        const int64_t addend = p_.fusion.addend ? offset(p_.addend, row, column) : 0;
        store_global(static_cast<T*>(p_.result.data) + at,
                     finish<T>(p_.fusion, sums, bias, addend));
    }

    CONVOPS_DEVICE void store_vectors(int band) const {
        constexpr int kPerRow = Shape::kBandColumns / kVector;
        const int first = Shape::lane() % kPerRow * kVector;
        const Part column = column_part(band, first);
        if (!column.valid) return;
        const auto bias = load_biases<T, kVector>(p_.fusion, column.channel);
        CONVOPS_ROLLED
        for (int r = Shape::lane() / kPerRow; r < kBandRows; r += Shape::kLanes / kPerRow) {
            const Part row = row_part(band, r);
            if (!row.valid) continue;
            write(row, column, load_shared<Vector<float, kVector>>(band_.at(r, first)), bias);
        }
    }

    CONVOPS_DEVICE void store_elements(int band) const {
        CONVOPS_ROLLED
        for (int i = Shape::lane(); i < kBandRows * Shape::kBandColumns; i += Shape::kLanes) {
            const int r = p_.stores_down_rows ? i % kBandRows : i / Shape::kBandColumns;
            const int c = p_.stores_down_rows ? i / kBandRows : i % Shape::kBandColumns;
            const Part row = row_part(band, r);
            const Part column = column_part(band, c);
            if (!row.valid || !column.valid) continue;
            write(row, column, load_shared<Vector<float, 1>>(band_.at(r, c)),
                  load_biases<T, 1>(p_.fusion, column.channel));
        }
    }

    const GemmParams& p_;
    const GemmPhase& phase_;
    const GemmTask<Shape>& task_;
    Band<Shape> band_;
};

}  // namespace convops::gpu
