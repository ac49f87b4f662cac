// Turns quantize and dequantize nodes into the storage of the tensors around them.
#include "core/graph/quantization.hpp"

#include <numeric>
#include <unordered_map>

namespace convops::core {
namespace {

class Rewriter {
public:
    explicit Rewriter(Network& network)
        : network_(network), stand_ins_(network.values.size()), is_output_(network.values.size()) {
        std::iota(stand_ins_.begin(), stand_ins_.end(), 0);
        for (const Port& output : network.outputs) is_output_[output.value] = true;
    }

    void run() {
        for (Node& node : network_.nodes) {
            for (ValueId& input : node.inputs) {
                if (input != kAbsent) input = stand_ins_[input];
            }
            if (node.as<Layer>() && !network_.unfused) offer_integer_weights(node);
            for (const ValueId input : node.inputs) fold(input);
            if (node.as<Rescale>()) {
                rewrite_rescale(node);
            } else {
                if (value(node.output).storage.dtype == DType::kS32) rewrite_integer_conv(node);
                if (keeps_elements(node)) inherit_storage(node);
                nodes_.push_back(std::move(node));
            }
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
        const Node* weights = derivation(node.inputs[kLayerWeights]);
        if (!weights || weights->as<Rescale>()->quantizes) return;
        if (!is_int8(value(node.inputs[kLayerX]).storage.dtype)) return;
        use_integer_weights(network_, node, *weights, derivation(node.inputs[kLayerBias]));
    }

    void rewrite_integer_conv(Node& node) {
        node.inputs[kLayerX] = as_codes(node, node.inputs[kLayerX]);
        prepare_integer_conv(network_, node);
    }

    // A new node that does part of the work of `whole`. Returns its output.
    ValueId add_part(const Node& whole, Operation operation, std::vector<ValueId> inputs,
                     Value output) {
        const ValueId id = network_.add_value(std::move(output));
        nodes_.push_back({whole.names, whole.op, std::move(operation), std::move(inputs), id});
        return id;
    }

    // The tensor's codes as numbers in their own right.
    ValueId as_codes(const Node& reader, ValueId id) {
        const Storage plain{value(id).storage.dtype};
        if (value(id).storage == plain) return id;
        return add_part(reader, Reinterpret{}, {id},
                        {.name = "", .shape = value(id).shape, .storage = plain});
    }

    // A node that moves elements keeps them in its inputs' storage, if they have one in common.
    void inherit_storage(Node& node) {
        const std::span inputs =
            std::span(node.inputs).first(node.as<Concat>() ? node.inputs.size() : 1);
        const Storage storage = value(inputs[0]).storage;
        const bool is_common = std::ranges::all_of(
            inputs, [&](ValueId input) { return value(input).storage == storage; });
        const bool moves_codes = value(node.output).storage.is_integer();
        // Of the numbers to pad with, zero alone is sure to have a code.
        const Pad* pad = node.as<Pad>();
        if (is_common && (!pad || (!moves_codes && pad->value == 0))) {
            value(node.output).storage = storage;
        } else if (moves_codes) {
            for (ValueId& input : inputs) input = as_codes(node, input);
        }
    }

    // The storage that the node's codes amount to, if it has one constant scale and zero point.
    std::optional<Storage> storage_of(const Node& node) {
        const ValueId codes =
            node.as<Rescale>()->quantizes ? node.output : node.inputs[Rescale::kX];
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

    void rewrite_rescale(Node& node) {
        const ValueId x = node.inputs[Rescale::kX];
        if (value(node.output).is_derived) {
            stand_ins_[node.output] = network_.add_value(value(node.output));
            derivations_.emplace(stand_ins_[node.output], node);
            value(node.output).is_derived = false;
            if (is_output_[node.output]) expand(node);
            return;
        }
        const std::optional<Storage> storage = storage_of(node);
        if (!storage) return expand(node);

        const bool is_stored_so = value(x).storage == *storage;
        if (is_stored_so) stand_ins_[node.output] = x;
        if (is_stored_so && !is_output_[node.output]) return;
        const bool converts = node.as<Rescale>()->quantizes && !is_stored_so;
        node.operation = converts ? Operation{Convert{}} : Operation{Reinterpret{}};
        node.inputs = {x};
        value(node.output).storage = *storage;
        nodes_.push_back(std::move(node));
    }

    // A scale or zero point, shaped to broadcast against x.
    ValueId along_axis(const Node& node, size_t input) {
        const ValueId id =
            input == Rescale::kScale ? node.inputs[input] : as_codes(node, node.inputs[input]);
        if (value(id).shape.empty()) return id;
        const int64_t axis = node.as<Rescale>()->axis;
        const int64_t rank = std::ssize(value(node.output).shape);
        Reshape reshape{Reshape::Form::kSqueeze, {0}};
        Shape shape;
        if (value(id).shape[0] != 1) {
            shape = Shape(rank - axis, 1);
            shape[0] = value(id).shape[0];
            reshape = {Reshape::Form::kUnsqueeze, row_major(shape.size())};
            reshape.values.erase(reshape.values.begin());
        }
        return add_part(node, reshape, {id},
                        {.name = "", .shape = shape, .storage = value(id).storage});
    }

    // The node as arithmetic, for any scales and zero points.
    void expand(Node& node) {
        const bool quantizes = node.as<Rescale>()->quantizes;
        const ValueId x = node.inputs[Rescale::kX];
        Elementwise chain;
        std::vector<ValueId> inputs = {quantizes ? x : as_codes(node, x)};
        const auto append = [&](Function function, size_t input) {
            if (node.inputs[input] == kAbsent) return;
            chain.ops.push_back({.function = function});
            inputs.push_back(along_axis(node, input));
        };
        if (quantizes) {
            append(Function::kDivide, Rescale::kScale);
            chain.ops.push_back({.function = Function::kRound});
            append(Function::kAdd, Rescale::kZeroPoint);
            node.inputs = {add_part(node, chain, inputs, {"", value(node.output).shape})};
            node.operation = Convert{};
        } else {
            append(Function::kSubtract, Rescale::kZeroPoint);
            append(Function::kMultiply, Rescale::kScale);
            node.inputs = inputs;
            node.operation = chain;
        }
        nodes_.push_back(std::move(node));
    }

    Network& network_;
    std::vector<Node> nodes_;
    std::vector<ValueId> stand_ins_;  // what is read in place of each value of the written graph
    std::vector<bool> is_output_;
    std::unordered_map<ValueId, Node> derivations_;
};

}  // namespace

void rewrite_quantization(Network& network) { Rewriter(network).run(); }

void fuse_conversion(Editor& editor, Node& node) {
    if (node.output == kAbsent || !node.as<Convert>()) return;
    Node* producer = editor.sole_producer(node.inputs[0]);
    if (!producer || editor.network().storage(producer->output).is_integer()) return;
    // A view has no kernel of its own that could convert.
    const bool is_view = producer->as<SplitPart>() || producer->as<Slice>() ||
                         producer->as<Transpose>() || producer->as<Reshape>();
    if (!is_view) editor.absorb(*producer, node);
}

}  // namespace convops::core
