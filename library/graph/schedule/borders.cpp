#include "graph/schedule/borders.hpp"

namespace convops::graph {
namespace {

// Fills the two sides of one axis after another, and copies into what is left.
void pad_with_value(StepBuilder& steps, const Border& border, TensorView x, TensorView inside) {
    for (int64_t axis = 0; axis < std::ssize(border.pad); ++axis) {
        const int64_t whole = inside.dims[axis];
        const int64_t before = std::clamp<int64_t>(border.pad[axis], 0, whole);
        const int64_t after = std::clamp<int64_t>(border.pad_end[axis], 0, whole - before);
        const int64_t size = whole - before - after;
        steps.fill(border.value, inside.sliced(axis, 0, before));
        steps.fill(border.value, inside.sliced(axis, before + size, after));
        if (size == 0) return;
        inside = inside.sliced(axis, before, size);
        x = x.sliced(axis, before - border.pad[axis], size);
    }
    steps.copy(x, inside);
}

// Along each axis from `axis` on, x goes before its own place, in it, and after it.
void copy_repeating(StepBuilder& steps, const Border& border, int64_t axis, const TensorView& x,
                    const TensorView& result) {
    if (axis == std::ssize(border.pad)) return steps.copy(x, result);
    const Range all{-border.pad[axis], x.dims[axis] + border.pad_end[axis]};
    for (const auto& [positions, first, step] : padded_runs(border.with, x.dims[axis], all)) {
        if (positions.empty()) continue;
        copy_repeating(steps, border, axis + 1, x.sliced(axis, first, positions.size(), step),
                       result.sliced(axis, positions.begin - all.begin, positions.size()));
    }
}

// Padding that wraps round x several times is built from copies that triple in size.
void pad_by_repeating(StepBuilder& steps, Border border, TensorView x, const TensorView& result) {
    while (border.with == Padding::kCircular) {
        Border whole_turns{Shape(x.rank()), Shape(x.rank()), border.with};
        Shape dims = x.dims;
        for (size_t i = 0; i < x.rank(); ++i) {
            if (border.pad[i] > x.dims[i]) whole_turns.pad[i] = x.dims[i];
            if (border.pad_end[i] > x.dims[i]) whole_turns.pad_end[i] = x.dims[i];
            border.pad[i] -= whole_turns.pad[i];
            border.pad_end[i] -= whole_turns.pad_end[i];
            dims[i] += whole_turns.pad[i] + whole_turns.pad_end[i];
        }
        if (dims == x.dims) break;
        const TensorView tiled = steps.allocate(dims, x.order(), x.storage());
        copy_repeating(steps, whole_turns, 0, x, tiled);
        x = tiled;
    }
    copy_repeating(steps, border, 0, x, result);
}

}  // namespace

void copy_with_border(StepBuilder& steps, const Border& border, const TensorView& x,
                      const TensorView& result) {
    if (border.with == Padding::kZeros) return pad_with_value(steps, border, x, result);
    pad_by_repeating(steps, border, x, result);
}

}  // namespace convops::graph
