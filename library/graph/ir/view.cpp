#include "graph/ir/view.hpp"

#include <cstdlib>
#include <numeric>

#include "core/base/error.hpp"
#include "core/problem/shape.hpp"

namespace convops::graph {
namespace {

// Axes of an old shape that hold the same elements as axes of a new one.
struct AxisGroup {
    Range before;
    Range after;
};

// The finest grouping: (2, 3, 4) to (6, 2, 2) has (2, 3) to (6), and (4) to (2, 2). The shapes hold
// the same, non-zero, number of elements.
std::vector<AxisGroup> match_axes(const Shape& before, const Shape& after) {
    std::vector<AxisGroup> groups;
    int64_t i = 0;
    int64_t j = 0;
    while (i < std::ssize(before) || j < std::ssize(after)) {
        AxisGroup group{{i, i}, {j, j}};
        int64_t old_size = i < std::ssize(before) ? before[i++] : 1;
        int64_t new_size = j < std::ssize(after) ? after[j++] : 1;
        while (old_size != new_size) {
            if (old_size < new_size) {
                old_size *= before[i++];
            } else {
                new_size *= after[j++];
            }
        }
        group.before.end = i;
        group.after.end = j;
        groups.push_back(group);
    }
    return groups;
}

}  // namespace

void Shape::refuse_rank(size_t rank) {
    fail(Status::kUnsupported, "the rank of a tensor ({}) must be at most {}", rank, kMaxRank);
}

bool is_known(const Shape& shape) { return std::ranges::count(shape, kUnknown) == 0; }

int64_t element_count(const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

std::string to_string(const Shape& shape) {
    std::string text;
    for (const int64_t size : shape) {
        text += text.empty() ? "" : ", ";
        text += size == kUnknown ? "?" : std::to_string(size);
    }
    return "[" + text + "]";
}

Shape broadcast(Shape a, const Shape& b) {
    const Shape given = a;
    if (a.size() < b.size()) a.insert(a.begin(), b.size() - a.size(), 1);
    for (size_t i = 0; i < b.size(); ++i) {
        int64_t& size = a[a.size() - b.size() + i];
        if (size != 1 && b[i] != 1 && !agree(size, b[i])) {
            fail(Status::kInvalid, "the shapes {} and {} must broadcast", to_string(given),
                 to_string(b));
        }
        if (size == 1 || (size == kUnknown && b[i] != 1)) size = b[i];
    }
    return a;
}

Shape reduced(Shape shape, const Shape& axes) {
    for (const int64_t axis : axes) shape[axis] = 1;
    return shape;
}

void check_shape(const Shape& shape, const char* what) {
    int64_t count = 1;
    for (const int64_t size : shape) {
        count = checked_product(count, std::max<int64_t>(size, 1), what);
    }
}

void check_strides(const Shape& shape, const Shape& strides, const char* what) {
    int64_t span = 0;
    for (size_t i = 0; i < shape.size(); ++i) {
        span += std::abs(checked_product(std::max<int64_t>(shape[i] - 1, 1), strides[i], what));
    }
    require(span <= 2 * kMaxElements, "the strides of {} span too many elements ({})", what, span);
}

Shape axes_from(int64_t first, int64_t end) {
    Shape axes(end - first);
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

Shape row_major(size_t rank) { return axes_from(0, static_cast<int64_t>(rank)); }

Shape with_innermost(Shape order, int64_t axis) {
    if (order.remove(axis)) order.push_back(axis);
    return order;
}

Shape channels_last(size_t rank) {
    Shape order(rank);
    for (size_t i = 1; i < rank; ++i) order[i] = i + 1 < rank ? static_cast<int64_t>(i) + 1 : 1;
    return order;
}

Shape permuted(const Shape& values, const Shape& axes) {
    Shape result(axes.size());
    for (size_t i = 0; i < axes.size(); ++i) result[i] = values[axes[i]];
    return result;
}

Shape inverse(const Shape& axes) {
    Shape result(axes.size());
    for (int64_t i = 0; i < std::ssize(axes); ++i) result[axes[i]] = i;
    return result;
}

TensorView TensorView::dense(const Shape& dims, const Shape& order, DType dtype) {
    TensorView view{.dtype = dtype, .dims = dims, .strides = Shape(dims.size())};
    int64_t step = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        view.strides[*axis] = step;
        step *= std::max<int64_t>(dims[*axis], 1);
    }
    return view;
}

Range TensorView::byte_span() const {
    if (size() == 0) return {};
    Range span{0, 1};
    for (size_t i = 0; i < rank(); ++i) {
        (strides[i] < 0 ? span.begin : span.end) += (dims[i] - 1) * strides[i];
    }
    return {span.begin * size_of(dtype), span.end * size_of(dtype)};
}

bool TensorView::overlaps_itself() const {
    if (size() == 0) return false;
    int64_t reach = 0;
    Shape innermost_first = order();
    std::ranges::reverse(innermost_first);
    for (const int64_t axis : innermost_first) {
        if (dims[axis] > 1 && std::abs(strides[axis]) <= reach) return true;
        reach += (dims[axis] - 1) * std::abs(strides[axis]);
    }
    return false;
}

Shape TensorView::order() const {
    Shape axes = row_major(rank());
    // In a dense tensor, a unit axis with the stride of another lies inside it.
    axes.sort([&](int64_t axis) { return std::tuple(-std::abs(strides[axis]), dims[axis] == 1); });
    return axes;
}

bool TensorView::has_strides_of(const TensorView& other) const {
    for (size_t i = 0; i < rank(); ++i) {
        if (dims[i] > 1 && strides[i] != other.strides[i]) return false;
    }
    return true;
}

bool TensorView::operator==(const TensorView& other) const {
    return buffer == other.buffer && offset == other.offset && dtype == other.dtype &&
           dims == other.dims && has_strides_of(other);
}

TensorView TensorView::transposed(const Shape& axes) const {
    return {buffer, offset, dtype, permuted(dims, axes), permuted(strides, axes), quantization};
}

TensorView TensorView::sliced(int64_t axis, int64_t first, int64_t count, int64_t step) const {
    TensorView part = *this;
    part.dims[axis] = count;
    if (count > 0) part.offset += first * strides[axis];
    if (count > 1) part.strides[axis] *= step;
    return part;
}

TensorView TensorView::broadcast(const Shape& shape) const {
    TensorView wide{buffer, offset, dtype, shape, Shape(shape.size()), quantization};
    for (size_t i = 0; i < rank(); ++i) {
        if (dims[i] != 1) wide.strides[shape.size() - rank() + i] = strides[i];
    }
    return wide;
}

TensorView TensorView::with_rank(size_t wanted) const {
    Shape shape = dims;
    shape.insert(shape.begin(), wanted - rank(), 1);
    return broadcast(shape);
}

std::optional<TensorView> TensorView::reshaped(const Shape& shape) const {
    TensorView view{buffer, offset, dtype, shape, Shape(shape.size(), 1), quantization};
    if (size() == 0) return view;
    for (const auto& [before, after] : match_axes(dims, shape)) {
        int64_t stride = before.empty() ? 1 : strides[before.end - 1];
        int64_t inner_size = 1;
        for (int64_t i = before.end - 1; i >= before.begin; inner_size *= dims[i--]) {
            if (dims[i] == 1) continue;
            if (inner_size == 1) stride = strides[i];
            if (strides[i] != stride * inner_size) return std::nullopt;
        }
        for (int64_t j = after.end - 1; j >= after.begin; stride *= shape[j--]) {
            view.strides[j] = stride;
        }
    }
    return view;
}

Shape TensorView::order_when_reshaped(const Shape& shape) const {
    Shape axes = row_major(shape.size());
    if (size() == 0) return axes;
    Shape least_strides(shape.size());  // of each new axis's group
    for (const auto& [before, after] : match_axes(dims, shape)) {
        int64_t least = INT64_MAX;
        for (int64_t i = before.begin; i < before.end; ++i) {
            if (dims[i] > 1) least = std::min(least, std::abs(strides[i]));
        }
        std::fill_n(least_strides.begin() + after.begin, after.size(), least);
    }
    axes.sort([&](int64_t axis) { return -least_strides[axis]; });
    return axes;
}

}  // namespace convops::graph
