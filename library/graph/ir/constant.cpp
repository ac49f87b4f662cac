#include "graph/ir/constant.hpp"

namespace convops::graph {
namespace {

bool is_row_major(const TensorView& view) {
    return view.has_strides_of(TensorView::dense(view.dims, row_major(view.rank()), view.dtype));
}

// Calls copy(its index in row-major order, its offset in the view) for each element.
template <class Copy>
void for_each_element(const TensorView& view, Copy copy) {
    if (view.size() == 0) return;
    Dims dims{};
    StepOperand source;
    std::ranges::copy(view.dims, dims.begin());
    std::ranges::copy(view.strides, source.strides.begin());
    const int last = std::max<int>(view.rank(), 1) - 1;
    const int64_t width = std::max<int64_t>(dims[last], 1);
    const int64_t height = view.size() / width;

    // In squares, so that a transposed matrix is read by whole cache lines.
    constexpr int64_t kSide = 32;
    std::array<int64_t, kSide> row_offsets{};
    for (int64_t top = 0; top < height; top += kSide) {
        const int64_t rows = std::min(kSide, height - top);
        for (int64_t r = 0; r < rows; ++r) row_offsets[r] = source.offset(dims, last, top + r);
        for (int64_t left = 0; left < width; left += kSide) {
            for (int64_t r = 0; r < rows; ++r) {
                for (int64_t c = left; c < std::min(left + kSide, width); ++c) {
                    copy((top + r) * width + c, row_offsets[r] + c * source.strides[last]);
                }
            }
        }
    }
}

}  // namespace

Constant to_constant(const HostTensor& tensor) {
    const TensorView& view = tensor.view;
    if (view.dtype == DType::kF32 && is_row_major(view)) {
        const auto* first = static_cast<const float*>(tensor.data);
        return {first, first + view.size()};
    }
    Constant values(view.size());
    for_each_element(view, [&](int64_t index, int64_t offset) {
        values[index] = load_element(tensor.data, view.dtype, offset);
    });
    return values;
}

RawConstant to_raw_constant(const HostTensor& tensor) {
    const TensorView& view = tensor.view;
    const int64_t bytes = size_of(view.dtype);
    const auto* first = static_cast<const std::byte*>(tensor.data);
    if (is_row_major(view)) return {first, first + view.size() * bytes};
    RawConstant values(view.size() * bytes);
    for_each_element(view, [&](int64_t index, int64_t offset) {
        std::copy_n(first + offset * bytes, bytes, &values[index * bytes]);
    });
    return values;
}

}  // namespace convops::graph
