#include "onnx/file/layers.hpp"

#include "core/problem/problem_json.hpp"
#include "graph/ir/layer.hpp"
#include "onnx/file/node_shapes.hpp"

namespace convops::onnx {
namespace {

using core::Json;

constexpr std::string_view kFusedConv = "com.microsoft.FusedConv";
constexpr size_t kConvOperands = 2;  // x and the weights
constexpr size_t kBiasInput = 2;
constexpr size_t kAddendInput = 3;  // of a FusedConv

constexpr std::string_view kDeformConv = "DeformConv";
constexpr size_t kDeformConvOperands = 3;  // with the offsets. The bias and the mask follow

bool is_present(const std::vector<Tensor*>& tensors, size_t index) {
    return index < tensors.size() && tensors[index];
}

// The node without its bias, its addend, its activation and its indices.
Node bare_layer(Node node) {
    const size_t operands = node.op == kDeformConv ? kDeformConvOperands : kConvOperands;
    node.inputs.resize(std::min(node.inputs.size(), operands));
    node.outputs.resize(1);
    node.opset = INT32_MAX;  // older opsets differ only in ONNX Runtime's kernels
    if (node.op == kFusedConv) {
        node.op = "Conv";
        node.attributes.erase("activation");
        node.attributes.erase("activation_params");
    }
    return node;
}

Json bare_problem(const Model& model, const Node& node) {
    const Tensor& x = *node.inputs[0];
    const graph::Network network = NodeGraph(model, bare_layer(node)).parse();
    const graph::Layer* layer = network.nodes.back().operation->as_layer();
    require(layer != nullptr, "it is no problem of its own");
    core::ProblemDesc desc =
        layer->problem(*x.shape, is_present(node.inputs, 1) ? *node.inputs[1]->shape : Integers{});
    desc.dtype = static_cast<core::DType>(x.dtype);
    if (desc.is_deformable()) {
        desc.bias = is_present(node.inputs, kDeformConvOperands);
        desc.mask = is_present(node.inputs, kDeformConvOperands + 1);
    } else if (desc.is_conv()) {
        desc.bias = is_present(node.inputs, kBiasInput);
        desc.addend = is_present(node.inputs, kAddendInput);
    }
    desc.indices = desc.is_max_pool() && is_present(node.outputs, 1);
    return core::to_json(core::ResolvedProblem(desc));
}

// Says whether a problem can have it.
bool add_fused_activation(const Node& node, Json& problem) {
    try {
        const GraphNode last = translate(node).back();
        Json activation;
        activation["kind"] = last.op;
        for (const auto& [key, value] : last.keys) activation[key] = std::get<double>(value);
        Json fused = problem;
        fused["activation"] = activation;
        problem = core::to_json(core::resolve_json(fused));
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

Json describe_layer(const Model& model, const Node& node) {
    Json entry;
    entry["name"] = node.name;
    const auto with = [&](const char* outcome, const std::string& detail = "") {
        entry["outcome"] = outcome;
        if (!detail.empty()) entry["detail"] = detail;
        return entry;
    };
    const bool is_on_codes =
        node.op.find("QLinear") != std::string::npos || node.op == "ConvInteger";
    if (!has_translator(node.op) || is_on_codes || node.op.find("Causal") != std::string::npos) {
        return with(
            "unsupported",
            (has_translator(node.op) ? "no problem is listed for " : "convops has no ") + node.op);
    }
    if (!is_present(node.inputs, 0)) return with("invalid", "it has no input");
    bool is_dequantized = false;
    for (const Tensor* operand : bare_layer(node).inputs) {
        if (!operand) continue;
        if (!has_known_shape(*operand) || operand->type == ElementType::kUndefined) {
            return with("unknown_shape");
        }
        if (!operand->is_floating() && operand->dtype != CONVOPS_F64) {
            return with("unsupported", "it is not in f64, f32, f16 or bf16");
        }
        is_dequantized |= operand->producer && operand->producer->dequantizes();
    }
    try {
        entry["problem"] = bare_problem(model, node);
    } catch (const Refusal& refusal) {
        return with("unsupported", refusal.what());
    } catch (const core::Failure& failure) {
        return with(failure.status() == core::Status::kInvalid ? "invalid" : "unsupported",
                    failure.what());
    }
    const char* outcome = is_dequantized ? "dequantized" : "listed";
    const auto attribute = node.attributes.find("activation");
    const auto* activation =
        attribute == node.attributes.end() ? nullptr : std::get_if<std::string>(&attribute->second);
    if (!activation || activation->empty() || add_fused_activation(node, entry["problem"])) {
        return with(outcome);
    }
    return with(outcome, "without its " + *activation + ", which convops cannot fuse");
}

}  // namespace

bool is_layer(const Node& node) {
    return node.op.find("Conv") != std::string::npos || node.op.find("Pool") != std::string::npos;
}

Json list_layers(const FileModel& file) {
    Json layers = Json::array();
    for (const Node& node : file.nodes) {
        if (is_layer(node)) layers.push_back(describe_layer(file.model, node));
    }
    return layers;
}

}  // namespace convops::onnx
