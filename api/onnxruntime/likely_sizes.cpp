#include "likely_sizes.hpp"

#include <algorithm>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

bool only_moves_elements(const Node& node) {
    const Rule* rule = find_rule(node.op);
    return rule && (rule->work == Work::kView || rule->work == Work::kMove);
}

bool joins_along_an_open_axis(const Node& node) {
    if (node.op != "Concat" || !node.outputs[0]->shape) return false;
    const int64_t axis = NodeReader(node).integer("axis", 1);
    const Tensor& result = *node.outputs[0];
    return result.fixed_size(axis < 0 ? axis + result.rank() : axis) == kOpenSize;
}

}  // namespace

double LikelySizes::size(const Tensor& tensor, int64_t axis) const {
    const int64_t fixed = tensor.fixed_size(axis);
    if (fixed != kOpenSize) return static_cast<double>(fixed);
    return axis == 0 && tensor.shape && tensor.rank() > 1 ? 1 : open_size;
}

double LikelySizes::elements(const Tensor& tensor) const {
    if (!tensor.shape) return open_size * open_size;
    double count = 1;
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) count *= size(tensor, axis);
    return count;
}

bool grows_a_cache(const Model& model) {
    // Either may have been split, transposed or stacked on the way.
    std::set<const Tensor*> moved_inputs;
    std::set<const Tensor*> grown;
    const auto is_given = [&](const Tensor* tensor) {
        return tensor && !tensor->is_constant &&
               (!tensor->producer || moved_inputs.contains(tensor));
    };
    const auto is_grown = [&](const Tensor* tensor) { return grown.contains(tensor); };
    for (const Node& node : model.nodes) {
        if (!only_moves_elements(node) || node.inputs.empty()) continue;
        const bool appends = joins_along_an_open_axis(node) && is_given(node.inputs.front()) &&
                             !is_given(node.inputs.back());
        if (appends || std::ranges::any_of(node.inputs, is_grown)) {
            grown.insert(node.outputs.begin(), node.outputs.end());
            grown.erase(nullptr);
        } else if (is_given(node.inputs.front())) {
            moved_inputs.insert(node.outputs.begin(), node.outputs.end());
        }
    }
    return std::ranges::any_of(grown, &Tensor::is_graph_output);
}

}  // namespace convops::onnx
