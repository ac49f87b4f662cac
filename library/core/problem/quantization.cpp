#include "core/problem/quantization.hpp"

#include "core/problem/names.hpp"

namespace convops::core {
namespace {

template <class... Args>
void serve_if(bool is_served, fmt::format_string<Args...> format, Args&&... args) {
    if (!is_served) fail(Status::kUnsupported, format, std::forward<Args>(args)...);
}

}  // namespace

DType default_dtype(const ProblemDesc& desc, Role role) {
    const DType input = desc.input_dtype();
    if (!is_scaled(input)) return desc.dtype;
    if (role == Role::kWeights) return is_fp8(input) ? input : DType::kS8;
    if (role == Role::kBias) return is_fp8(input) ? DType::kF32 : DType::kS32;
    return desc.dtype;
}

void check_quantized(const ProblemDesc& desc, const ByRole<Tensor>& operands) {
    const DType input = operands[Role::kInput].dtype;
    const DType output = operands[Role::kOutput].dtype;
    const DType weights = operands[Role::kWeights].dtype;
    const DType bias = operands[Role::kBias].dtype;
    const DType addend = operands[Role::kAddend].dtype;
    const auto need_dtype = [&](bool is_served, Role role, const char* choices) {
        serve_if(is_served, "the dtype of {} ({}) must be {} in a quantized {}", name_of(role),
                 name_of(operands[role].dtype), choices, name_of(desc.op));
    };
    serve_if(desc.traits().may_be_quantized, "{} is not served in {}", name_of(desc.op),
             name_of(input));
    serve_if(desc.direction == Direction::kFwd, "{} is served in direction fwd only, not {}",
             name_of(input), name_of(desc.direction));
    serve_if(desc.epilogue.alpha == 1 && desc.epilogue.beta == 1,
             "alpha ({}) and beta ({}) must be 1 with {}: the operands scale and addend_scale take "
             "their place",
             desc.epilogue.alpha, desc.epilogue.beta, name_of(input));
    serve_if(desc.pad_with == Padding::kZeros, "{} padding is not served in {}",
             name_of(desc.pad_with), name_of(input));
    serve_if(desc.epilogue.activation != Activation::kPrelu, "prelu is not served in {}",
             name_of(input));
    // The 8-bit types of the input's kind, and the floats that hold their values.
    const auto is_value = [&](DType dtype) {
        return is_mixable_float(dtype) || (is_fp8(input) ? is_fp8(dtype) : is_int8(dtype));
    };
    const char* values = is_fp8(input) ? "fp8, f32, f16 or bf16" : "u8, s8, f32, f16 or bf16";
    if (desc.is_max_pool()) {
        need_dtype(output == input, Role::kOutput, "that of the input");
    } else if (desc.is_conv() && is_int8(input)) {
        need_dtype(is_int8(weights), Role::kWeights, "u8 or s8");
        need_dtype(!desc.bias || bias == DType::kS32 || bias == DType::kF32, Role::kBias,
                   "s32 or f32");
        need_dtype(is_value(output) || output == DType::kS32, Role::kOutput,
                   "u8, s8, s32, f32, f16 or bf16");
    } else {
        need_dtype(!desc.is_conv() || is_fp8(weights), Role::kWeights, "f8_e4m3 or f8_e5m2");
        need_dtype(!desc.bias || is_mixable_float(bias), Role::kBias, "f32, f16 or bf16");
        need_dtype(is_value(output), Role::kOutput, values);
    }
    const bool works_on_floats = desc.addend || desc.epilogue.activation != Activation::kNone;
    serve_if(!desc.is_max_pool() || !works_on_floats,
             "quantized max pooling works on the codes, so it takes no addend or activation");
    serve_if(output != DType::kS32 || !(works_on_floats || (desc.bias && bias == DType::kF32)),
             "an output of s32 holds the sums, so it takes no addend, activation or f32 bias");
    need_dtype(!desc.addend || is_value(addend), Role::kAddend, values);
}

void define_quantization(const ProblemDesc& desc, ByRole<Tensor>& operands) {
    const DType output = operands[Role::kOutput].dtype;
    const bool sums = is_scaled(desc.input_dtype()) && !desc.is_max_pool();
    const bool scales = sums && output != DType::kS32;
    require(scales || desc.scale == Granularity::kDefault,
            "scale applies only where sums of u8, s8 or fp8 are scaled: not to wider floats, max "
            "pooling or an output of s32");
    require(
        (desc.is_quantized() && desc.is_conv()) || desc.weights_zero_point == Granularity::kDefault,
        "weights_zero_point applies to convolutions of u8 or s8 only");
    if (!sums) return;

    const auto define = [&](Role role, DType dtype, bool is_per_channel = false) {
        const Coord dims{1, is_per_channel ? desc.out_channels : 1, 1, 1, 1};
        operands[role] = {dtype, dims, dense_strides(dims, Layout::kChannelsFirst)};
    };
    if (desc.is_quantized()) define(Role::kInputZeroPoint, desc.input_dtype());
    if (desc.weights_zero_point != Granularity::kDefault) {
        define(Role::kWeightsZeroPoint, operands[Role::kWeights].dtype,
               desc.weights_zero_point == Granularity::kPerChannel);
    }
    if (scales) {
        const bool is_default = desc.scale == Granularity::kDefault;
        define(Role::kScale, DType::kF32,
               is_default ? desc.is_conv() : desc.scale == Granularity::kPerChannel);
    }
    if (is_scaled(output)) define(Role::kOutputScale, DType::kF32);
    if (is_int8(output)) define(Role::kOutputZeroPoint, output);
    if (!desc.addend) return;
    define(Role::kAddendScale, DType::kF32);
    const DType addend = operands[Role::kAddend].dtype;
    if (is_int8(addend)) define(Role::kAddendZeroPoint, addend);
}

}  // namespace convops::core
