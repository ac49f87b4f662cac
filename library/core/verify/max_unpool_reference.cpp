#include "core/verify/operator_references.hpp"

namespace convops::core {

ReferenceValue max_unpool_reference(const Problem& problem, const Buffers& buffers,
                                    const Coord& at) {
    const auto in_same_plane = [&](const Tensor& tensor, int64_t position) {
        return tensor.coord((at[0] * tensor.channels() + at[1]) * tensor.plane_size() + position);
    };
    const auto index_at = [&](const Coord& y) {
        return static_cast<const int64_t*>(buffers.indices)[problem.indices.offset(y)];
    };
    const Tensor& x = problem.x;
    ReferenceValue result;
    if (!problem.writes_x()) {
        const int64_t index = index_at(at);
        if (index < 0 || index >= x.plane_size()) return result;
        add_wide(result, read_wide(x, buffers.x, in_same_plane(x, index)));
        return result;
    }
    const int64_t own = (at[2] * x.dims[3] + at[3]) * x.dims[4] + at[4];
    for (int64_t i = problem.y.plane_size() - 1; i >= 0; --i) {
        const Coord y = in_same_plane(problem.y, i);
        if (index_at(y) != own) continue;
        add_wide(result, read_wide(problem.y, buffers.y, y));
        break;
    }
    return result;
}

}  // namespace convops::core
