// Cuts a box into the matrices that the kernels of cpu/kernels/data take.
#pragma once

#include "cpu/data/view.hpp"

namespace convops::cpu {

// A box of several views, reduced to the fewest and largest matrices. The first view is the local
// one: its dimension of stride one makes the columns.
template <size_t kViews>
class BoxMatrices {
public:
    BoxMatrices(const std::array<const View*, kViews>& views, const Box& box) : views_(views) {
        const Coord sizes = box.sizes();
        const Coord& local = views[0]->strides;
        std::array<int, 5> order{};
        int live = 0;
        for (int dim = 0; dim < 5; ++dim) {
            empty_ |= sizes[dim] == 0;
            if (sizes[dim] <= 1) continue;
            int at = live++;
            for (; at > 0 && std::abs(local[order[at - 1]]) > std::abs(local[dim]); --at) {
                order[at] = order[at - 1];
            }
            order[at] = dim;
        }
        // Columns need a local stride of one; without any, each matrix has a single column.
        const auto unit = std::find_if(order.begin(), order.begin() + live,
                                       [&](int dim) { return local[dim] == 1; });
        if (unit == order.begin() + live) {
            count_ = 1;
        } else {
            std::rotate(order.begin(), unit, unit + 1);
        }
        for (int i = 0; i < live; ++i) append(order[i], sizes[order[i]]);

        // Rows along which the operand is contiguous can be transposed in registers.
        for (int i = 2; i < count_; ++i) {
            if (loops_[i].strides[1] == 1) std::swap(loops_[1], loops_[i]);
        }
        for (size_t v = 0; v < kViews; ++v) first_[v] = views[v]->offset(box.first());
    }

    // Calls visit(block, matrices), where the block is matrices[0].
    template <class Visit>
    void for_each(Visit visit) const {
        if (empty_) return;
        for (int64_t k = 0; k < loops_[5].size * loops_[4].size; ++k) {
            for (int64_t j = 0; j < loops_[3].size; ++j) {
                for (int64_t i = 0; i < loops_[2].size; ++i) {
                    std::array<Matrix, kViews> matrices;
                    for (size_t v = 0; v < kViews; ++v) {
                        const int64_t offset = first_[v] + i * loops_[2].strides[v] +
                                               j * loops_[3].strides[v] + outer_offset(k, v);
                        matrices[v] = matrix(v, offset);
                    }
                    visit(RealBlock{matrices[0].data, loops_[1].strides[0], loops_[1].size,
                                    loops_[0].size},
                          matrices);
                }
            }
        }
    }

private:
    struct Loop {
        int64_t size = 1;
        std::array<int64_t, kViews> strides{};
    };

    void append(int dim, int64_t size) {
        Loop loop{size};
        bool continues = count_ > 0 && loops_[count_ - 1].size > 1;
        for (size_t v = 0; v < kViews; ++v) {
            loop.strides[v] = views_[v]->strides[dim];
            continues = continues &&
                        loop.strides[v] == loops_[count_ - 1].strides[v] * loops_[count_ - 1].size;
        }
        if (continues) {
            loops_[count_ - 1].size *= size;
        } else {
            loops_[count_++] = loop;
        }
    }

    int64_t outer_offset(int64_t k, size_t v) const {
        if (k == 0) return 0;
        return k % loops_[4].size * loops_[4].strides[v] +
               k / loops_[4].size * loops_[5].strides[v];
    }

    Matrix matrix(size_t v, int64_t offset) const {
        const View& view = *views_[v];
        void* data =
            view.data ? static_cast<std::byte*>(view.data) + offset * size_of(view.dtype) : nullptr;
        return {data, view.dtype, loops_[1].strides[v], loops_[0].strides[v]};
    }

    std::array<const View*, kViews> views_;
    std::array<Loop, 6> loops_{};  // columns, rows, then the rest
    std::array<int64_t, kViews> first_{};
    int count_ = 0;
    bool empty_ = false;
};

inline Matrix shifted(Matrix matrix, int64_t rows, int64_t columns) {
    const int64_t offset = rows * matrix.row_stride + columns * matrix.column_stride;
    matrix.data = static_cast<std::byte*>(matrix.data) + offset * size_of(matrix.dtype);
    return matrix;
}

}  // namespace convops::cpu
