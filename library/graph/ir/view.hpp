// Shapes, and strided views of memory: what transposing, slicing and reshaping do to strides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/ir/shape.hpp"

namespace convops::graph {

// A size that only a plan will know.
inline constexpr int64_t kUnknown = -1;

// Whether two sizes can be equal.
constexpr bool agree(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }

bool is_known(const Shape& shape);
int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);

// The shape of an elementwise result, as in NumPy. Invalid if there is none.
Shape broadcast(Shape a, const Shape& b);

// With a size of 1 on these axes.
Shape reduced(Shape shape, const Shape& axes);

// Invalid, under the name `what`, unless the size and the span are within the limits.
void check_shape(const Shape& shape, const char* what);
void check_strides(const Shape& shape, const Shape& strides, const char* what);

// 0, 1, ..., which as an order of axes, outermost first, is row-major.
Shape row_major(size_t rank);
// The same with `axis` moved to the end.
Shape with_innermost(Shape order, int64_t axis);
Shape channels_last(size_t rank);

// Element i of the result is values[axes[i]].
Shape permuted(const Shape& values, const Shape& axes);
Shape inverse(const Shape& axes);

// A range of axes.
Shape axes_from(int64_t first, int64_t end);

// How a tensor's elements are stored.
struct Storage {
    DType dtype = DType::kDefault;
    Quantization quantization{};  // of an 8-bit type

    bool is_integer() const { return is_int8(dtype) || dtype == DType::kS32; }
    bool operator==(const Storage&) const = default;
};

struct TensorView {
    int32_t buffer = -1;
    int64_t offset = 0;  // of the first element in the buffer, in elements
    DType dtype = DType::kF32;
    Shape dims{};
    Shape strides{};
    Quantization quantization{};

    // With no gaps, and its axes in `order`, outermost first.
    static TensorView dense(const Shape& dims, const Shape& order, DType dtype);

    Storage storage() const { return {dtype, quantization}; }
    size_t rank() const { return dims.size(); }
    int64_t size() const { return element_count(dims); }
    Range byte_span() const;  // relative to the first element
    bool overlaps_itself() const;
    Shape order() const;  // its axes by stride, outermost first

    // Both ignore the strides of unit axes, and the quantization.
    bool has_strides_of(const TensorView& other) const;
    bool operator==(const TensorView& other) const;

    TensorView reinterpreted(const Quantization& other) const {
        return {buffer, offset, dtype, dims, strides, other};
    }

    TensorView transposed(const Shape& axes) const;
    TensorView sliced(int64_t axis, int64_t first, int64_t count, int64_t step = 1) const;
    TensorView broadcast(const Shape& shape) const;
    // With unit axes added in front.
    TensorView with_rank(size_t wanted) const;
    // Empty if no strides give the elements in that shape.
    std::optional<TensorView> reshaped(const Shape& shape) const;

    // The order in which to lay out a reshaped copy, so that the innermost axis stays innermost and
    // the copy can still be viewed in the old shape.
    Shape order_when_reshaped(const Shape& shape) const;
};

}  // namespace convops::graph
