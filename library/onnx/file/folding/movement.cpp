// Folding the operators that move elements about.
#include <algorithm>
#include <cstring>

#include "core/base/integers.hpp"
#include "onnx/file/folding/fold.hpp"
#include "onnx/file/limits.hpp"

namespace convops::onnx {
namespace {

void copy_run(const Tensor& from, int64_t first, int64_t count, char* to, int64_t position) {
    const size_t bytes = bytes_per_element(from.type);
    if (count == 0) return;
    std::memcpy(to + position * bytes, static_cast<const char*>(from.data) + first * bytes,
                count * bytes);
}

// The next output: the elements of input 0 at the offsets that `walk` gives.
void copy_walk(Fold& f, const Integers& shape, Walk walk) {
    const Tensor& x = f.input(0);
    const int64_t count = count_elements(shape);
    f.add_result(x.type, shape, [&](char* elements) {
        for (int64_t i = 0; i < count; ++i) copy_run(x, walk.next(), 1, elements, i);
    });
}

// Of the axes from `begin` to before `end`.
Integers sizes_between(const Integers& shape, int64_t begin, int64_t end) {
    return {shape.begin() + begin, shape.begin() + std::max(begin, end)};
}

int64_t count_before(const Integers& shape, int64_t axis) {
    return count_elements(sizes_between(shape, 0, axis));
}

int64_t count_from(const Integers& shape, int64_t axis) {
    return count_elements(sizes_between(shape, axis, std::ssize(shape)));
}

// As in Python, a negative position counts from the end.
int64_t clamped_position(int64_t position, int64_t size, int64_t low, int64_t high) {
    return std::min(std::max(position < 0 ? position + size : position, low), high);
}

int64_t index_at(const Tensor& indices, int64_t i, int64_t size) {
    const Number index = load_number(indices, i);
    require(index >= -size && index < size, "an index is out of range");
    return resolve_axis(static_cast<int64_t>(index), size);
}

void fold_reshape(Fold& f) {
    Integers shape = f.integers("shape", 1);
    const bool zero_copies = f.integer("allowzero", 0) == 0;
    for (size_t i = 0; zero_copies && i < std::min(shape.size(), f.dims().size()); ++i) {
        if (shape[i] == 0) shape[i] = f.dims()[i];
    }
    if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
        *rest = 1;
        *rest = f.input(0).size() / std::max<int64_t>(count_elements(shape), 1);
    }
    f.add_reshaped(shape);
}

void fold_flatten(Fold& f) {
    int64_t axis = f.integer("axis", 1);
    if (axis != f.rank()) axis = resolve_axis(axis, f.rank());
    f.add_reshaped({count_before(f.dims(), axis), count_from(f.dims(), axis)});
}

void fold_squeeze(Fold& f) {
    const Integers axes = f.integers("axes", 1);
    Integers shape = f.dims();
    if (axes.empty()) std::erase(shape, 1);
    for (const int64_t axis : axes) shape[resolve_axis(axis, f.rank())] = kOpenSize;
    std::erase(shape, kOpenSize);
    f.add_reshaped(shape);
}

void fold_unsqueeze(Fold& f) {
    Integers axes = f.integers("axes", 1);
    require(axes.size() <= limits::kRank, "it has too many axes");
    for (int64_t& axis : axes) axis = resolve_axis(axis, f.rank() + std::ssize(axes));
    std::ranges::sort(axes);
    require(std::ranges::adjacent_find(axes) == axes.end(), "it repeats an axis");
    Integers shape = f.dims();
    for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
    f.add_reshaped(shape);
}

void fold_transpose(Fold& f) {
    Integers reversed;
    for (int64_t axis = f.rank(); axis-- > 0;) reversed.push_back(axis);
    const Integers axes = f.find<Integers>("perm").value_or(reversed);
    require(std::ranges::is_permutation(axes, reversed), "its perm is no permutation");
    const Integers own_strides = dense_strides(f.dims());
    Integers shape;
    Integers strides;
    for (const int64_t axis : axes) {
        shape.push_back(f.dims()[axis]);
        strides.push_back(own_strides[axis]);
    }
    copy_walk(f, shape, {shape, strides});
}

void fold_slice(Fold& f) {
    const Integers starts = f.integers("starts", 1);
    const Integers ends = f.integers("ends", 2);
    const Integers axes = f.integers("axes", 3);
    Integers steps = f.integers("steps", 4);
    if (steps.empty()) steps.assign(starts.size(), 1);
    require(ends.size() == starts.size() && steps.size() == starts.size() &&
                (axes.empty() || axes.size() == starts.size()),
            "its lists differ in length");
    Integers shape = f.dims();
    Integers strides = dense_strides(shape);
    int64_t first = 0;
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
        const int64_t axis = resolve_axis(axes.empty() ? i : axes[i], f.rank());
        const int64_t size = shape[axis];
        require(steps[i] != 0, "a step is 0");
        if (size == 0) continue;
        const int64_t step = std::clamp(steps[i], -size, size);
        const int64_t last = step > 0 ? size : size - 1;
        const int64_t start = clamped_position(starts[i], size, 0, last);
        // To ONNX Runtime these ends mean "all the way", in either direction.
        const bool goes_to_front = step < 0 && (ends[i] == INT32_MAX || ends[i] == INT64_MAX);
        const int64_t end =
            goes_to_front ? -1 : clamped_position(ends[i], size, step > 0 ? 0 : -1, last);
        shape[axis] = std::max<int64_t>(
            core::ceil_div(step > 0 ? end - start : start - end, std::abs(step)), 0);
        first += start * strides[axis];
        strides[axis] *= step;
    }
    copy_walk(f, shape, {shape, strides, first});
}

void fold_split(Fold& f) {
    f.ignore("num_outputs");
    const int64_t axis = f.axis(0);
    const int64_t total = f.dims()[axis];
    const int64_t count = std::ssize(f.node().outputs);
    const Integers sizes = f.integers("split", 1);
    require(sizes.empty() || std::ssize(sizes) == count, "it needs one size for each part");
    const Integers strides = dense_strides(f.dims());
    Integers shape = f.dims();
    for (int64_t i = 0, start = 0; i < count; ++i) {
        shape[axis] =
            sizes.empty() ? std::min(core::ceil_div(total, count), total - start) : sizes[i];
        require(shape[axis] >= 0 && shape[axis] <= total - start, "its parts do not fit");
        copy_walk(f, shape, {shape, strides, start * strides[axis]});
        start += shape[axis];
    }
}

void fold_expand(Fold& f) {
    const Integers shape = checked_broadcast(f.dims(), f.integers("shape", 1));
    copy_walk(f, shape, Walk::broadcasting(f.dims(), shape));
}

// Each axis is walked as two: the repeats, and the input's own.
void fold_tile(Fold& f) {
    const Integers repeats = f.integers("repeats", 1);
    require(std::ssize(repeats) == f.rank(), "it needs one count for each axis");
    const Integers own_strides = dense_strides(f.dims());
    Integers shape;
    Integers walk_shape;
    Integers walk_strides;
    for (int64_t axis = 0; axis < f.rank(); ++axis) {
        shape.push_back(count_elements({repeats[axis], f.dims()[axis]}));
        walk_shape.insert(walk_shape.end(), {repeats[axis], f.dims()[axis]});
        walk_strides.insert(walk_strides.end(), {0, own_strides[axis]});
    }
    copy_walk(f, shape, {walk_shape, walk_strides});
}

void fold_constant_of_shape(Fold& f) {
    const auto type = static_cast<ElementType>(
        f.integer("value_type", static_cast<int64_t>(ElementType::kFloat)));
    const auto only = [](const auto& list) -> Number {
        require(list.size() == 1, "its value is not one number");
        return list[0];
    };
    const Number value = is_real(type) ? only(f.find<Reals>("value").value_or(Reals{0}))
                                       : only(f.find<Integers>("value").value_or(Integers{}));
    f.add_numbers(type, f.integers("shape", 0), [&](int64_t) { return value; });
}

void fold_concat(Fold& f) {
    const int64_t axis = f.axis(1);
    Integers shape = f.dims();
    shape[axis] = 0;
    std::vector<const Tensor*> parts;
    for (size_t i = 0; i < f.node().inputs.size(); ++i) {
        require(f.rank(i) == f.rank() && f.input(i).type == f.input(0).type, "its parts differ");
        Integers others = f.dims(i);
        others[axis] = shape[axis];
        require(others == shape, "its parts differ");
        shape[axis] += f.dims(i)[axis];
        count_elements(shape);
        if (f.dims(i)[axis] > 0) parts.push_back(&f.input(i));
    }
    const int64_t rows = count_before(shape, axis);
    f.add_result(f.input(0).type, shape, [&](char* elements) {
        for (int64_t row = 0, position = 0; row < rows; ++row) {
            for (const Tensor* part : parts) {
                const int64_t run = part->size() / rows;
                copy_run(*part, row * run, run, elements, position);
                position += run;
            }
        }
    });
}

void fold_gather(Fold& f) {
    const Tensor& indices = f.input(1);
    const int64_t axis = f.axis(0);
    const int64_t size = f.dims()[axis];
    const int64_t rows = count_before(f.dims(), axis);
    const int64_t run = count_from(f.dims(), axis + 1);
    Integers shape = f.dims();
    shape.insert(shape.erase(shape.begin() + axis), indices.shape->begin(), indices.shape->end());
    f.add_result(f.input(0).type, shape, [&](char* elements) {
        for (int64_t i = 0, count = indices.size(); i < rows * count; ++i) {
            const int64_t first = i / count * size + index_at(indices, i % count, size);
            copy_run(f.input(0), first * run, run, elements, i * run);
        }
    });
}

// How exporters write an assignment to a part of a tensor, such as an attention mask.
void fold_scatter_nd(Fold& f) {
    require(f.text("reduction", "none") == "none", "it reduces");
    const Tensor& x = f.input(0);
    const Tensor& indices = f.input(1);
    const Tensor& updates = f.input(2);
    require(indices.rank() > 0 && indices.shape->back() > 0 && indices.shape->back() <= x.rank(),
            "its indices do not suit its input");
    const int64_t depth = indices.shape->back();
    const int64_t rows = indices.size() / depth;
    const int64_t run = count_from(*x.shape, depth);
    require(updates.type == x.type && updates.size() == count_elements({rows, run}),
            "its updates do not suit its indices");
    f.spend(indices.size() + updates.size());
    f.add_result(x.type, *x.shape, [&](char* elements) {
        copy_run(x, 0, x.size(), elements, 0);
        for (int64_t row = 0; row < rows; ++row) {
            int64_t position = 0;
            for (int64_t axis = 0; axis < depth; ++axis) {
                const int64_t size = f.dims()[axis];
                position = position * size + index_at(indices, row * depth + axis, size);
            }
            copy_run(updates, row * run, run, elements, position * run);
        }
    });
}

}  // namespace

FoldRules movement_fold_rules() {
    return {
        {"Concat", fold_concat},
        {"ConstantOfShape", fold_constant_of_shape},
        {"Expand", fold_expand},
        {"Flatten", fold_flatten},
        {"Gather", fold_gather},
        {"Reshape", fold_reshape},
        {"ScatterND", fold_scatter_nd},
        {"Slice", fold_slice},
        {"Split", fold_split},
        {"Squeeze", fold_squeeze},
        {"Tile", fold_tile},
        {"Transpose", fold_transpose},
        {"Unsqueeze", fold_unsqueeze},
    };
}

}  // namespace convops::onnx
