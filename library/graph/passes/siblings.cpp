// Siblings are layers that read one tensor through the same window: attention's queries, keys and
// values, the halves of a gated MLP, or an inception block's branches. One layer with all their
// filters reads, converts and transforms that tensor once. Each sibling becomes a slice of its
// result.
#include <map>

#include "graph/ir/node_builder.hpp"
#include "graph/ir/row_operation.hpp"
#include "graph/ops/shared.hpp"
#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

// The joined result is held until its last part is read, and the gain of one more is small.
constexpr size_t kMaxSiblings = 4;

// Of one tensor's readers. It keeps the search short where there are thousands.
constexpr size_t kMaxOpenSets = 8;

// Each slice then starts on 16 bytes in any dtype, as a GPU's fast kernels need.
constexpr int64_t kChannelMultiple = 8;

// A layer whose sums have this many terms takes so long that bands save it next to nothing.
constexpr int64_t kLongSumTerms = 512;

// What the readers of a value do with it.
struct Use {
    // A slice would cost a step: a reader could fuse with the layer, or have it write in place.
    bool needs_own_layer = false;
    bool may_stay_in_band = false;  // a step reads it as it is, and a slice would prevent that
    bool is_multiplied = false;
};

bool takes_slice(const Node& reader, size_t input) {
    const Operation& operation = *reader.operation;
    if (operation.as_layer()) return input == kLayerX;
    if (!operation.as_rows()) return operation.traits().multiplies_matrices;
    const Instruction* instruction = sole_instruction(&reader);
    const std::optional<Function> function = sole_function(&reader);
    const bool activates = instruction && instruction->kind == Instruction::Kind::kActivate;
    return !activates && function != Function::kAdd && function != Function::kPrelu &&
           !operation.traits().only_converts;
}

std::vector<Use> find_uses(const Network& network) {
    std::vector<Use> uses(network.values.size());
    for (const Port& output : network.outputs) uses[output.value].needs_own_layer = true;
    for (auto node = network.nodes.rbegin(); node != network.nodes.rend(); ++node) {
        const bool is_view = node->operation->traits().is_view;
        for (size_t i = 0; i < node->inputs.size(); ++i) {
            if (node->inputs[i] == kAbsent) continue;
            Use& use = uses[node->inputs[i]];
            use.needs_own_layer |=
                is_view ? uses[node->output].needs_own_layer : !takes_slice(*node, i);
            use.may_stay_in_band |= !is_view;
            use.is_multiplied |= sole_function(&*node) == Function::kMultiply;
        }
    }
    return uses;
}

struct Siblings {
    std::shared_ptr<Layer> layer;  // that does the work of any of them, given its filters
    std::vector<Node*> nodes;
    ValueId result = kAbsent;  // of the joined layer, once that is added
    int64_t sliced_channels = 0;
};

class SiblingJoiner {
public:
    explicit SiblingJoiner(Network& network)
        : network_(network), editor_(network), uses_(find_uses(network)) {}

    void run() {
        for (Node& node : network_.nodes) {
            if (can_join(node)) add_to_set(node);
        }
        std::map<const Node*, Siblings*> members;
        for (auto& [x, sets] : sets_) {
            for (Siblings& set : sets) {
                if (!gains(set)) continue;
                for (const Node* node : set.nodes) members[node] = &set;
            }
        }
        if (members.empty()) return;
        std::vector<Node> nodes;
        for (const Node& node : network_.nodes) {
            if (const auto member = members.find(&node); member != members.end()) {
                replace(node, *member->second, nodes);
            } else {
                nodes.push_back(node);
            }
        }
        network_.nodes = std::move(nodes);
    }

private:
    const Value& weights_of(const Node& node) const {
        return network_.values[node.inputs[kLayerWeights]];
    }
    int64_t channels_of(const Node& node) const { return weights_of(node).shape[0]; }
    Shape filter_of(const Node& node) const {
        const Shape& shape = weights_of(node).shape;
        return {shape.begin() + 1, shape.end()};
    }

    bool can_join(const Node& node) const {
        const Layer* layer = node.operation->as_layer();
        if (!layer || layer->desc.op != Op::kConv || layer->desc.groups > 1) return false;
        const ValueId bias = node.inputs[kLayerBias];
        return weights_of(node).constant && channels_of(node) % kChannelMultiple == 0 &&
               (bias == kAbsent || network_.values[bias].constant) &&
               node.inputs[kLayerAddend] == kAbsent && !uses_[node.output].needs_own_layer &&
               !network_.storage(node.output).is_integer();
    }

    // A gate's activation can move into the step that multiplies by it.
    bool is_gate(const Node& node) const {
        return node.operation->as_layer()->desc.epilogue.activation != Activation::kNone &&
               uses_[node.output].is_multiplied && editor_.readers(node.output) == 1;
    }

    void add_to_set(Node& node) {
        const std::shared_ptr<Layer> layer = node.operation->as_layer()->copy();
        layer->desc.out_channels = 0;  // the weights give it
        EpilogueF64& epilogue = layer->desc.epilogue;
        if (is_gate(node) || epilogue.activation == Activation::kNone) {
            epilogue = {.alpha = epilogue.alpha};
        }
        std::vector<Siblings>& sets = sets_[node.inputs[kLayerX]];
        for (Siblings& set : std::span(sets).last(std::min(sets.size(), kMaxOpenSets))) {
            if (set.nodes.size() < kMaxSiblings && set.layer->desc == layer->desc &&
                set.layer->result_axes == layer->result_axes &&
                set.layer->short_input == layer->short_input &&
                filter_of(*set.nodes[0]) == filter_of(node)) {
                set.nodes.push_back(&node);
                return;
            }
        }
        sets.push_back({layer, {&node}});
    }

    // For each pixel, the reads of x that are saved must make up for writing and reading the
    // results that bands could have kept in cache.
    bool gains(const Siblings& set) const {
        const Shape filter = filter_of(*set.nodes[0]);
        int64_t saved_elements = (std::ssize(set.nodes) - 1) * filter[0];
        for (const Node* node : set.nodes) {
            if (element_count(filter) < kLongSumTerms && uses_[node->output].may_stay_in_band) {
                saved_elements -= 2 * channels_of(*node);
            }
        }
        return set.nodes.size() > 1 && saved_elements >= 0;
    }

    // Their weights or biases, one after another. Sets that have the same ones share the result.
    ValueId join_constants(const Siblings& set, LayerInput input) {
        std::vector<std::pair<ValueId, int64_t>> parts;  // each with its channels
        parts.reserve(set.nodes.size());
        Shape shape = input == kLayerWeights ? weights_of(*set.nodes[0]).shape : Shape(1);
        shape[0] = 0;
        for (const Node* node : set.nodes) {
            parts.emplace_back(node->inputs[input], channels_of(*node));
            shape[0] += channels_of(*node);
        }
        if (std::ranges::all_of(parts, [](const auto& part) { return part.first == kAbsent; })) {
            return kAbsent;
        }
        const auto [known, is_new] = joined_constants_.try_emplace(parts);
        if (!is_new) return known->second;
        Constant joined;
        joined.reserve(element_count(shape));
        for (const auto& [part, channels] : parts) {
            if (part == kAbsent) {
                joined.resize(joined.size() + channels);
            } else {
                const Constant& values = *network_.values[part].constant;
                joined.insert(joined.end(), values.begin(), values.end());
            }
        }
        known->second = network_.add_constant(shape, std::move(joined));
        return known->second;
    }

    void add_joined_layer(NodeBuilder& builder, Siblings& set) {
        std::vector<ValueId> inputs(kLayerInputCount, kAbsent);
        inputs[kLayerX] = builder.input(kLayerX);
        inputs[kLayerWeights] = join_constants(set, kLayerWeights);
        inputs[kLayerBias] = join_constants(set, kLayerBias);
        set.result = builder.add(set.layer, std::move(inputs));
    }

    // The first of a set brings the joined layer.
    void replace(const Node& node, Siblings& set, std::vector<Node>& nodes) {
        NodeBuilder builder(network_, node, nodes);
        if (&node == set.nodes[0]) {
            add_joined_layer(builder, set);
            std::vector<std::string>& names = nodes.back().names;
            for (const Node* other : std::span(set.nodes).subspan(1)) {
                names.insert(names.end(), other->names.begin(), other->names.end());
            }
        }
        const int64_t first = set.sliced_channels;
        set.sliced_channels += channels_of(node);
        const int64_t axis = set.layer->channel_axis(network_.shape(node.output).size());
        const ValueId slice = builder.add(slice_of(axis, first, set.sliced_channels), {set.result});
        if (is_gate(node)) {
            Epilogue activation = node.operation->as_layer()->desc.epilogue;
            activation.alpha = 1;
            builder.add(activation_of(activation), {slice});
        }
        nodes.back().output = node.output;
        // Frees their constants at once, so that the network's weights are never held twice.
        if (&node != set.nodes.back()) return;
        for (Node* sibling : set.nodes) editor_.set_inputs(*sibling, {sibling->inputs[kLayerX]});
    }

    Network& network_;
    Editor editor_;
    std::vector<Use> uses_;                          // of each value
    std::map<ValueId, std::vector<Siblings>> sets_;  // by the tensor that they read
    std::map<std::vector<std::pair<ValueId, int64_t>>, ValueId> joined_constants_;
};

}  // namespace

void join_sibling_layers(Network& network) { SiblingJoiner(network).run(); }

}  // namespace convops::graph
