#include "core/problem/tensor.hpp"

#include <cstdlib>
#include <utility>

namespace convops::core {
namespace {

// The bytes that the tensor covers once every stride that is a multiple of `period` is dropped.
Range span_within_period(Tensor tensor, int64_t period) {
    for (int64_t& stride : tensor.strides) {
        if (stride * size_of(tensor.dtype) % period == 0) stride = 0;
    }
    return tensor.byte_span();
}

}  // namespace

Range Tensor::byte_span() const {
    if (size() == 0) return {};
    Range span{0, 1};
    for (int i = 0; i < 5; ++i) {
        const int64_t reach = (dims[i] - 1) * strides[i];
        (reach < 0 ? span.begin : span.end) += reach;
    }
    return {span.begin * size_of(dtype), span.end * size_of(dtype)};
}

Coord dense_strides(const Coord& dims, Layout layout) {
    const auto innermost_first =
        layout == Layout::kChannelsLast ? std::array{1, 4, 3, 2, 0} : std::array{4, 3, 2, 1, 0};
    Coord strides{};
    int64_t step = 1;
    for (const int i : innermost_first) {
        strides[i] = step;
        step *= dims[i];
    }
    return strides;
}

std::optional<int64_t> pixel_stride(const Tensor& tensor) {
    std::optional<int64_t> stride;
    int64_t pixels = 1;
    for (int i = 4; i >= 2; pixels *= tensor.dims[i--]) {
        if (tensor.dims[i] <= 1) continue;
        if (!stride) stride = tensor.strides[i];
        if (tensor.strides[i] != *stride * pixels) return std::nullopt;
    }
    return stride.value_or(1);
}

bool overlaps_itself(const Tensor& tensor) {
    if (tensor.size() == 0) return false;
    std::array<std::pair<int64_t, int64_t>, 5> by_stride;
    for (int i = 0; i < 5; ++i) by_stride[i] = {std::abs(tensor.strides[i]), tensor.dims[i]};
    std::ranges::sort(by_stride);
    int64_t reach = 0;
    for (const auto& [stride, size] : by_stride) {
        if (size > 1 && stride <= reach) return true;
        reach += (size - 1) * stride;
    }
    return false;
}

bool overlap(const Tensor& a, const void* a_data, const Tensor& b, const void* b_data) {
    const auto shift = static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(b_data) -
                                            reinterpret_cast<std::uintptr_t>(a_data));
    const Range b_span = b.byte_span();
    if (intersect(a.byte_span(), {b_span.begin + shift, b_span.end + shift}).empty()) return false;

    // Slices of one tensor repeat with one of its strides, each in its own part of the period.
    return std::ranges::none_of(a.strides, [&](int64_t stride) {
        const int64_t period = std::abs(stride) * size_of(a.dtype);
        if (period == 0) return false;
        const Range in_a = span_within_period(a, period);
        const Range in_b = span_within_period(b, period);
        const int64_t distance = in_b.begin + shift - in_a.begin;
        const int64_t phase = distance - floor_div(distance, period) * period;
        return in_a.size() <= phase && phase + in_b.size() <= period;
    });
}

}  // namespace convops::core
