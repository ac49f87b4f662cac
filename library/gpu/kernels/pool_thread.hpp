// A pooling thread's share of the tensors: a band of rows in one column, for several channels.
//
// Channels-last, the channels are one vector and adjacent threads take adjacent vectors. For any
// other strides they are spread evenly, and adjacent threads follow x's innermost
// dimension. Either way, a window's geometry is worked out once for all of them.
#pragma once

#include "gpu/kernels/epilogue.hpp"
#include "gpu/params/pool.hpp"

namespace convops::gpu {

inline constexpr int kPoolThreads = 256;

// One over an average's divisor, from the taps that count along each axis.
CONVOPS_DEVICE float average_scale(int d, int h, int w) {
    return 1 /
           std::max(static_cast<float>(d) * static_cast<float>(h) * static_cast<float>(w), 1.0F);
}

template <class T, PoolTile kTile>
class PoolThread {
public:
    static constexpr int kChannels = kTile.channels(sizeof(T));

    template <class Element>
    using Values = Vector<Element, kChannels>;

    CONVOPS_DEVICE explicit PoolThread(const PoolParams& p)
        : p_(p), spread_(p.inner_lanes.value() * p.outer_lanes.value()) {
        const auto [place, inner] =
            p.inner_lanes.split(block_index() * kPoolThreads + thread_index());
        const auto [row, column] = p.columns.split(place);
        const auto [plane, band] = p.bands.split(row);
        const auto [volume, depth] = p.planes.split(plane);
        const auto [image, outer] = p.outer_lanes.split(volume);
        image_ = image;
        channel_ = (inner + outer) * (kTile.adjacent ? kChannels : 1);
        d = depth;
        w = column;
        first_row = band * p.rows;
        end_row = image < p.batch ? std::min(first_row + p.rows, p.height) : 0;
        source = pixel<T>(p.source, 0, 0, 0);
        result_ = pixel<T>(p.result, d, 0, w);
    }

    template <class Element>
    CONVOPS_DEVICE Element* pixel(const View& view, int depth, int row, int column) const {
        return view.at<Element>(image_, channel_, depth, row, column);
    }

    CONVOPS_DEVICE int channel() const { return channel_; }

    CONVOPS_DEVICE int64_t offset(const View& view, int row) const {
        return view.offset(image_, channel_, d, row, w);
    }

    CONVOPS_DEVICE Values<T> load_source(const T* first) const {
        return load(first, p_.spread_bytes);
    }

    template <class Element>
    CONVOPS_DEVICE Values<Element> load(const View& view, int depth, int row, int column) const {
        return load(pixel<Element>(view, depth, row, column),
                    spread_ * view.strides[1] * int{sizeof(Element)});
    }

    template <class Element>
    CONVOPS_DEVICE Values<Element> load(const Element* first, int64_t spread_bytes) const {
        if constexpr (kTile.adjacent) {
            Vector<Piece<Element>, kPieces<Element>> pieces;
            CONVOPS_UNROLL
            for (int i = 0; i < kPieces<Element>; ++i) {
                pieces[i] = load_global<Piece<Element>>(first + i * (kChannels / kPieces<Element>));
            }
            return std::bit_cast<Values<Element>>(pieces);
        } else {
            Values<Element> values{};
            CONVOPS_UNROLL
            for (int i = 0; i < kChannels; ++i) {
                if (has(i)) values[i] = load_global<Element>(first);
                first = advance(first, spread_bytes);
            }
            return values;
        }
    }

    template <class Element>
    CONVOPS_DEVICE void store(const View& view, Element* first,
                              const Values<Element>& values) const {
        if constexpr (kTile.adjacent) {
            const auto pieces = std::bit_cast<Vector<Piece<Element>, kPieces<Element>>>(values);
            CONVOPS_UNROLL
            for (int i = 0; i < kPieces<Element>; ++i) {
                store_global(first + i * (kChannels / kPieces<Element>), pieces[i]);
            }
        } else {
            CONVOPS_UNROLL
            for (int i = 0; i < kChannels; ++i) {
                if (has(i)) store_global(first, values[i]);
                first += spread_ * view.strides[1];
            }
        }
    }

    CONVOPS_DEVICE void store_result(int row, const Values<T>& values) const {
        store(p_.result, result_ + row * p_.result.strides[3], values);
    }

    // Applies the epilogue, and writes one pixel of the result.
    CONVOPS_DEVICE void finish(int row, Values<float> values) const {
        if (p_.fused) {
            Values<float> addend{};
            if (p_.addend.data) addend = widen(load<T>(p_.addend, d, row, w));
            CONVOPS_UNROLL
            for (int i = 0; i < kChannels; ++i) {
                values[i] = p_.epilogue.alpha * values[i] + p_.epilogue.beta * addend[i];
            }
            activate(p_.epilogue, values);
        }
        store_result(row, narrow<T>(values));
    }

    int d;
    int w;
    int first_row;
    int end_row;
    const T* source;  // pixel (0, 0, 0) of the first channel

private:
    // Indices take several accesses.
    template <class Element>
    static constexpr int kPieces = (sizeof(Values<Element>) + kVectorBytes - 1) / kVectorBytes;
    template <class Element>
    using Piece = WordsOf<Vector<Element, kChannels / kPieces<Element>>>;

    CONVOPS_DEVICE bool has(int i) const { return i == 0 || channel_ + i * spread_ < p_.channels; }

    const PoolParams& p_;
    int spread_;
    int image_;
    int channel_;
    T* result_;
};

}  // namespace convops::gpu
