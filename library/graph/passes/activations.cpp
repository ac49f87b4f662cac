// Recognises SiLU, GELU and hardswish where they are spelled as several nodes. Each is x * gate(x).
// Exporters put the constant factors in different places, so each side of the product is first
// reduced to scale * base + offset.
#include <numbers>

#include "graph/ir/row_operation.hpp"
#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

constexpr int kMaxScalarOps = 3;
// Relative. Constants are often written to seven digits.
constexpr double kTolerance = 1e-6;

bool is_near(double a, double b) { return std::abs(a - b) <= kTolerance * std::abs(b); }

// scale * base + offset
struct Affine {
    ValueId base;
    double scale = 1;
    double offset = 0;

    bool is(ValueId x, double wanted_scale, double wanted_offset) const {
        return base == x && is_near(scale, wanted_scale) && is_near(offset, wanted_offset);
    }
};

// gate = factor * the activation's own gate
struct Gate {
    Activation activation;
    double factor;
};

class Matcher {
public:
    explicit Matcher(Editor& editor) : editor_(editor) {}

    // Makes `last` an activation, if it is the last node of one.
    void rewrite(Node& last) {
        Affine outer{last.output};
        Node* product = &last;
        if (peel(last, outer)) {
            outer = reduce(outer);
            product = take(outer.base);
        }
        if (sole_function(product) != Function::kMultiply || outer.offset != 0) return;
        const std::array sides = {reduce({product->inputs[0]}), reduce({product->inputs[1]})};
        for (size_t i = 0; i < 2; ++i) {
            const Affine& x = sides[i];
            const size_t taken = inner_.size();
            const std::optional<Gate> gate = match_gate(sides[1 - i], x.base);
            const Network& network = editor_.network();
            if (gate && x.offset == 0 && is_near(outer.scale * x.scale * gate->factor, 1) &&
                network.shape(x.base).size() == network.shape(last.output).size()) {
                return replace(last, x.base, gate->activation);
            }
            inner_.resize(taken);
        }
    }

private:
    // The sole producer of `value`, which then counts as part of the pattern.
    Node* take(ValueId value) {
        Node* node = editor_.sole_producer(value);
        if (node) inner_.push_back(node);
        return node;
    }

    // Moves `form` from the node's output to its input, if it is arithmetic with a scalar.
    bool peel(const Node& node, Affine& form) const {
        const std::optional<Function> function = sole_function(&node);
        if (!is_arithmetic(function)) return false;
        const bool commutes = function == Function::kAdd || function == Function::kMultiply;
        const size_t side = commutes && editor_.scalar(node.inputs[0]) ? 0 : 1;
        const std::optional<float> number = editor_.scalar(node.inputs[side]);
        if (!number || !std::isnormal(*number)) return false;
        form.base = node.inputs[1 - side];
        if (function == Function::kAdd) form.offset += form.scale * *number;
        if (function == Function::kSubtract) form.offset -= form.scale * *number;
        if (function == Function::kMultiply) form.scale *= *number;
        if (function == Function::kDivide) form.scale /= *number;
        return true;
    }

    Affine reduce(Affine form) {
        for (int i = 0; i < kMaxScalarOps; ++i) {
            Node* node = editor_.sole_producer(form.base);
            if (!node || !peel(*node, form)) break;
            inner_.push_back(node);
        }
        return form;
    }

    std::optional<Gate> match_gate(const Affine& gate, ValueId x) {
        const Node* node = take(gate.base);
        const Instruction* instruction = sole_instruction(node);
        if (!instruction || instruction->argument_count() != 1) return std::nullopt;
        const Affine in = reduce({node->inputs[0]});
        if (sole_function(node) == Function::kErf) {
            const bool fits =
                in.is(x, 1 / std::numbers::sqrt2, 0) && is_near(gate.offset, gate.scale);
            return fits ? std::optional(Gate{Activation::kGelu, 2 * gate.scale}) : std::nullopt;
        }
        if (gate.offset != 0) return std::nullopt;
        const Epilogue& epilogue = instruction->activation;
        if (epilogue.activation == Activation::kSigmoid && in.is(x, 1, 0)) {
            return Gate{Activation::kSilu, gate.scale};
        }
        if (epilogue.activation == Activation::kClamp && epilogue.clamp_min == 0 &&
            std::isfinite(epilogue.clamp_max) &&
            in.is(x, epilogue.clamp_max / 6.0, epilogue.clamp_max / 2.0)) {
            return Gate{Activation::kHardswish, gate.scale * epilogue.clamp_max};
        }
        if (epilogue.activation == Activation::kHardsigmoid && in.is(x, 1, 0)) {
            return Gate{Activation::kHardswish, gate.scale};
        }
        return std::nullopt;
    }

    void replace(Node& last, ValueId x, Activation activation) {
        last.operation = activation_of({.activation = activation});
        editor_.set_inputs(last, {x});
        for (Node* node : inner_) editor_.absorb(last, *node);
    }

    Editor& editor_;
    std::vector<Node*> inner_;
};

}  // namespace

void recognise_activations(Network& network) {
    Editor editor(network);
    for (Node& node : network.nodes) Matcher(editor).rewrite(node);
    editor.finish();
}

}  // namespace convops::graph
