#include "onnx/ranks.hpp"

#include <algorithm>
#include <set>
#include <string_view>

namespace convops::onnx {
namespace {

using Ops = std::set<std::string_view>;

// Operators whose inputs, but for a bias, and outputs all have one rank.
const Ops kUniformRank = {"Concat", "Conv", "ConvInteger", "ConvTranspose"};

// Operators whose outputs have the rank of their first input.
const Ops kKeepRank = {"AveragePool",
                       "BatchNormalization",
                       "Cast",
                       "CausalConvWithState",
                       "Clip",
                       "Elu",
                       "Erf",
                       "Exp",
                       "Gelu",
                       "GlobalAveragePool",
                       "GlobalMaxPool",
                       "HardSigmoid",
                       "HardSwish",
                       "Identity",
                       "InstanceNormalization",
                       "LayerNormalization",
                       "LeakyRelu",
                       "MaxPool",
                       "Mish",
                       "Neg",
                       "PRelu",
                       "Pad",
                       "Relu",
                       "Resize",
                       "Sigmoid",
                       "Slice",
                       "Softmax",
                       "Softplus",
                       "Split",
                       "Sqrt",
                       "Swish",
                       "Tanh",
                       "Transpose"};

const Ops kBroadcast = {"Add", "Div", "Mul", "Pow", "Sub", "Sum"};

bool has_rank(const Tensor* tensor) { return tensor && tensor->shape; }

void set_rank(Tensor* tensor, int64_t rank) {
    if (tensor && !tensor->shape) tensor->shape = Integers(rank, kOpenSize);
}

bool keeps_rank(const Node& node) {
    if (node.quantizes() || node.dequantizes()) return true;
    if (node.op != "ReduceMean") return kKeepRank.contains(node.op);
    const auto keep_dims = node.attributes.find("keepdims");
    return keep_dims == node.attributes.end() || keep_dims->second == Attribute{int64_t{1}};
}

// The tensors of a node that are sure to have the same rank.
std::vector<Tensor*> alike(const Node& node) {
    if (node.inputs.empty() || node.outputs.empty()) return {};
    if (node.op == "Split") {
        std::vector<Tensor*> tensors = node.outputs;
        tensors.push_back(node.inputs[0]);
        return tensors;
    }
    if (node.op == "QLinearConv") return {node.inputs[0], node.inputs.at(3), node.outputs[0]};
    if (keeps_rank(node)) return {node.inputs[0], node.outputs[0]};
    if (!kUniformRank.contains(node.op)) return {};
    std::vector<Tensor*> tensors = node.inputs;
    if (node.op != "Concat") tensors.resize(2);
    tensors.push_back(node.outputs[0]);
    return tensors;
}

void infer(const Node& node) {
    const std::vector<Tensor*> tensors = alike(node);
    if (const auto known = std::ranges::find_if(tensors, has_rank); known != tensors.end()) {
        for (Tensor* tensor : tensors) set_rank(tensor, (*known)->rank());
    }
    if (kBroadcast.contains(node.op) && std::ranges::all_of(node.inputs, has_rank)) {
        int64_t rank = 0;
        for (const Tensor* input : node.inputs) rank = std::max(rank, input->rank());
        set_rank(node.outputs[0], rank);
    }
}

}  // namespace

void infer_ranks(Model& model) {
    // Ranks spread backwards from each convolution, then forwards from all that are known.
    std::for_each(model.nodes.rbegin(), model.nodes.rend(), infer);
    std::for_each(model.nodes.begin(), model.nodes.end(), infer);
}

}  // namespace convops::onnx
