// The type, shape and strides of an operand. It holds no data.
#pragma once

#include <array>
#include <optional>

#include "core/base/dtype.hpp"

namespace convops::core {

// (N, C, D, H, W); for weights (out, in / groups, D, H, W); for a bias (1, C, 1, 1, 1).
using Coord = std::array<int64_t, 5>;

// The values are those of the C API. As the layout of an instance, kDefault means any.
enum class Layout : int32_t { kDefault, kChannelsFirst, kChannelsLast };

struct Tensor {
    DType dtype = DType::kF32;
    Coord dims{};     // all zero for an operand that the problem lacks
    Coord strides{};  // in elements; in a canonical problem, zero for unit dimensions

    constexpr int64_t channels() const { return dims[1]; }
    constexpr int64_t plane_size() const { return dims[2] * dims[3] * dims[4]; }
    constexpr int64_t size() const { return dims[0] * dims[1] * plane_size(); }
    constexpr bool present() const { return dims[1] != 0; }

    constexpr int64_t offset(const Coord& at) const {
        int64_t sum = 0;
        for (int i = 0; i < 5; ++i) sum += at[i] * strides[i];
        return sum;
    }

    // The coordinates of element `index` in logical order.
    constexpr Coord coord(int64_t index) const {
        Coord at{};
        for (int i = 4; i >= 0; --i) {
            at[i] = index % dims[i];
            index /= dims[i];
        }
        return at;
    }

    // Both hold where one channel or one pixel makes the layouts alike. Between them, they cover
    // all strides.
    constexpr bool is_channels_last() const { return dims[1] == 1 || strides[1] == 1; }
    constexpr bool is_channels_first() const { return strides[1] != 1 || plane_size() == 1; }

    // The bytes that hold elements, relative to the first element.
    Range byte_span() const;

    bool operator==(const Tensor&) const = default;
};

Coord dense_strides(const Coord& dims, Layout layout);

// The stride from one pixel to the next, if one stride walks a whole plane in order.
std::optional<int64_t> pixel_stride(const Tensor& tensor);

// Whether two elements may share an address.
bool overlaps_itself(const Tensor& tensor);

// Whether two operands may share bytes. Slices that interleave in one wider tensor do not.
bool overlap(const Tensor& a, const void* a_data, const Tensor& b, const void* b_data);

}  // namespace convops::core
