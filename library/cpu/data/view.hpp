// Operands and local buffers seen through the same coordinates, and boxes of those coordinates.
#pragma once

#include <cstddef>
#include <limits>

#include "core/problem/tensor.hpp"
#include "cpu/kernels/args/contract.hpp"
#include "cpu/kernels/args/real_array.hpp"

namespace convops::cpu {

inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

// Positions in a Coord or a Box.
enum Dim : int { kN, kC, kD, kH, kW };

struct Box : std::array<Range, 5> {
    static Box whole(const Coord& dims) {
        return {{{{0, dims[0]}, {0, dims[1]}, {0, dims[2]}, {0, dims[3]}, {0, dims[4]}}}};
    }

    Coord first() const {
        const Box& box = *this;
        return {box[0].begin, box[1].begin, box[2].begin, box[3].begin, box[4].begin};
    }

    Coord sizes() const {
        const Box& box = *this;
        return {box[0].size(), box[1].size(), box[2].size(), box[3].size(), box[4].size()};
    }

    Box moved_by(const Coord& shift) const {
        Box box = *this;
        for (int dim = 0; dim < 5; ++dim) {
            box[dim] = {box[dim].begin + shift[dim], box[dim].end + shift[dim]};
        }
        return box;
    }

    Box within(const Coord& dims) const {
        Box box;
        for (int dim = 0; dim < 5; ++dim) box[dim] = intersect((*this)[dim], {0, dims[dim]});
        return box;
    }

    Box with(Dim dim, Range range) const {
        Box box = *this;
        box[dim] = range;
        return box;
    }
};

// Calls visit with the coordinates at which each row of a box begins, in its first channel.
template <class Visit>
void for_each_row(const Box& box, Visit visit) {
    for (int64_t n = box[kN].begin; n < box[kN].end; ++n) {
        for (int64_t d = box[kD].begin; d < box[kD].end; ++d) {
            for (int64_t h = box[kH].begin; h < box[kH].end; ++h) {
                visit(Coord{n, box[kC].begin, d, h, box[kW].begin});
            }
        }
    }
}

constexpr int64_t pixel_count(const Coord& sizes) {
    return sizes[kN] * sizes[kD] * sizes[kH] * sizes[kW];
}

struct View {
    void* data = nullptr;
    DType dtype = DType::kF32;
    Coord strides{};
    int64_t origin = 0;  // the offset of coordinate zero from `data`

    static View of(const Tensor& tensor, const void* data) {
        return {const_cast<void*>(data), tensor.dtype, tensor.strides};
    }

    // Elements at `data` that hold just `box`, with `pitch` from pixel to pixel.
    static View interleaved(void* data, const Box& box, int64_t pitch, DType dtype = DType::kF32) {
        Coord dims = box.sizes();
        dims[kC] = pitch;
        return local(data, box, dense_strides(dims, Layout::kChannelsLast), dtype);
    }

    static View interleaved(RealArray reals, const Box& box, int64_t pitch) {
        return interleaved(reals.data(), box, pitch, reals.dtype());
    }

    static View local(RealArray reals, const Box& box, const Coord& strides) {
        return local(reals.data(), box, strides, reals.dtype());
    }

    static View planar(RealArray reals, const Box& box) {
        return local(reals, box, dense_strides(box.sizes(), Layout::kChannelsFirst));
    }

    static View local(void* data, const Box& box, const Coord& strides, DType dtype = DType::kF32) {
        View view{data, dtype, strides};
        view.origin = -view.offset(box.first());
        return view;
    }

    int64_t offset(const Coord& at) const {
        int64_t sum = origin;
        for (int i = 0; i < 5; ++i) sum += at[i] * strides[i];
        return sum;
    }

    float* floats(const Coord& at) const { return static_cast<float*>(data) + offset(at); }

    RealArray reals(const Coord& at) const { return RealArray(data, dtype) + offset(at); }

    void* address(const Coord& at) const {
        return static_cast<std::byte*>(data) + offset(at) * size_of(dtype);
    }

    // Channel g of the result is channel g * group_size + member of this view.
    View member(Dim dim, int64_t member, int64_t group_size) const {
        View view = *this;
        view.origin += member * strides[dim];
        view.strides[dim] *= group_size;
        return view;
    }
};

// Calls visit(first, pixels, step dimension) for the longest runs of a box's pixels that are evenly
// spaced in both views.
template <class Visit>
void for_each_pixel_run(const View& a, const View& b, Box box, Visit visit) {
    if (std::ranges::any_of(box, &Range::empty)) return;
    int64_t pixels = 1;
    Dim step = kW;
    for (const Dim dim : {kW, kH, kD, kN}) {
        if (pixels == 1) step = dim;
        const auto follows = [&](const View& view) {
            return view.strides[dim] == pixels * view.strides[step];
        };
        if (box[dim].size() > 1 && !(follows(a) && follows(b))) break;
        pixels *= box[dim].size();
        box[dim].end = box[dim].begin + 1;
    }
    for_each_row(box, [&](const Coord& at) { visit(at, pixels, step); });
}

// Whether the operand's elements are adjacent along `dim`, as lanes are.
constexpr bool is_contiguous(const Tensor& tensor, Dim dim) {
    return tensor.strides[dim] == 1 || tensor.dims[dim] == 1;
}

// Rows at a multiple of this pitch share an eighth of the L1's sets, or fewer.
inline constexpr int64_t kConflictBytes = 512;

// A pitch for `channels` elements that does not map successive pixels to the same few cache sets.
constexpr int64_t friendly_pitch(int64_t channels, DType dtype = DType::kF32) {
    const bool conflicts = channels * size_of(dtype) % kConflictBytes == 0;
    return channels + (conflicts ? kCacheLineBytes / size_of(dtype) : 0);
}

// Room for `count` elements in an odd number of cache lines, so that such arrays start in different
// sets.
constexpr int64_t spread_step(int64_t count, DType dtype = DType::kF32) {
    const int64_t line = kCacheLineBytes / size_of(dtype);
    return (ceil_div(count, line) | 1) * line;
}

}  // namespace convops::cpu
