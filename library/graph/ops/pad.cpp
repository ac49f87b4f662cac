// A tensor inside a border: of one value, or of its own elements.
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/borders.hpp"

namespace convops::graph {
namespace {

class Pad final : public Operation {
public:
    // The border has no widths if these lists do, which a plan then works out.
    explicit Pad(const Border& border, SizeList pad = {}, SizeList pad_end = {})
        : border_(border), pad_(std::move(pad)), pad_end_(std::move(pad_end)) {}

    Shape infer(const Inputs& inputs) const override {
        const Border border = border_for(inputs);
        Shape x = inputs.shape();
        for (size_t i = 0; i < pad_.size(); ++i) {
            if (!pad_[i].evaluate(inputs) || !pad_end_[i].evaluate(inputs)) x[i] = kUnknown;
        }
        Shape shape = x;
        for (size_t i = 0; i < shape.size(); ++i) {
            const int64_t added = checked_product(border.pad[i], 1, "pad") +
                                  checked_product(border.pad_end[i], 1, "pad_end");
            if (shape[i] == kUnknown) continue;
            shape[i] += added;
            require(shape[i] >= 0, "axis {} has size {}, so it cannot be cropped by {}", i, x[i],
                    -added);
        }
        const bool is_empty = std::ranges::count(shape, 0) > 0;
        for (int64_t i = 0; i < std::ssize(shape); ++i) {
            const bool any_width_fits =
                is_empty || x[i] == kUnknown || (border.with == Padding::kCircular && x[i] > 0);
            check_padding(border.with, any_width_fits ? INT64_MAX : x[i], border.pad[i],
                          border.pad_end[i], i);
        }
        return shape;
    }

    Traits traits() const override { return {.moved_inputs = 1, .border = &border_}; }

    bool changes_nothing(const Inputs& inputs) const override {
        return inputs.shape() == inputs.result_shape() &&
               border_for(inputs).pad == Shape(inputs.shape().size(), 0);
    }

    void lower(StepBuilder& steps) const override {
        copy_with_border(steps, border_for(steps), steps.view(), steps.result());
    }

private:
    // A width that is unknown counts as 0.
    Border border_for(const Inputs& inputs) const {
        if (pad_.empty()) return border_;
        return {evaluate(pad_, inputs, 0), evaluate(pad_end_, inputs, 0), border_.with,
                border_.value};
    }

    Border border_;
    SizeList pad_;
    SizeList pad_end_;
};

Results read_pad(NodeReader& node) {
    node.require_float_or_int8();
    const Fields& fields = node.fields;
    const Json* mode = fields.find("mode");
    const bool is_constant = !mode || to_text(*mode, "mode") == "constant";
    const Padding with = is_constant ? Padding::kZeros : fields.choice<Padding>("mode");
    require(is_constant || fields.real("value", 0) == 0, "value applies to mode constant only");
    const auto read_sides = [&](const char* key) {
        SizeList sides = node.sizes(key);
        require(std::ssize(sides) == node.rank(), "{} has {} values, but x has {} axes", key,
                sides.size(), node.rank());
        return sides;
    };
    const SizeList pad = read_sides("pad");
    const SizeList pad_end = fields.find("pad_end") ? read_sides("pad_end") : pad;
    const float value = fields.real("value", 0);
    const bool measures_tensors = node.count() > 1;
    if (measures_tensors) return node.add(make<Pad>(Border{{}, {}, with, value}, pad, pad_end));
    return node.add(pad_of({evaluate(pad, node, 0), evaluate(pad_end, node, 0), with, value}));
}

}  // namespace

OperationPtr pad_of(const Border& border) { return make<Pad>(border); }

OpTable operators::pad() {
    return {{"pad", {"pad", "pad_end", "value", "mode"}, 1, 1, read_pad, kChecksDtypes}};
}

}  // namespace convops::graph
