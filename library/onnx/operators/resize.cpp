// Resize, and Upsample, which came before it.

#include <algorithm>
#include <cmath>

#include "onnx/operators/operators.hpp"

namespace convops::onnx {
namespace {

// A scale that is a multiple of one over this is taken to be exact, and not a rounded fraction.
constexpr double kExactScaleSteps = 1024;

// Before this opset there was no region of interest, and no choice of coordinates or rounding.
constexpr int kResizeRewriteOpset = 11;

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

// When no size changes, ONNX Runtime copies the input, whatever the scales.
bool may_keep_sizes(const Tensor& x, const Reals& scales) {
    for (size_t i = 0; i < scales.size(); ++i) {
        const auto least =
            static_cast<double>(std::max<int64_t>(x.fixed_size(kFirstSpatialAxis + i), 1));
        if (std::floor(least * scales[i]) != least) return false;
    }
    return std::ranges::max(scales) > 1;
}

// These two return the scale of each spatial axis.
Reals add_sizes(Translation& t, const Integers& axes, Attributes& keys) {
    const Tensor& x = t.input(0);
    Integers shape = *x.shape;
    for (size_t i = kFirstSpatialAxis; i < shape.size(); ++i) shape[i] = x.fixed_size(i);
    const Integers sizes = spatial_part(t.integers("sizes", 3), axes, shape);
    keys["output_size"] = sizes;
    Reals scales;
    scales.reserve(sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
        scales.push_back(static_cast<double>(sizes[i]) /
                         static_cast<double>(shape[kFirstSpatialAxis + i]));
    }
    return scales;
}

Reals add_scales(Translation& t, const Reals& given, const Integers& axes, Attributes& keys) {
    const Reals scales = spatial_part(given, axes, Reals(t.rank(), 1));
    require(t.node().opset >= kResizeRewriteOpset || std::ranges::min(scales) >= 1,
            "it shrinks by the rules of opset 10");
    require(!may_keep_sizes(t.input(0), scales), "its scale may leave the size as it is");
    // ONNX's reference aligns with the unrounded size, and ONNX Runtime with the rounded one.
    require(
        keys["coordinates"] != Attribute{"align_corners"} || std::ranges::all_of(scales, is_whole),
        "it aligns corners at a fractional scale");
    keys["scale"] = scales;
    return scales;
}

void resize(Translation& t) {
    require(t.rank() > kFirstSpatialAxis, "its input has no spatial axis");
    require(t.integer("antialias", 0) == 0, "it antialiases");
    require(t.integer("exclude_outside", 0) == 0, "it excludes what lies outside");
    require(t.text("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps an aspect ratio");
    t.ignore("cubic_coeff_a");        // of a mode that convops refuses
    t.ignore("extrapolation_value");  // of coordinates that it refuses

    const bool is_old = t.node().opset < kResizeRewriteOpset;
    const std::string mode = t.text("mode", "nearest");
    const std::string rounding = t.text("nearest_mode", is_old ? "floor" : "round_prefer_floor");
    const std::string coordinates =
        t.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
    Attributes keys{{"mode", mode}, {"coordinates", coordinates}};
    if (mode == "nearest") keys["rounding"] = rounding;

    const Integers axes = t.find<Integers>("axes").value_or(Integers{});
    const Reals given = t.reals("scales", is_old ? 1 : 2);
    const Reals scales =
        given.empty() ? add_sizes(t, axes, keys) : add_scales(t, given, axes, keys);
    // ONNX Runtime finds a pixel's source in f32, so its rounding errors decide the ties.
    require(mode != "nearest" || std::ranges::all_of(scales, is_exact_scale),
            "its scale may be inexact in f32");
    t.emit("upsample", {t.operand(0)}, keys);
}

}  // namespace

Translators resize_translators() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace convops::onnx
