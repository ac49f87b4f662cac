// A tensor's memory, as a kernel parameter.
#pragma once

#include "core/problem/tensor.hpp"
#include "gpu/params/kernel.hpp"

namespace convops::gpu {

struct View {
    void* data = nullptr;
    Coord strides{};

    constexpr int64_t offset(int image, int channel, int d, int h, int w) const {
        return image * strides[0] + channel * strides[1] + d * strides[2] + h * strides[3] +
               w * strides[4];
    }

    template <class T>
    constexpr T* at(int image, int channel, int d, int h, int w) const {
        return static_cast<T*>(data) + offset(image, channel, d, h, w);
    }
};

// From one row, and one column, of a tile to the next. Walking a tile by adding bytes that the host
// has worked out takes two instructions an access; multiplying out strides takes over ten.
struct TileSteps {
    TileSteps() = default;

    TileSteps(const Tensor& tensor, int64_t rows, int64_t columns)
        : row_bytes(bytes(tensor, 3, rows)), column_bytes(bytes(tensor, 4, columns)) {}

    int64_t row_bytes = 0;
    int64_t column_bytes = 0;

private:
    static int64_t bytes(const Tensor& tensor, int dimension, int64_t step) {
        return step * tensor.strides[dimension] * size_of(tensor.dtype);
    }
};

template <class T>
constexpr T* advance(T* pointer, int64_t bytes) {
    using Void = std::conditional_t<std::is_const_v<T>, const void, void>;
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    return static_cast<T*>(
        static_cast<Void*>(static_cast<Byte*>(static_cast<Void*>(pointer)) + bytes));
}

// Whether 0 <= i < size, in one comparison.
constexpr bool is_within(int i, int size) {
    return static_cast<unsigned>(i) < static_cast<unsigned>(size);
}

}  // namespace convops::gpu
