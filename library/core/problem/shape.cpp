#include "core/problem/shape.hpp"

#include <cmath>

#include "core/base/error.hpp"
#include "core/problem/names.hpp"

namespace convops::core {
namespace {

void require_within(int64_t value, int64_t least, const char* field, int index = -1) {
    if (value >= least && value <= kMaxElements) return;
    const std::string name = index < 0 ? field : fmt::format("{}[{}]", field, index);
    require(value >= least, "{} ({}) must be at least {}", name, value, least);
    fail(Status::kInvalid, "{} ({}) must be at most {}", name, value, kMaxElements);
}

void check_applicability(const Spec& spec) {
    const auto only_if = [&](bool applies, bool given, const char* field) {
        require(applies || !given, "{} does not apply to {}", field, name_of(spec.op));
    };
    const bool windowed = !spec.is_adaptive();
    const Sizes none{};
    only_if(spec.is_conv(), spec.out_channels != 0 && spec.out_channels != spec.in_channels,
            "out_channels");
    only_if(spec.is_conv(), spec.groups != 0 && spec.groups != 1, "groups");
    only_if(spec.is_conv(), spec.bias, "bias");
    only_if(spec.is_conv(), spec.direction == Direction::kBwdWeight, "direction bwd_weight");
    only_if(spec.op == Op::kConvTranspose, spec.output_padding != none, "output_padding");
    only_if(spec.is_adaptive(), spec.output_size != none, "output_size");
    only_if(windowed, spec.kernel != none, "kernel");
    only_if(windowed, spec.stride != none, "stride");
    only_if(windowed, spec.dilation != none, "dilation");
    only_if(windowed, spec.pad != none, "pad");
    only_if(windowed, spec.pad_end.value_or(none) != none, "pad_end");
    only_if(windowed, spec.pad_mode != PadMode::kExplicit, "pad_mode");
    only_if(windowed && !spec.is_conv(), spec.ceil_mode, "ceil_mode");
    only_if(spec.op == Op::kAvgPool, spec.exclude_pad, "count_include_pad (exclude_pad)");
    only_if(spec.op == Op::kAvgPool, spec.divisor != 0, "divisor");
    only_if(spec.is_max_pool(), spec.indices, "indices");
}

void resolve_channels(Spec& spec) {
    if (!spec.is_conv()) spec.out_channels = spec.in_channels;
    if (spec.groups == 0) spec.groups = 1;
    require_within(spec.batch, 0, "batch");
    require_within(spec.in_channels, 1, "in_channels");
    require_within(spec.out_channels, 1, "out_channels");
    require_within(spec.groups, 1, "groups");
    require(spec.in_channels % spec.groups == 0, "groups ({}) must divide in_channels ({})",
            spec.groups, spec.in_channels);
    require(spec.out_channels % spec.groups == 0, "groups ({}) must divide out_channels ({})",
            spec.groups, spec.out_channels);
}

int64_t window_extent(const Spec& spec, int i) {
    return checked_product(spec.kernel[i] - 1, spec.dilation[i], "the dilated kernel") + 1;
}

int64_t total_same_padding(const Spec& spec, int i) {
    const int64_t stride = spec.stride[i];
    const int64_t extent = window_extent(spec, i);
    if (spec.op == Op::kConvTranspose) return extent + spec.output_padding[i] - stride;
    const int64_t reach = (ceil_div(spec.input[i], stride) - 1) * stride + extent;
    return std::max<int64_t>(reach - spec.input[i], 0);
}

void resolve_window(Spec& spec, int i, Sizes& pad_end) {
    require_within(spec.kernel[i], 1, "kernel", i);
    if (spec.stride[i] == 0) spec.stride[i] = spec.is_conv() ? 1 : spec.kernel[i];
    if (spec.dilation[i] == 0) spec.dilation[i] = 1;
    require_within(spec.stride[i], 1, "stride", i);
    require_within(spec.dilation[i], 1, "dilation", i);
    require_within(spec.output_padding[i], 0, "output_padding", i);
    require_within(spec.pad[i], -kMaxElements, "pad", i);
    require_within(pad_end[i], -kMaxElements, "pad_end", i);
    if (spec.pad_mode == PadMode::kExplicit) return;

    require(spec.pad[i] == 0 && pad_end[i] == 0,
            "pad[{0}] ({1}) and pad_end[{0}] ({2}) must be 0 with pad_mode {3}", i, spec.pad[i],
            pad_end[i], name_of(spec.pad_mode));
    const int64_t total = total_same_padding(spec, i);
    spec.pad[i] = spec.pad_mode == PadMode::kSameUpper ? floor_div(total, 2) : ceil_div(total, 2);
    pad_end[i] = total - spec.pad[i];
}

void resolve_epilogue(Spec& spec) {
    Epilogue& epilogue = spec.epilogue;
    require(epilogue.activation == Activation::kNone || spec.direction == Direction::kFwd,
            "activation ({}) applies to direction fwd only, not {}", name_of(epilogue.activation),
            name_of(spec.direction));
    if (!spec.addend) epilogue.beta = 1;
    if (epilogue.activation != Activation::kLeakyRelu) epilogue.slope = 0;
    if (epilogue.activation != Activation::kClamp) epilogue.clamp_min = epilogue.clamp_max = 0;
    require(std::isfinite(epilogue.alpha), "alpha ({}) must be a finite f32", epilogue.alpha);
    require(std::isfinite(epilogue.beta), "beta ({}) must be a finite f32", epilogue.beta);
    require(std::isfinite(epilogue.slope), "slope ({}) must be a finite f32", epilogue.slope);
    require(epilogue.clamp_min <= epilogue.clamp_max, "clamp_min ({}) must not pass clamp_max ({})",
            epilogue.clamp_min, epilogue.clamp_max);
}

}  // namespace

int64_t checked_product(int64_t a, int64_t b, const char* what) {
    int64_t product = 0;
    const bool wrapped = __builtin_mul_overflow(a, b, &product);
    require(!wrapped && product <= kMaxElements && product >= -kMaxElements,
            "{} is too large: {} * {} passes the limit of 2^56", what, a, b);
    return product;
}

void resolve_shape(Spec& spec) {
    require(spec.rank >= 1 && spec.rank <= 3, "spatial_rank ({}) must be 1, 2 or 3", spec.rank);
    check_applicability(spec);
    resolve_channels(spec);
    resolve_epilogue(spec);
    if (spec.dtype == DType::kDefault) spec.dtype = DType::kF32;
    if (spec.layout == Layout::kDefault) spec.layout = Layout::kChannelsFirst;
    require(spec.dtype != DType::kI64, "dtype (i64) must be f32, f16 or bf16");
    require_within(spec.divisor, -kMaxElements, "divisor");

    Sizes pad_end = spec.pad_end.value_or(spec.pad);
    int64_t taps = 1;
    for (int i = 0; i < spec.rank; ++i) {
        require_within(spec.input[i], 1, "input_size", i);
        if (spec.is_adaptive()) {
            require_within(spec.output_size[i], 1, "output_size", i);
            checked_product(spec.input[i], spec.output_size[i], "input_size * output_size");
        } else {
            resolve_window(spec, i, pad_end);
            taps = checked_product(taps, spec.kernel[i], "the kernel");
        }
    }
    spec.pad_end = pad_end;
    spec.pad_mode = PadMode::kExplicit;
}

int64_t output_size(const Spec& spec, int i) {
    if (spec.is_adaptive()) return spec.output_size[i];
    const int64_t in = spec.input[i];
    const int64_t stride = spec.stride[i];
    const int64_t extent = window_extent(spec, i);
    const int64_t pad = spec.pad[i];
    const int64_t pad_end = spec.pad_end.value_or(spec.pad)[i];
    const int64_t room = in + pad + pad_end - extent;

    int64_t out = floor_div(room, stride) + 1;
    if (spec.op == Op::kConvTranspose) {
        out = checked_product(in - 1, stride, "the output") + extent - pad - pad_end +
              spec.output_padding[i];
    } else if (spec.ceil_mode) {
        out = ceil_div(room, stride) + 1;
        if ((out - 1) * stride >= in + pad) --out;
    }
    require(out >= 1,
            "the output size ({}) of spatial dimension {} must be at least 1: input {}, kernel {}, "
            "stride {}, dilation {}, pad {}, pad_end {}",
            out, i, in, spec.kernel[i], stride, spec.dilation[i], pad, pad_end);
    return out;
}

}  // namespace convops::core
