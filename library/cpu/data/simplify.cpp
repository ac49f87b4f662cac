#include "cpu/data/simplify.hpp"

#include <utility>

#include "cpu/data/view.hpp"

namespace convops::cpu {
namespace {

// A contiguous axis is left alone: whole vectors are cheaper to stage than every other element.
void fold_skipped_input(Problem& problem) {
    for (int a = 0; a < 3; ++a) {
        Axis& axis = problem.axes[a];
        if (axis.kernel != 1 || axis.pad != 0 || axis.overhang() > 0 ||
            problem.x.strides[kD + a] == 1) {
            continue;
        }
        problem.x.strides[kD + a] *= axis.stride;
        problem.x.dims[kD + a] = axis.out;
        axis = {.in = axis.out, .out = axis.out};
    }
}

void move_unit_axes_out(Problem& problem) {
    const auto rotate = [](auto& values) {
        std::rotate(values.end() - 3, values.end() - 1, values.end());
    };
    for (int turn = 0; turn < 2 && problem.axes[2] == Axis{}; ++turn) {
        rotate(problem.axes);
        for (Tensor* tensor : {&problem.x, &problem.y, &problem.w, &problem.addend}) {
            rotate(tensor->dims);
            rotate(tensor->strides);
        }
    }
}

bool has_no_window(const Axis& axis) { return axis == Axis{.in = axis.in, .out = axis.in}; }

void merge_into_rows(Problem& problem) {
    Axis& row = problem.axes[2];
    if (!has_no_window(row) || row.in == 1) return;
    Tensor no_addend;
    // The addend of a weight gradient has the weights' shape.
    const std::array activations = {&problem.x, &problem.y,
                                    problem.reads_weights() ? &problem.addend : &no_addend};
    for (const Dim dim : {kH, kD, kN}) {
        const auto follows_rows = [&](const Tensor* tensor) {
            return tensor->dims[dim] <= 1 || tensor->strides[dim] == tensor->strides[kW] * row.in;
        };
        if ((dim != kN && !has_no_window(problem.axes[dim - kD])) ||
            !std::ranges::all_of(activations, follows_rows)) {
            return;
        }
        for (Tensor* tensor : activations) {
            if (!tensor->present()) continue;
            tensor->dims[kW] *= std::exchange(tensor->dims[dim], 1);
            tensor->strides[dim] = 0;
        }
        row.in = row.out = problem.x.dims[kW];
        if (dim != kN) problem.axes[dim - kD] = {};
    }
}

void take_padding_into_x(Problem& problem) {
    for (int a = 0; a < 3; ++a) {
        Axis& axis = problem.axes[a];
        problem.stored[a] = {axis.pad, axis.pad + axis.in};
        axis.in += axis.pad + std::max<int64_t>(axis.overhang(), 0);
        axis.pad = 0;
        axis.pad_end = axis.overhang();
        problem.x.dims[kD + a] = axis.in;
    }
}

}  // namespace

Problem simplified(Problem problem) {
    if (problem.is_deformable()) return problem;  // whose samples may lie anywhere
    if (problem.padding != Padding::kZeros) {
        take_padding_into_x(problem);
        return problem;
    }
    if (!problem.writes_x()) fold_skipped_input(problem);
    if (!problem.is_quantized() || problem.taps() == 1) move_unit_axes_out(problem);
    merge_into_rows(problem);
    return problem;
}

double least_source_bytes(const Problem& problem) {
    const Tensor& source = problem.source();
    int64_t elements = source.dims[kN] * source.channels();
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem.axes[a];
        elements *= axis.kernel == 1 ? std::min(axis.in, axis.out) : source.dims[kD + a];
    }
    return static_cast<double>(elements * size_of(source.dtype));
}

}  // namespace convops::cpu
