// Slice, and the Gathers that slices can stand for.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// A Gather becomes a concatenation of at most this many slices.
constexpr size_t kMaxGatheredRuns = 16;

// Evenly spaced positions on an axis.
struct Run {
    int64_t first;
    int64_t step;
    int64_t count;
};

struct SliceParameters {
    explicit SliceParameters(NodeReader& node)
        : starts(node.sizes("starts", 1)),
          ends(node.sizes("ends", 2)),
          axes(node.integers("axes", 3)),
          steps(node.integers("steps", 4)) {
        const size_t count = starts.size();
        if (axes.empty()) axes = axes_from(0, std::ssize(starts));
        if (steps.empty()) steps.assign(count, 1);
        require(ends.size() == count && axes.size() == count && steps.size() == count,
                "its lists differ in length");
        for (size_t i = 0; i < count; ++i) {
            axes[i] = resolve_axis(axes[i], node.rank());
            // To ONNX Runtime these ends mean "all the way", in either direction.
            if (steps[i] < 0 && (ends[i] == INT32_MAX || ends[i] == INT64_MAX)) ends[i] = INT64_MIN;
        }
    }

    // What entry i takes of x, if that is the same in every run.
    std::optional<Run> run(size_t i, const Tensor& x) const {
        const int64_t size = x.fixed_size(axes[i]);
        if (size == kOpenSize || !starts[i].number() || !ends[i].number()) return {};
        if (size == 0) return Run{0, 1, 0};
        const int64_t step = std::clamp(steps[i], -size, size);
        const auto position = [&](const Size& index, int64_t least, int64_t most) {
            const int64_t number = *index.number();
            return std::clamp(number < 0 ? number + size : number, least, most);
        };
        const int64_t last = step < 0 ? size - 1 : size;
        const int64_t first = position(starts[i], 0, last);
        const int64_t limit = position(ends[i], step < 0 ? -1 : 0, last);
        return Run{first, step, count_steps(first, limit, step)};
    }

    Sizes starts;
    Sizes ends;
    Integers axes;
    Integers steps;
};

void infer_slice(Inference& in) {
    in.share_rank({0});
    const SliceParameters given(in);
    Integers shape = in.shape();
    for (size_t i = 0; i < given.axes.size(); ++i) {
        const std::optional<Run> run = given.run(i, in.input(0));
        shape[given.axes[i]] = run ? run->count : kOpenSize;
    }
    in.set_shape(shape);
}

void slice(Translation& t) {
    const SliceParameters given(t);
    for (size_t i = 0; i < given.axes.size(); ++i) {
        // From before the first element, ONNX takes that element, and a graph takes none.
        const int64_t least = -std::max<int64_t>(t.input(0).fixed_size(given.axes[i]), 1);
        const Size& start = given.starts[i];
        require(given.steps[i] > 0 || !start.may_be_negative() ||
                    start.number().value_or(INT64_MIN) >= least,
                "it may go back from before the start");
    }
    t.emit("slice", {t.operand(0)},
           {{"starts", to_attribute(given.starts)},
            {"ends", to_attribute(given.ends)},
            {"axes", given.axes},
            {"steps", given.steps}});
}

Sizes evaluate_slice(NodeReader& node) {
    const Sizes source = elements_of(node, 0);
    const SliceParameters given(node);
    const Integers dense = strides_of(node.shape());
    Integers strides = dense;
    int64_t first = 0;
    for (size_t i = 0; !source.empty() && i < given.axes.size(); ++i) {
        const std::optional<Run> run = given.run(i, node.input(0));
        require(run.has_value(), "it depends on the sizes of a run");
        first += run->first * dense[given.axes[i]];
        strides[given.axes[i]] = run->step * dense[given.axes[i]];
    }
    return strided_elements(node, source, first, strides);
}

void infer_gather(Inference& in) {
    Integers shape = in.shape();
    const Integers indices = in.shape(1);
    shape.insert(shape.erase(shape.begin() + in.axis(0)), indices.begin(), indices.end());
    in.set_shape(shape);
}

// None is negative.
Integers gathered_positions(NodeReader& node) {
    const Tensor& indices = node.input(1);
    const int64_t size = node.input(0).fixed_size(node.axis(0));
    Integers positions =
        indices.is_constant ? indices.integer_elements() : node.integers("indices", 1);
    require(size != kOpenSize, "it takes a list of positions on an axis of open size");
    for (int64_t& position : positions) {
        require(position >= -size && position < size, "an index is out of range");
        if (position < 0) position += size;
    }
    return positions;
}

std::vector<Run> as_runs(const Integers& positions) {
    std::vector<Run> runs;
    for (const int64_t position : positions) {
        Run* last = runs.empty() ? nullptr : &runs.back();
        if (last && last->count == 1 && position != last->first) {
            last->step = position - last->first;
        }
        if (last && position == last->first + last->count * last->step) {
            ++last->count;
        } else {
            runs.push_back({position, 1, 1});
            require(runs.size() <= kMaxGatheredRuns, "its indices are not a few even runs");
        }
    }
    require(!runs.empty(), "it has no indices");
    return runs;
}

std::string emit_run(Translation& t, int64_t axis, const Run& run) {
    int64_t end = run.first + run.count * run.step;
    if (run.step < 0 && end < 0) end = INT64_MIN;
    if (run.first == -1) end = INT64_MAX;
    return t.emit("slice", {t.operand(0)},
                  {{"starts", Integers{run.first}},
                   {"ends", Integers{end}},
                   {"axes", Integers{axis}},
                   {"steps", Integers{run.step}}});
}

void gather_one(Translation& t, int64_t axis) {
    const Integers index = t.integers("indices", 1);
    require(index.size() == 1 && index[0] < kMaxFixedSize, "its index is out of range");
    t.emit("squeeze", {emit_run(t, axis, {index[0], 1, 1})}, {{"axes", Integers{axis}}});
}

void gather(Translation& t) {
    const int64_t axis = t.axis(0);
    require(t.input(1).is_constant || std::holds_alternative<Integers>(t.input(1).elements),
            "its indices are not constant");
    if (t.rank(1) == 0) return gather_one(t, axis);
    std::vector<Attribute> parts;
    for (const Run& run : as_runs(gathered_positions(t))) {
        parts.emplace_back(emit_run(t, axis, run));
    }
    Attribute list = parts[0];
    if (parts.size() > 1) list = t.emit("concat", parts, {{"axis", axis}});
    if (t.rank(1) == 1) return;

    Sizes shape;
    for (int64_t i = 0; i < t.rank(); ++i) shape.push_back(t.input(0).size_of(i));
    const Integers indices = t.shape(1);
    shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
    t.emit("reshape", {list}, {{"shape", to_attribute(shape)}, {"allow_zero", true}});
}

Sizes evaluate_gather(NodeReader& node) {
    const Sizes source = elements_of(node, 0);
    require(node.axis(0) == 0, "it gathers along an inner axis");
    const int64_t row = strides_of(node.shape())[0];
    const Integers positions = gathered_positions(node);
    require(row >= 0 && multiply_sizes(row, node.input(0).fixed_size(0)) == std::ssize(source) &&
                multiply_sizes(row, std::ssize(positions)) == node.result().size(),
            "its result has another size");
    Sizes sizes;
    for (const int64_t position : positions) {
        std::copy_n(source.begin() + position * row, row, std::back_inserter(sizes));
    }
    return sizes;
}

}  // namespace

Rules slice_rules() {
    return {
        {"Gather", {infer_gather, gather, Work::kMove, Results::kFloatsOrBytes, evaluate_gather}},
        {"Slice", {infer_slice, slice, Work::kMove, Results::kFloatsOrBytes, evaluate_slice}},
    };
}

}  // namespace convops::onnx
