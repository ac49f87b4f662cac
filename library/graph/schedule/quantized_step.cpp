#include "graph/schedule/quantized_step.hpp"

namespace convops::graph {
namespace {

TensorView add_zero_point(const TensorView& of, Schedule& schedule) {
    const auto code = static_cast<std::byte>(of.quantization.zero_point);
    return schedule.add_constant({}, of.dtype, std::make_shared<RawConstant>(1, code));
}

}  // namespace

void add_quantization_operands(StepBuilder& steps, Activation activation,
                               std::span<TensorView> operands) {
    Schedule& schedule = steps.schedule();
    const auto operand = [&](LayerInput input) -> TensorView& { return operands[1 + input]; };
    const auto is_present = [&](LayerInput input) { return operand(input).buffer >= 0; };
    const TensorView& result = operands[0];
    if (!is_present(kLayerInputZeroPoint)) {
        operand(kLayerInputZeroPoint) = add_zero_point(operand(kLayerX), schedule);
    }
    if (result.dtype == DType::kS32) return;

    // Where the rest of the epilogue commutes with it, the result's scale joins the others. That is
    // the formula of ONNX Runtime and XNNPACK, to the bit.
    const bool commutes = (activation == Activation::kNone || activation == Activation::kRelu) &&
                          (!is_present(kLayerBias) || operand(kLayerBias).dtype == DType::kS32);
    const float divisor = commutes ? result.quantization.scale : 1;

    const auto scales = std::make_shared<Constant>(1, 1.0F);
    if (is_present(kLayerScale)) *scales = *steps.value(kLayerScale).constant;
    for (float& scale : *scales) scale = operand(kLayerX).quantization.scale * scale / divisor;
    operand(kLayerScale) = schedule.add_constant({std::ssize(*scales)}, DType::kF32, scales);
    if (is_int8(result.dtype)) {
        operand(kLayerOutputScale) = schedule.add_scalar(divisor / result.quantization.scale);
        operand(kLayerOutputZeroPoint) = add_zero_point(result, schedule);
    }
    if (!is_present(kLayerAddend)) return;
    const TensorView& addend = operand(kLayerAddend);
    operand(kLayerAddendScale) = schedule.add_scalar(addend.quantization.scale / divisor);
    if (is_int8(addend.dtype)) operand(kLayerAddendZeroPoint) = add_zero_point(addend, schedule);
}

}  // namespace convops::graph
