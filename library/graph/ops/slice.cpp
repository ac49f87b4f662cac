// Parts of a tensor: slices, and the outputs of a split.
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"

namespace convops::graph {
namespace {

class Slice final : public ViewOperation {
public:
    struct Cut {
        int64_t axis;
        SizeExpression start;
        SizeExpression end;
        int64_t step;
    };

    explicit Slice(std::vector<Cut> cuts) : cuts_(std::move(cuts)) {}

    Shape infer(const Inputs& inputs) const override {
        Shape shape = inputs.shape();
        for (const Cut& cut : cuts_) shape[cut.axis] = positions(cut, inputs).count;
        return shape;
    }

private:
    struct Positions {
        int64_t first = 0;
        int64_t count = kUnknown;
    };

    static Positions positions(const Cut& cut, const Inputs& inputs) {
        const int64_t size = inputs.shape()[cut.axis];
        const std::optional<int64_t> start = cut.start.evaluate(inputs);
        const std::optional<int64_t> end = cut.end.evaluate(inputs);
        if (size == kUnknown || !start || !end) return {};
        const int64_t least = cut.step > 0 ? 0 : -1;
        const auto resolve = [&](int64_t i) {
            return std::clamp(i < 0 ? i + size : i, least, size + least);
        };
        const int64_t first = resolve(*start);
        const int64_t length = cut.step > 0 ? resolve(*end) - first : first - resolve(*end);
        return {first, std::max<int64_t>(ceil_div(length, std::abs(cut.step)), 0)};
    }

    TensorView strided(const InputViews& inputs) const override {
        TensorView part = inputs.view();
        for (const Cut& cut : cuts_) {
            const auto [first, count] = positions(cut, inputs);
            part = part.sliced(cut.axis, first, count, cut.step);
        }
        return part;
    }

    std::vector<Cut> cuts_;
};

class SplitPart final : public ViewOperation {
public:
    // One of `count` equal parts.
    SplitPart(int64_t axis, int64_t index, int64_t count)
        : axis_(axis), index_(index), count_(count) {}

    // A part of a stated size, of a whole of `total`.
    SplitPart(int64_t axis, Range range, int64_t total)
        : axis_(axis), range_(range), total_(total) {}

    Shape infer(const Inputs& inputs) const override {
        Shape shape = inputs.shape();
        int64_t& size = shape[axis_];
        require(agree(size, total_), "the sum of sizes ({}) must be the size of axis {} ({})",
                total_, axis_, size);
        if (size != kUnknown || total_ != kUnknown) size = range_in(size).size();
        return shape;
    }

private:
    Range range_in(int64_t size) const {
        if (total_ != kUnknown) return range_;
        const int64_t part = ceil_div(size, count_);
        return {std::min(index_ * part, size), std::min((index_ + 1) * part, size)};
    }

    TensorView strided(const InputViews& inputs) const override {
        const Range range = range_in(inputs.shape()[axis_]);
        return inputs.view().sliced(axis_, range.begin, range.size());
    }

    int64_t axis_;
    int64_t index_ = 0;
    int64_t count_ = 1;
    Range range_{};
    int64_t total_ = kUnknown;
};

Results read_slice(NodeReader& node) {
    node.require_float_or_int8();
    const SizeList starts = node.sizes("starts");
    const SizeList ends = node.sizes("ends");
    const size_t count = starts.size();
    const Shape axes = node.fields.find("axes") ? node.axes() : row_major(count);
    const Shape steps = node.fields.find("steps") ? node.list("steps") : Shape(count, 1);
    require(ends.size() == count && axes.size() == count && steps.size() == count,
            "starts, ends, axes and steps must have the same length");
    require(std::ssize(starts) <= node.rank(), "starts has {} values, but x has {} axes", count,
            node.rank());
    std::vector<Slice::Cut> cuts;
    for (size_t i = 0; i < count; ++i) {
        require(steps[i] != 0, "steps[{}] must not be zero", i);
        cuts.push_back(
            {axes[i], starts[i], ends[i], std::clamp(steps[i], -kMaxElements, kMaxElements)});
    }
    return node.add(make<Slice>(std::move(cuts)));
}

Results read_split(NodeReader& node) {
    node.require_float_or_int8();
    const int64_t axis = node.axis(1);
    const auto count = static_cast<int64_t>(node.output_count());
    std::vector<ValueId> parts;
    if (!node.fields.find("sizes")) {
        for (int64_t i = 0; i < count; ++i) {
            parts.push_back(node.add(make<SplitPart>(axis, i, count)));
        }
        return parts;
    }
    const std::vector<int64_t> sizes = node.fields.list("sizes");
    require(std::ssize(sizes) == count, "sizes has {} values, but there are {} outputs",
            sizes.size(), count);
    int64_t total = 0;
    for (int64_t i = 0; i < count; ++i) {
        require(sizes[i] >= 0 && sizes[i] <= kMaxElements - total,
                "sizes[{}] ({}) must be at least 0, and their sum at most 2^56", i, sizes[i]);
        total += sizes[i];
    }
    Range range;
    for (const int64_t size : sizes) {
        range = {range.end, range.end + size};
        parts.push_back(node.add(make<SplitPart>(axis, range, total)));
    }
    return parts;
}

}  // namespace

OperationPtr slice_of(int64_t axis, int64_t start, int64_t end) {
    return make<Slice>(std::vector<Slice::Cut>{{axis, {.number = start}, {.number = end}, 1}});
}

OpTable operators::slice() {
    return {
        {"slice", {"axes", "starts", "ends", "steps"}, 1, 1, read_slice, kChecksDtypes},
        {"split", {"axis", "sizes"}, 1, 1, read_split, kChecksDtypes, kMaxPorts},
    };
}

}  // namespace convops::graph
