#include "onnx/translation.hpp"

#include <fmt/core.h>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

void check_result_type(const Tensor& result, const Rule& rule) {
    if (result.is_floating() || (result.dtype == CONVOPS_F64 && rule.takes_doubles)) return;
    const Results allowed = rule.results;
    require(result.is_integer() || result.dtype == CONVOPS_I64,
            "convops lacks the type of its result");
    require(result.is_integer() && (allowed == Results::kAny ||
                                    (allowed == Results::kFloatsOrBytes && result.is_byte())),
            "it works on integers");
}

bool has_several_outputs(const GraphNode& node) {
    return node.op == "split" || node.op == "causal_conv" || node.keys.contains("flat_indices");
}

}  // namespace

Attribute Translation::operand(size_t index) const {
    if (!has_input(index)) return {};
    require(!input(index).is_evaluated, "it takes the result of shape arithmetic as data");
    return input(index).name;
}

const Node* Translation::producer(const Tensor& tensor, std::string_view op) const {
    const Node* source = tensor.producer;
    return members_.contains(source) && source->op == op ? source : nullptr;
}

std::string Translation::emit(const std::string& op, std::vector<Attribute> inputs,
                              Attributes keys) {
    while (!inputs.empty() && std::holds_alternative<std::monostate>(inputs.back())) {
        inputs.pop_back();
    }
    std::string name = fmt::format("{}/convops:{}", result().name, emitted_.size());
    emitted_.push_back({node().name, op, std::move(inputs), {name}, std::move(keys)});
    return name;
}

std::vector<GraphNode> Translation::finish() {
    require_all_attributes_read();
    GraphNode& last = emitted_.back();
    last.outputs.clear();
    for (const Tensor* output : node().outputs) {
        if (!output) {
            require(last.op != "split", "one of its parts has no name");
        } else if (last.outputs.empty() || has_several_outputs(last)) {
            last.outputs.push_back(output->name);
        } else {
            require(output->readers.empty() && !output->is_graph_output,
                    "convops does not compute its output '" + output->name + "'");
        }
    }
    return std::move(emitted_);
}

std::vector<GraphNode> translate(const Node& node, const NodeSet& members) {
    if (node.is_evaluated()) return {};
    const Rule* rule = find_rule(node.op);
    require(rule && (rule->translate || rule->evaluate), "convops has no such operator");
    require(rule->translate != nullptr, "its result is not known before a run");
    Translation translation(node, members);
    check_result_type(translation.result(), *rule);
    rule->translate(translation);
    return translation.finish();
}

}  // namespace convops::onnx
