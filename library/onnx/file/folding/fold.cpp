#include "onnx/file/folding/fold.hpp"

#include <algorithm>

namespace convops::onnx {
namespace {

const FoldRules& fold_rules() {
    static const FoldRules rules = [] {
        FoldRules all = arithmetic_fold_rules();
        all.merge(movement_fold_rules());
        return all;
    }();
    return rules;
}

}  // namespace

void Fold::add_reshaped(Integers sizes) {
    require(count_elements(sizes) == input(0).size(), "its elements do not fit the shape");
    if (input(0).size() <= kMaxParameterElements) spend(input(0).size());  // the mapping copies
    Tensor& tensor = results_.emplace_back();
    tensor.set_type(input(0).type);
    tensor.set_constant(std::move(sizes), input(0).data);
}

void Fold::deliver() {
    require_all_attributes_read();
    require(results_.size() == node().outputs.size(), "it has too many outputs");
    for (size_t i = 0; i < results_.size(); ++i) {
        Tensor* output = node().outputs[i];
        if (!output) continue;
        output->set_type(results_[i].type);
        output->set_constant(*results_[i].shape, results_[i].data);
    }
}

Walk Walk::broadcasting(const Integers& own, const Integers& shape) {
    Integers strides = dense_strides(own);
    for (size_t i = 0; i < own.size(); ++i) {
        if (own[i] == 1) strides[i] = 0;
    }
    strides.insert(strides.begin(), shape.size() - own.size(), 0);
    return {shape, strides};
}

int64_t Walk::next() {
    const int64_t current = offset_;
    for (size_t axis = shape_.size(); axis-- > 0;) {
        if (++position_[axis] < shape_[axis]) {
            offset_ += strides_[axis];
            break;
        }
        offset_ -= (shape_[axis] - 1) * strides_[axis];
        position_[axis] = 0;
    }
    return current;
}

Integers dense_strides(const Integers& shape) {
    Integers strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

Integers checked_broadcast(Integers a, const Integers& b) {
    if (a.size() < b.size()) a.insert(a.begin(), b.size() - a.size(), 1);
    for (size_t i = 0; i < b.size(); ++i) {
        int64_t& size = a[a.size() - b.size() + i];
        require(size == b[i] || size == 1 || b[i] == 1, "its shapes do not broadcast");
        if (size == 1) size = b[i];
    }
    return a;
}

bool can_fold(const std::string& op) { return fold_rules().contains(op); }

bool fold(const Node& node, Constants& constants) {
    const auto rule = fold_rules().find(node.op);
    const auto is_known = [](const Tensor* input) { return !input || input->is_constant; };
    if (rule == fold_rules().end() || !std::ranges::all_of(node.inputs, is_known)) return false;
    try {
        Fold folding(node, constants);
        rule->second(folding);
        folding.deliver();
        return true;
    } catch (const Refusal&) {
        return false;
    }
}

}  // namespace convops::onnx
