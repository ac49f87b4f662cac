// Quantized graphs. As written, they compute on floats between quantize and dequantize nodes. As
// they run, a tensor of real numbers may be stored in 8 bits, with one scale and zero point: its
// writer rounds to them, and its readers undo them. The nodes themselves then cost nothing.
#include <numeric>
#include <unordered_map>

#include "graph/ops/shared.hpp"
#include "graph/passes/decomposition.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/quantized_constants.hpp"

namespace convops::graph {
namespace {

class Rewriter {
public:
    explicit Rewriter(Network& network)
        : network_(network), stand_ins_(network.values.size()), is_output_(network.values.size()) {
        std::iota(stand_ins_.begin(), stand_ins_.end(), 0);
        for (const Port& output : network.outputs) is_output_[output.value] = true;
    }

    void run() {
        for (const Value& written : network_.values) {
            was_integer_.push_back(written.storage.is_integer());
        }
        for (Node& node : network_.nodes) {
            const std::vector<ValueId> written_inputs = node.inputs;
            for (ValueId& input : node.inputs) {
                if (input != kAbsent) input = stand_ins_[input];
            }
            const bool is_layer = node.operation->as_layer() != nullptr;
            if (is_layer && !network_.unfused) offer_integer_weights(node);
            for (const ValueId input : node.inputs) fold(input);
            if (node.operation->as_rescale()) {
                rewrite_rescale(node, written_inputs);
                continue;
            }
            if (node.operation->traits().moved_inputs > 0) {
                inherit_storage(node);
            } else {
                read_codes_as_numbers(node, written_inputs);
            }
            if (is_layer && value(node.output).storage.dtype == DType::kS32) {
                prepare_integer_conv(network_, node);
            }
            nodes_.push_back(std::move(node));
        }
        network_.nodes = std::move(nodes_);
        Editor(network_).finish();
    }

private:
    Value& value(ValueId id) { return network_.values[id]; }

    // The node that gives a derived constant which is not folded yet, or null.
    const Node* derivation(ValueId id) const {
        const auto found = derivations_.find(id);
        return found == derivations_.end() ? nullptr : &found->second;
    }

    // This waits for a reader that needs the values, as quantized weights never become floats.
    void fold(ValueId id) {
        const Node* rescale = derivation(id);
        if (!rescale || !value(id).is_derived) return;
        value(id) = fold_rescale(network_, *rescale);
    }

    void offer_integer_weights(Node& node) {
        if (!node.operation->as_layer()->desc.traits().may_be_quantized) return;
        const Node* weights = derivation(node.inputs[kLayerWeights]);
        if (!weights || weights->operation->as_rescale()->quantizes) return;
        if (!is_int8(value(node.inputs[kLayerX]).storage.dtype)) return;
        use_integer_weights(network_, node, *weights, derivation(node.inputs[kLayerBias]));
    }

    // The tensor's codes as numbers in their own right.
    ValueId as_codes(const Node& reader, ValueId id) {
        const Storage plain{value(id).storage.dtype};
        if (value(id).storage == plain) return id;
        return NodeBuilder(network_, reader, nodes_).add(reinterpretation(), {id}, plain);
    }

    // What was written as an integer tensor may by now stand for other numbers.
    void read_codes_as_numbers(Node& node, std::span<const ValueId> written_inputs) {
        for (size_t i = 0; i < written_inputs.size(); ++i) {
            if (written_inputs[i] == kAbsent || !was_integer_[written_inputs[i]]) continue;
            node.inputs[i] = as_codes(node, node.inputs[i]);
        }
    }

    // A node that moves elements keeps them in its inputs' storage, if they have one in common.
    void inherit_storage(Node& node) {
        const Traits traits = node.operation->traits();
        const std::span inputs =
            std::span(node.inputs).first(std::min(traits.moved_inputs, node.inputs.size()));
        const Storage storage = value(inputs[0]).storage;
        const bool is_common = std::ranges::all_of(
            inputs, [&](ValueId input) { return value(input).storage == storage; });
        const bool moves_codes = value(node.output).storage.is_integer();
        // Of the numbers to pad with, zero alone is sure to have a code.
        const Border* pad = traits.border;
        if (is_common && (!pad || (!moves_codes && pad->value == 0))) {
            value(node.output).storage = storage;
        } else if (moves_codes) {
            for (ValueId& input : inputs) input = as_codes(node, input);
        }
    }

    // The storage that the node's codes amount to, if it has one constant scale and zero point.
    std::optional<Storage> storage_of(const Node& node) {
        const ValueId codes =
            node.operation->as_rescale()->quantizes ? node.output : node.inputs[Rescale::kX];
        const ValueId zero_point = node.inputs[Rescale::kZeroPoint];
        const auto is_number = [&](ValueId id) {
            return value(id).is_constant() && element_count(value(id).shape) == 1;
        };
        if (network_.unfused || !is_int8(value(codes).storage.dtype) ||
            !is_number(node.inputs[Rescale::kScale]) ||
            (zero_point != kAbsent && !is_number(zero_point))) {
            return std::nullopt;
        }
        const float scale = value(node.inputs[Rescale::kScale]).at(0);
        if (!std::isnormal(scale) || scale < 0) return std::nullopt;
        const float zero = zero_point == kAbsent ? 0 : value(zero_point).at(0);
        return Storage{value(codes).storage.dtype, {scale, static_cast<int32_t>(zero)}};
    }

    void rewrite_rescale(Node& node, std::span<const ValueId> written_inputs) {
        const ValueId x = node.inputs[Rescale::kX];
        if (value(node.output).is_derived) {
            stand_ins_[node.output] = network_.add_value(value(node.output));
            derivations_.emplace(stand_ins_[node.output], node);
            value(node.output).is_derived = false;
            if (is_output_[node.output]) expand(node, written_inputs);
            return;
        }
        const std::optional<Storage> storage = storage_of(node);
        if (!storage) return expand(node, written_inputs);

        const bool is_stored_so = value(x).storage == *storage;
        if (is_stored_so) stand_ins_[node.output] = x;
        if (is_stored_so && !is_output_[node.output]) return;
        const bool converts = node.operation->as_rescale()->quantizes && !is_stored_so;
        node.operation = converts ? conversion() : reinterpretation();
        node.inputs = {x};
        value(node.output).storage = *storage;
        nodes_.push_back(std::move(node));
    }

    // The node as arithmetic, for any scales and zero points.
    void expand(Node& node, std::span<const ValueId> written_inputs) {
        read_codes_as_numbers(node, written_inputs);
        NodeBuilder builder(network_, node, nodes_);
        append_decomposed(builder, node, nodes_);
    }

    Network& network_;
    std::vector<Node> nodes_;
    std::vector<ValueId> stand_ins_;  // what is read in place of each value of the written graph
    std::vector<bool> is_output_;
    std::vector<bool> was_integer_;
    std::unordered_map<ValueId, Node> derivations_;
};

}  // namespace

void rewrite_quantization(Network& network) { Rewriter(network).run(); }

}  // namespace convops::graph
