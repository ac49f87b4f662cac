// Operators that move elements about.

#include <algorithm>
#include <cmath>

#include "operators/operators.hpp"

namespace convops::onnx {
namespace {

// Batch and channels come before the spatial axes.
constexpr int64_t kFirstSpatialAxis = 2;

// A scale that is a multiple of one over this is taken to be exact, and not a rounded fraction.
constexpr double kExactScaleSteps = 1024;

// Spreads values for some axes over all of them. With no axes, the values are for all already.
template <class List>
List for_every_axis(const List& values, const Integers& axes, List all) {
    const int64_t rank = std::ssize(all);
    require(values.size() == (axes.empty() ? all.size() : axes.size()),
            "it does not have one value for each axis");
    if (axes.empty()) return values;
    for (size_t i = 0; i < axes.size(); ++i) {
        require(axes[i] >= -rank && axes[i] < rank, "an axis is out of range");
        all[axes[i] < 0 ? axes[i] + rank : axes[i]] = values[i];
    }
    return all;
}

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
    Attributes keys{{"starts", t.integers("starts", 1)}, {"ends", t.integers("ends", 2)}};
    set_unless_empty(keys, "axes", t.integers("axes", 3));
    set_unless_empty(keys, "steps", t.integers("steps", 4));
    t.emit("slice", {t.operand(0)}, keys);
}

void pad(Translation& t) {
    const std::string mode = t.text("mode", "constant");
    const double value = t.scalar("value", 2).value_or(0);
    const Integers pads = t.integers("pads", 1);
    const Integers axes = t.integers("axes", 3);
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

// The spatial part of a Resize's scales or sizes, which must leave the other axes as they are.
template <class List>
List spatial_part(const List& values, const Integers& axes, const List& unchanged) {
    const List all = for_every_axis(values, axes, unchanged);
    require(std::equal(all.begin(), all.begin() + kFirstSpatialAxis, unchanged.begin()),
            "it may resize the batch or the channels");
    return List(all.begin() + kFirstSpatialAxis, all.end());
}

bool is_whole(double number) { return number == std::floor(number); }

// A scale from an open size is negative.
bool is_exact_scale(double scale) { return scale > 0 && is_whole(scale * kExactScaleSteps); }

void resize(Translation& t) {
    require(t.rank() > kFirstSpatialAxis, "its input has no spatial axis");
    require(t.integer("antialias", 0) == 0, "it antialiases");
    require(t.integer("exclude_outside", 0) == 0, "it excludes what lies outside");
    require(t.text("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps an aspect ratio");
    t.ignore("cubic_coeff_a");        // of a mode that convops refuses
    t.ignore("extrapolation_value");  // of coordinates that it refuses

    // Before opset 11 there was no region of interest, and no choice of coordinates or rounding.
    const bool is_old = t.node().opset < 11;
    const std::string mode = t.text("mode", "nearest");
    const std::string rounding = t.text("nearest_mode", is_old ? "floor" : "round_prefer_floor");
    const std::string coordinates =
        t.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
    Attributes keys{{"mode", mode}, {"coordinates", coordinates}};
    if (mode == "nearest") keys["rounding"] = rounding;

    const Integers axes = t.find<Integers>("axes").value_or(Integers{});
    const Integers& shape = *t.input(0).shape;
    Reals scales = t.reals("scales", is_old ? 1 : 2);
    if (scales.empty()) {
        const Integers sizes = spatial_part(t.integers("sizes", 3), axes, shape);
        keys["output_size"] = sizes;
        for (size_t i = 0; i < sizes.size(); ++i) {
            scales.push_back(static_cast<double>(sizes[i]) /
                             static_cast<double>(shape[kFirstSpatialAxis + i]));
        }
    } else {
        require(!is_old || std::ranges::min(scales) >= 1, "it shrinks by the rules of opset 10");
        scales = spatial_part(scales, axes, Reals(t.rank(), 1));
        keys["scale"] = scales;
        // ONNX's reference aligns with the unrounded size, and ONNX Runtime with the rounded one.
        require(coordinates != "align_corners" || std::ranges::all_of(scales, is_whole),
                "it aligns corners at a fractional scale");
    }
    // ONNX Runtime finds a pixel's source in f32, so its rounding errors decide the ties.
    require(mode != "nearest" || std::ranges::all_of(scales, is_exact_scale),
            "its scale may be inexact in f32");
    t.emit("upsample", {t.operand(0)}, keys);
}

}  // namespace

Translators shape_translators() {
    return {
        {"Concat", concat},
        {"Flatten", flatten},
        {"Pad", pad},
        {"Reshape", reshape},
        {"Resize", resize},
        {"Slice", slice},
        {"Split", split},
        {"Squeeze", [](Translation& t) { with_axes(t, "squeeze"); }},
        {"Transpose", transpose},
        {"Unsqueeze", [](Translation& t) { with_axes(t, "unsqueeze"); }},
        {"Upsample", resize},
    };
}

}  // namespace convops::onnx
