// A tensor inside a border: of one value, or of its own elements.
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/borders.hpp"

namespace convops::graph {
namespace {

class Pad final : public Operation {
public:
    explicit Pad(const Border& border) : border_(border) {}

    Shape infer(const Inputs& inputs) const override {
        const Shape& x = inputs.shape();
        Shape shape = x;
        for (size_t i = 0; i < shape.size(); ++i) {
            if (shape[i] == kUnknown) continue;
            shape[i] += border_.pad[i] + border_.pad_end[i];
            require(shape[i] >= 0, "axis {} has size {}, so it cannot be cropped by {}", i, x[i],
                    x[i] - shape[i]);
        }
        const bool is_empty = std::ranges::count(shape, 0) > 0;
        for (int64_t i = 0; i < std::ssize(shape); ++i) {
            const bool any_width_fits =
                is_empty || x[i] == kUnknown || (border_.with == Padding::kCircular && x[i] > 0);
            check_padding(border_.with, any_width_fits ? INT64_MAX : x[i], border_.pad[i],
                          border_.pad_end[i], i);
        }
        return shape;
    }

    Traits traits() const override { return {.moved_inputs = 1, .border = &border_}; }

    void lower(StepBuilder& steps) const override {
        copy_with_border(steps, border_, steps.view(), steps.result());
    }

private:
    Border border_;
};

Results read_pad(NodeReader& node) {
    node.require_float_or_int8();
    const Fields& fields = node.fields;
    const Json* mode = fields.find("mode");
    const bool is_constant = !mode || to_text(*mode, "mode") == "constant";
    const Padding with = is_constant ? Padding::kZeros : fields.choice<Padding>("mode");
    require(is_constant || fields.real("value", 0) == 0, "value applies to mode constant only");
    const auto read_sides = [&](const char* key) {
        const Shape sides = node.list(key);
        require(std::ssize(sides) == node.rank(), "{} has {} values, but x has {} axes", key,
                sides.size(), node.rank());
        for (const int64_t side : sides) checked_product(side, 1, key);
        return sides;
    };
    return node.add(
        pad_of({read_sides("pad"), read_sides(fields.find("pad_end") ? "pad_end" : "pad"), with,
                fields.real("value", 0)}));
}

}  // namespace

OperationPtr pad_of(const Border& border) { return make<Pad>(border); }

OpTable operators::pad() {
    return {{"pad", {"pad", "pad_end", "value", "mode"}, 1, 1, read_pad, kTakesIntegers}};
}

}  // namespace convops::graph
