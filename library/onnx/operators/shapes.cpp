// Operators that move elements about.

#include <algorithm>

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

void set_unless_empty(Attributes& keys, const std::string& key, const Integers& values) {
    if (!values.empty()) keys[key] = values;
}

void concat(Translation& t) {
    std::vector<Attribute> parts;
    for (size_t i = 0; t.has_input(i); ++i) parts.push_back(t.operand(i));
    t.emit("concat", parts, {{"axis", t.integer("axis", 1)}});
}

void split(Translation& t) {
    t.ignore("num_outputs");
    Attributes keys{{"axis", t.integer("axis", 0)}};
    set_unless_empty(keys, "sizes", t.integers("split", 1));
    t.emit("split", {t.operand(0)}, keys);
}

void slice(Translation& t) {
    const Integers starts = t.integers("starts", 1);
    Integers ends = t.integers("ends", 2);
    const Integers axes = t.integers("axes", 3);
    const Integers steps = t.integers("steps", 4);
    for (size_t i = 0; i < std::min({steps.size(), starts.size(), ends.size()}); ++i) {
        if (steps[i] >= 0) continue;
        // To ONNX Runtime these ends mean "all the way", in either direction.
        if (ends[i] == INT32_MAX || ends[i] == INT64_MAX) ends[i] = INT64_MIN;
        // From before the first element, ONNX takes that element, and a graph takes none.
        const int64_t axis = i < axes.size() ? axes[i] : static_cast<int64_t>(i);
        const int64_t size = t.input(0).fixed_size(axis < 0 ? axis + t.rank() : axis);
        require(starts[i] >= -std::max<int64_t>(size, 1), "it may go back from before the start");
    }
    Attributes keys{{"starts", starts}, {"ends", ends}};
    set_unless_empty(keys, "axes", axes);
    set_unless_empty(keys, "steps", steps);
    t.emit("slice", {t.operand(0)}, keys);
}

void pad(Translation& t) {
    const std::string mode = t.text("mode", "constant");
    const double value = t.scalar("value", 2).value_or(0);
    const Integers pads = t.integers("pads", 1);
    const Integers axes = t.integers("axes", 3);
    require(mode == "constant" || std::ranges::none_of(pads, [](int64_t side) { return side < 0; }),
            "it crops, in a mode other than constant");
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    const Integers zeros(t.rank(), 0);
    t.emit("pad", {t.operand(0)},
           {{"pad", for_every_axis(Integers(pads.begin(), middle), axes, zeros)},
            {"pad_end", for_every_axis(Integers(middle, pads.end()), axes, zeros)},
            {"mode", mode},
            {"value", mode == "constant" ? value : 0}});
}

void transpose(Translation& t) {
    Attributes keys;
    set_unless_empty(keys, "axes", t.find<Integers>("perm").value_or(Integers{}));
    t.emit("transpose", {t.operand(0)}, keys);
}

void reshape(Translation& t) {
    const Integers shape = t.integers("shape", 1);
    const bool zero_is_a_size = t.integer("allowzero", 0) != 0;
    require(!zero_is_a_size || std::ranges::count(shape, 0) == 0, "its result is empty");
    if (!emit_reshaped_gemm(t)) t.emit("reshape", {t.operand(0)}, {{"shape", shape}});
}

void flatten(Translation& t) {
    t.emit("flatten", {t.operand(0)}, {{"axis", t.integer("axis", 1)}});
}

void with_axes(Translation& t, const std::string& op) {
    const Integers axes = t.integers("axes", 1);
    require(!axes.empty(), "it names no axes");
    t.emit(op, {t.operand(0)}, {{"axes", axes}});
}

}  // namespace

Translators shape_translators() {
    return {
        {"Concat", concat},
        {"Flatten", flatten},
        {"Pad", pad},
        {"Reshape", reshape},
        {"Slice", slice},
        {"Split", split},
        {"Squeeze", [](Translation& t) { with_axes(t, "squeeze"); }},
        {"Transpose", transpose},
        {"Unsqueeze", [](Translation& t) { with_axes(t, "unsqueeze"); }},
    };
}

}  // namespace convops::onnx
