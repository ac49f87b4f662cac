#include "gains.hpp"

#include <algorithm>

namespace convops::onnx {
namespace {

// ONNX Runtime walks the whole graph for each group that it fuses, so loading would take a time
// that grows with the square of their number.
constexpr size_t kMaxGroups = 256;

// A product is wide if each row of its result is this many times as long as that of its input.
constexpr int64_t kWideProductRatio = 16;

bool is_convolution(const Node& node) {
    return node.op == "Conv" || node.op == "ConvTranspose" || node.op == "QLinearConv" ||
           node.op == "ConvInteger" || node.op.ends_with("CausalConvWithState");
}

// Such is a head that scores a vocabulary. ONNX Runtime adds its bias in a second pass over the
// result, which costs about as much as the product.
bool is_wide_product_with_bias(const Node& node) {
    if (node.op != "MatMul") return false;
    const Integers& weights = *node.inputs[1]->shape;
    const std::vector<const Node*>& readers = node.outputs[0]->readers;
    return weights[1] >= kWideProductRatio * weights[0] && readers.size() == 1 &&
           readers[0]->op == "Add";
}

// ONNX Runtime makes a MatMulNBits of such a product. That reads a quarter of the bytes, which is
// what counts when there are few rows.
bool has_quantized_weights_alone(const Node& node) {
    if (node.op != "MatMul" && node.op != "Gemm") return false;
    const auto is_dequantized = [](const Tensor* factor) {
        return factor && factor->producer && factor->producer->dequantizes();
    };
    return is_dequantized(node.inputs.at(1)) && !is_dequantized(node.inputs.at(0));
}

// Without VNNI, ONNX Runtime multiplies pairs of bytes with an instruction that saturates. That is
// faster than exact sums, and gives other results.
bool multiplies_by_saturating_pairs() {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512vnni") &&
           !__builtin_cpu_supports("avxvnni");
#else
    return false;
#endif
}

bool is_dequantized_from(const Tensor* tensor, int32_t dtype) {
    return tensor->producer && tensor->producer->dequantizes() &&
           tensor->producer->inputs[0]->dtype == dtype;
}

// At once, or after an activation that the quantization absorbs.
bool is_quantized_next(const Tensor* tensor) {
    if (tensor->readers.size() != 1) return false;
    const Node& reader = *tensor->readers[0];
    const bool clamps = reader.op == "Relu" || reader.op == "Clip";
    return reader.quantizes() || (clamps && is_quantized_next(reader.outputs[0]));
}

bool convolves_u8_by_s8(const Node& node) {
    if (node.op == "QLinearConv") {
        return node.inputs.at(0)->dtype == CONVOPS_U8 && node.inputs.at(3)->dtype == CONVOPS_S8;
    }
    return node.op == "Conv" && is_dequantized_from(node.inputs.at(0), CONVOPS_U8) &&
           is_dequantized_from(node.inputs.at(1), CONVOPS_S8) && is_quantized_next(node.outputs[0]);
}

// From `first_axis` on, where an open size counts as 1.
double least_elements(const Tensor& tensor, int64_t first_axis) {
    double count = 1;
    for (int64_t axis = first_axis; tensor.shape && axis < tensor.rank(); ++axis) {
        count *= static_cast<double>(std::max<int64_t>((*tensor.shape)[axis], 1));
    }
    return count;
}

// Roughly the multiplications of a group's convolutions.
double work_of(const std::vector<const Node*>& group) {
    double work = 0;
    for (const Node* node : group) {
        if (!is_convolution(*node)) continue;
        const Tensor& weights = *node->inputs[node->op == "QLinearConv" ? 3 : 1];
        work += least_elements(*node->outputs[0], 0) * least_elements(weights, 1);
    }
    return work;
}

}  // namespace

const char* host_advantage(const Node& node, const Settings& settings) {
    if (settings.claim_all) return nullptr;
    if (has_quantized_weights_alone(node)) return "ONNX Runtime keeps its weights quantized";
    if (!settings.exact_sums && convolves_u8_by_s8(node) && multiplies_by_saturating_pairs()) {
        return "without VNNI, ONNX Runtime's saturating sums are faster";
    }
    return nullptr;
}

bool has_convolution(const Model& model) {
    return std::ranges::any_of(model.nodes, is_convolution);
}

bool gains(const std::vector<const Node*>& group, bool model_convolves) {
    return model_convolves && std::ranges::any_of(group, [](const Node* node) {
               return is_convolution(*node) || is_wide_product_with_bias(*node);
           });
}

void limit_groups(Partition& parts) {
    if (parts.groups.size() <= kMaxGroups) return;
    std::ranges::stable_sort(parts.groups, std::greater{}, work_of);
    for (size_t i = kMaxGroups; i < parts.groups.size(); ++i) {
        for (const Node* node : parts.groups[i]) {
            parts.left.push_back({node, "the model has too many groups, and its own is small"});
        }
    }
    parts.groups.resize(kMaxGroups);
}

}  // namespace convops::onnx
