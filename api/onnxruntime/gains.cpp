#include "gains.hpp"

#include <algorithm>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// A group must save this share of its time. A smaller gain may be a loss.
constexpr double kLeastSavedShare = 0.05;

// What an open size is taken to be. An open batch is taken to be 1.
constexpr double kLikelySize = 64;

// What a runtime spends on each kind of work.
struct Rates {
    double node_cycles;        // to start a node that computes
    double layer_cycles;       // more, to start a convolution or a product
    double convolution_speed;  // as a share of kMultiplyAddsPerCycle
    double product_speed;      // likewise
    double move_passes;        // over the operands of a node that moves elements
    double follower_passes;    // over those of an elementwise node whose input the group wrote
};

// ONNX Runtime fuses biases, activations, and spelled-out norms, which is half of all followers.
constexpr Rates kStock{.node_cycles = 1000,
                       .layer_cycles = 6000,
                       .convolution_speed = 0.75,
                       .product_speed = 0.9,
                       .move_passes = 1,
                       .follower_passes = 0.5};
constexpr Rates kClaimed{.node_cycles = 300,
                         .layer_cycles = 1000,
                         .convolution_speed = 0.9,
                         .product_speed = 0.9,
                         .move_passes = 0.5,
                         .follower_passes = 0.2};

constexpr double kMultiplyAddsPerCycle = 16;  // in f32
constexpr double kPassCyclesPerElement = 0.25;
constexpr double kRowPasses = 2;  // of a reduction, a norm, a pooling or a resizing
constexpr double kGroupCallCycles = 3000;
// A tensor at a group's edge has ONNX's layout, which kernels read and write more slowly.
constexpr double kEdgePasses = 0.5;
// ONNX Runtime's convolutions have a layout of their own too, or unfold their input.
constexpr double kStockConvolutionEdgePasses = 0.5;

constexpr double kBf16Speedup = 2;  // where the processor multiplies bf16
// Without VNNI, ONNX Runtime multiplies u8 by s8 in pairs, with an instruction that saturates.
constexpr double kSaturatingSpeedup = 1.6;

#ifdef __x86_64__
bool multiplies_bf16() { return __builtin_cpu_supports("avx512bf16"); }
bool multiplies_by_saturating_pairs() {
    return __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512vnni") &&
           !__builtin_cpu_supports("avxvnni");
}
#else
bool multiplies_bf16() { return false; }
bool multiplies_by_saturating_pairs() { return false; }
#endif

double likely_size(const Tensor& tensor, int64_t axis) {
    const int64_t size = tensor.fixed_size(axis);
    if (size != kOpenSize) return static_cast<double>(size);
    return axis == 0 && tensor.shape && tensor.rank() > 1 ? 1 : kLikelySize;
}

// The tensor itself, unless it is dequantized.
int32_t stored_dtype(const Tensor& tensor) {
    const Tensor* codes = tensor.dequantized_codes();
    return codes ? codes->dtype : tensor.dtype;
}

double multiply_adds(const Node& node, const Rule& rule) {
    const Tensor& x = *node.inputs[0];
    const Tensor& weights = *node.inputs[rule.weights];
    const Tensor& y = *node.outputs[0];
    if (rule.work == Work::kProduct) {
        const bool transposes_x = NodeReader(node).integer("transA", 0) != 0;
        return likely_elements(y) * likely_size(x, transposes_x || !x.shape ? 0 : x.rank() - 1);
    }
    const double filter = likely_elements(weights) / std::max(likely_size(weights, 0), 1.0);
    return filter * likely_elements(node.op == "ConvTranspose" ? x : y);
}

// To read each operand and write each result once.
double pass_cycles(const Node& node) {
    double elements = 0;
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
        for (const Tensor* tensor : *tensors) {
            if (tensor) elements += likely_elements(*tensor);
        }
    }
    return elements * kPassCyclesPerElement;
}

// `speedup` is of its multiplications.
double node_cycles(const Node& node, const NodeSet& members, const Rates& rates, double speedup) {
    if (node.is_evaluated() || node.outputs[0]->is_derived) return 0;
    const Rule& rule = *find_rule(node.op);
    const auto is_member = [&](const Node* producer) { return members.contains(producer); };
    const bool follows = std::ranges::any_of(node.producers, is_member);
    const double pass = pass_cycles(node);
    switch (rule.work) {
        case Work::kView:
            return 0;
        case Work::kMove:
            return rates.node_cycles + rates.move_passes * pass;
        case Work::kElementwise:
            return rates.node_cycles + (follows ? rates.follower_passes : 1) * pass;
        case Work::kRows:
            return rates.node_cycles + kRowPasses * pass;
        case Work::kConvolution:
        case Work::kProduct:
            break;
    }
    const double speed =
        rule.work == Work::kProduct ? rates.product_speed : rates.convolution_speed;
    return rates.node_cycles + rates.layer_cycles + pass +
           multiply_adds(node, rule) / (kMultiplyAddsPerCycle * speed * speedup);
}

bool convolves(const Node* node) { return find_rule(node->op)->work == Work::kConvolution; }

bool multiplies_u8_by_s8(const Node& node) {
    const Rule* rule = find_rule(node.op);
    const bool is_layer = rule->work == Work::kConvolution || rule->work == Work::kProduct;
    return is_layer && stored_dtype(*node.inputs[0]) == CONVOPS_U8 &&
           stored_dtype(*node.inputs[rule->weights]) == CONVOPS_S8;
}

// To read or write, once, each tensor that enters or leaves.
double edge_pass_cycles(const NodeSet& members) {
    const auto is_outside = [&](const Node* node) { return !members.contains(node); };
    std::set<const Tensor*> edges;
    for (const Node* node : members) {
        if (node->is_evaluated()) continue;
        for (const Tensor* input : node->inputs) {
            if (input && !input->is_constant && is_outside(input->producer)) edges.insert(input);
        }
        for (const Tensor* output : node->outputs) {
            if (output &&
                (output->is_graph_output || std::ranges::any_of(output->readers, is_outside))) {
                edges.insert(output);
            }
        }
    }
    double elements = 0;
    for (const Tensor* edge : edges) elements += likely_elements(*edge);
    return elements * kPassCyclesPerElement;
}

}  // namespace

bool GroupCycles::gains() const { return saved() > kLeastSavedShare * stock; }

GroupCycles estimate_cycles(const std::vector<const Node*>& group, const Settings& settings) {
    const NodeSet members(group.begin(), group.end());
    const bool saturates = !settings.exact_sums && multiplies_by_saturating_pairs();
    const double our_speedup =
        settings.compute_dtype == CONVOPS_BF16 && multiplies_bf16() ? kBf16Speedup : 1;
    const double edge_pass = edge_pass_cycles(members);
    GroupCycles cycles{.claimed = kGroupCallCycles + kEdgePasses * edge_pass};
    if (std::ranges::any_of(group, convolves))
        cycles.stock = kStockConvolutionEdgePasses * edge_pass;
    for (const Node* node : group) {
        const double speedup = saturates && multiplies_u8_by_s8(*node) ? kSaturatingSpeedup : 1;
        cycles.stock += node_cycles(*node, members, kStock, speedup);
        cycles.claimed += node_cycles(*node, members, kClaimed, our_speedup);
    }
    return cycles;
}

// ONNX Runtime makes a MatMulNBits of a product whose weights alone are quantized. That reads a
// quarter of the bytes, which is what counts when there are few rows.
const char* host_advantage(const Node& node) {
    if (node.op != "MatMul" && node.op != "Gemm") return nullptr;
    const bool is_weight_only =
        node.inputs.at(1)->dequantized_codes() && !node.inputs.at(0)->dequantized_codes();
    return is_weight_only ? "ONNX Runtime keeps its weights quantized" : nullptr;
}

double likely_elements(const Tensor& tensor) {
    if (!tensor.shape) return kLikelySize * kLikelySize;
    double count = 1;
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) count *= likely_size(tensor, axis);
    return count;
}

}  // namespace convops::onnx
