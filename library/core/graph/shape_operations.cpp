// The ops that move elements, and the keys that name axes.
#include "core/graph/operations.hpp"
#include "core/problem/shape.hpp"

namespace convops::core {
namespace {

int64_t checked_axis(int64_t axis, int64_t rank, const char* key) {
    require(axis >= -rank && axis < rank, "{} ({}) must be an axis of a tensor of rank {}", key,
            axis, rank);
    return axis < 0 ? axis + rank : axis;
}

Shape required_list(const Fields& fields, const char* key) {
    fields.demand(key);
    const std::vector<int64_t> values = fields.list(key, true);
    if (values.size() > kMaxRank) {
        fail(Status::kUnsupported, "{} has {} values, but the rank of a tensor is at most {}", key,
             values.size(), kMaxRank);
    }
    return values;
}

Shape distinct_axes(Shape axes, int64_t rank) {
    for (int64_t& axis : axes) axis = checked_axis(axis, rank, "a value in axes");
    for (const int64_t axis : axes) {
        require(std::ranges::count(axes, axis) == 1, "axes names axis {} twice", axis);
    }
    return axes;
}

Operation read_concat(const NodeText& text) { return Concat{read_axis(text, 1)}; }

Operation read_split(const NodeText& text) {
    SplitPart part{read_axis(text, 1), text.output_index, text.output_count, {}, kUnknown};
    if (!text.fields.find("sizes")) return part;
    const std::vector<int64_t> sizes = text.fields.list("sizes");
    require(std::ssize(sizes) == part.count, "sizes has {} values, but there are {} outputs",
            sizes.size(), part.count);
    part.total = 0;
    for (int64_t i = 0; i < part.count; ++i) {
        require(sizes[i] >= 0 && sizes[i] <= kMaxElements - part.total,
                "sizes[{}] ({}) must be at least 0, and their sum at most 2^56", i, sizes[i]);
        if (i == part.index) part.range = {part.total, part.total + sizes[i]};
        part.total += sizes[i];
    }
    return part;
}

Operation read_slice(const NodeText& text) {
    const Fields& fields = text.fields;
    const Shape starts = required_list(fields, "starts");
    const Shape ends = required_list(fields, "ends");
    const size_t count = starts.size();
    const Shape axes = distinct_axes(
        fields.find("axes") ? required_list(fields, "axes") : row_major(count), text.rank);
    const Shape steps = fields.find("steps") ? required_list(fields, "steps") : Shape(count, 1);
    require(ends.size() == count && axes.size() == count && steps.size() == count,
            "starts, ends, axes and steps must have the same length");
    Slice slice;
    for (size_t i = 0; i < count; ++i) {
        require(steps[i] != 0, "steps[{}] must not be zero", i);
        const int64_t step = std::clamp(steps[i], -kMaxElements, kMaxElements);
        slice.axes.push_back({axes[i], starts[i], ends[i], step});
    }
    return slice;
}

Operation read_pad(const NodeText& text) {
    const Fields& fields = text.fields;
    const Json* mode = fields.find("mode");
    const bool is_constant = !mode || to_text(*mode, "mode") == "constant";
    const Padding with = is_constant ? Padding::kZeros : fields.choice<Padding>("mode");
    require(is_constant || fields.real("value", 0) == 0, "value applies to mode constant only");
    const auto read_sides = [&](const char* key) {
        const Shape sides = required_list(fields, key);
        require(std::ssize(sides) == text.rank, "{} has {} values, but x has {} axes", key,
                sides.size(), text.rank);
        for (const int64_t side : sides) checked_product(side, 1, key);
        return sides;
    };
    return Pad{read_sides("pad"), read_sides(fields.find("pad_end") ? "pad_end" : "pad"),
               fields.real("value", 0), with};
}

Operation read_transpose(const NodeText& text) {
    Shape axes = row_major(text.rank);
    std::ranges::reverse(axes);
    if (text.fields.find("axes")) {
        axes = distinct_axes(required_list(text.fields, "axes"), text.rank);
    }
    require(std::ssize(axes) == text.rank, "axes has {} values, but x has {} axes", axes.size(),
            text.rank);
    return Transpose{axes};
}

Operation read_reshape(const NodeText& text) {
    const Shape shape = required_list(text.fields, "shape");
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
        require(shape[i] >= -1, "shape[{}] ({}) must be at least -1", i, shape[i]);
        require(shape[i] != 0 || i < text.rank, "shape[{}] is 0, but x has no such axis to copy",
                i);
    }
    require(std::ranges::count(shape, -1) <= 1, "shape must have at most one -1");
    check_shape(shape, "shape");
    return Reshape{Reshape::Form::kShape, shape};
}

Operation read_flatten(const NodeText& text) {
    const bool at_end = text.fields.integer("axis", 1) == text.rank;
    return Reshape{Reshape::Form::kFlatten, {at_end ? text.rank : read_axis(text, 1)}};
}

Operation read_squeeze(const NodeText& text) {
    return Reshape{Reshape::Form::kSqueeze, sorted_axes(text.fields, text.rank)};
}

Operation read_unsqueeze(const NodeText& text) {
    const int64_t rank = text.rank + std::ssize(required_list(text.fields, "axes"));
    return Reshape{Reshape::Form::kUnsqueeze, sorted_axes(text.fields, rank)};
}

Operation read_identity(const NodeText&) { return Reshape{Reshape::Form::kSqueeze, {}}; }

Operation read_upsample(const NodeText& text) {
    constexpr std::array kCoordinates = {"half_pixel", "pytorch_half_pixel", "align_corners",
                                         "asymmetric"};
    constexpr std::array kRoundings = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
    const Fields& fields = text.fields;
    const int64_t rank = text.rank - 2;
    if (rank != 1 && rank != 2) {
        fail(Status::kUnsupported,
             "x (of rank {}) must have a batch, channels and 1 or 2 spatial sizes", text.rank);
    }
    require(!fields.find("scale") != !fields.find("output_size"),
            "one of scale and output_size must be given");
    const Upsample upsample{
        fields.reals("scale", rank), fields.positive_sizes("output_size", rank),
        fields.choice("mode", std::array{"nearest", "linear"}) == 1,
        static_cast<Upsample::Coordinates>(fields.choice("coordinates", kCoordinates)),
        static_cast<Rounding>(fields.choice("rounding", kRoundings))};
    for (int64_t i = 0; i < rank && fields.find("scale"); ++i) {
        require(upsample.scale[i] > 0 && std::isfinite(upsample.scale[i]),
                "scale[{}] ({}) must be finite and above 0", i, upsample.scale[i]);
    }
    return upsample;
}

}  // namespace

int64_t read_axis(const NodeText& text, int64_t fallback) {
    return checked_axis(text.fields.integer("axis", fallback), text.rank, "axis");
}

Shape sorted_axes(const Fields& fields, int64_t rank) {
    Shape axes = distinct_axes(required_list(fields, "axes"), rank);
    axes.sort();
    return axes;
}

std::vector<OpSyntax> shape_ops() {
    return {
        {"concat", {"axis"}, 1, kMaxPorts, read_concat},
        {"split", {"axis", "sizes"}, 1, 1, read_split, nullptr, kMaxPorts},
        {"slice", {"axes", "starts", "ends", "steps"}, 1, 1, read_slice},
        {"pad", {"pad", "pad_end", "value", "mode"}, 1, 1, read_pad},
        {"transpose", {"axes"}, 1, 1, read_transpose},
        {"reshape", {"shape"}, 1, 1, read_reshape},
        {"flatten", {"axis"}, 1, 1, read_flatten},
        {"squeeze", {"axes"}, 1, 1, read_squeeze},
        {"unsqueeze", {"axes"}, 1, 1, read_unsqueeze},
        {"identity", {}, 1, 1, read_identity},
        {"upsample",
         {"scale", "output_size", "mode", "coordinates", "rounding"},
         1,
         1,
         read_upsample},
    };
}

}  // namespace convops::core
