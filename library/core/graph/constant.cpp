#include "core/graph/constant.hpp"

namespace convops::core {

Constant to_constant(const HostTensor& tensor) {
    const TensorView& view = tensor.view;
    const TensorView dense = TensorView::dense(view.dims, row_major(view.rank()), DType::kF32);
    if (view.dtype == DType::kF32 && view.has_strides_of(dense)) {
        const auto* first = static_cast<const float*>(tensor.data);
        return {first, first + view.size()};
    }
    Constant values(view.size());
    if (values.empty()) return values;

    Dims dims{};
    NodeOperand source;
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
                    values[(top + r) * width + c] = load_element(
                        tensor.data, view.dtype, row_offsets[r] + c * source.strides[last]);
                }
            }
        }
    }
    return values;
}

}  // namespace convops::core
