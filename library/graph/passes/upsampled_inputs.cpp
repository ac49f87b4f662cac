// A convolution of an upsampled image repeats its work, so it is moved before the upsampling.
//
// - A 1x1 kernel commutes with any interpolation. At twice the size, that leaves a quarter.
// - Where pixels are repeated, the taps that fall on the same source pixel are summed, which gives
// a
//   transposed convolution. At twice the size, a 3x3 kernel has 4 taps in place of 9.
//
// A decoder most often convolves a concatenation of upsampled and other parts. That is a sum of
// convolutions, one for each part that gains and one for the rest.
#include "graph/ir/node_builder.hpp"
#include "graph/ir/row_operation.hpp"
#include "graph/ops/shared.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/weight_parts.hpp"

namespace convops::graph {
namespace {

// The multiply-adds that must be saved for each element of the result, to pay for one more pass.
constexpr double kLeastSavedWork = 32;

// In pixels, of an upsampling whose sizes only a plan will know.
constexpr double kUsualGrowth = 4;

// Some channels of a convolution's input.
struct InputPart {
    ValueId value;
    Range channels;
    const Node* upsampling = nullptr;  // that writes it, if the convolution gains by going before
};

// For each value, the sizes that it has whatever those of the graph's inputs are.
std::vector<Shape> fixed_shapes(Network network) {
    for (const Port& input : network.inputs) {
        std::ranges::fill(network.values[input.value].shape, kUnknown);
    }
    for (const Node& node : network.nodes) {
        network.values[node.output].shape = infer_shape(network, node);
    }
    std::vector<Shape> shapes;
    shapes.reserve(network.values.size());
    for (const Value& value : network.values) shapes.push_back(value.shape);
    return shapes;
}

bool is_plain_conv(const Network& network, const Node& node) {
    const Layer* layer = node.operation->as_layer();
    if (!layer || !layer->can_pad() || !layer->result_axes.empty()) return false;
    const ProblemDesc& desc = layer->desc;
    const auto is_unit = [](int64_t step) { return step <= 1; };
    return network.values[node.inputs[kLayerWeights]].constant && desc.groups <= 1 &&
           std::ranges::all_of(desc.stride, is_unit) && std::ranges::all_of(desc.dilation, is_unit);
}

class UpsamplingMover {
public:
    explicit UpsamplingMover(Network& network) : network_(network), editor_(network) {}

    void run() {
        std::vector<Node> nodes;
        for (const Node& node : network_.nodes) {
            const std::vector<InputPart> parts =
                is_plain_conv(network_, node) ? parts_of(node) : std::vector<InputPart>{};
            if (std::ranges::none_of(parts,
                                     [](const InputPart& part) { return part.upsampling; })) {
                nodes.push_back(node);
                continue;
            }
            NodeBuilder builder(network_, node, nodes);
            rewrite(builder, parts);
            nodes.back().output = node.output;
        }
        network_.nodes = std::move(nodes);
        Editor(network_).finish();
    }

private:
    std::vector<InputPart> parts_of(const Node& conv) {
        const ValueId x = conv.inputs[kLayerX];
        const int64_t channels = network_.shape(conv.inputs[kLayerWeights])[1];
        const Node* join = editor_.sole_producer(x);
        if (!join || join->operation->traits().joined_axis != 1) {
            return {{x, {0, channels}, upsampling_to_pass(conv, x, channels)}};
        }
        const auto is_upsampled = [&](ValueId part) {
            return upsampling_to_pass(conv, part, channels);
        };
        if (std::ranges::none_of(join->inputs, is_upsampled) || is_quantized(x)) return {};
        if (fixed_shapes_.empty()) fixed_shapes_ = fixed_shapes(network_);
        std::vector<InputPart> parts;
        Range range;
        for (const ValueId part : join->inputs) {
            const int64_t count = fixed_shapes_[part][1];
            if (count < 1) return {};
            range = {range.end, range.end + count};
            parts.push_back({part, range, upsampling_to_pass(conv, part, count)});
        }
        return range.end == channels ? parts : std::vector<InputPart>{};
    }

    bool is_quantized(ValueId value) const { return network_.storage(value).is_integer(); }

    const Node* upsampling_to_pass(const Node& conv, ValueId part, int64_t channels) const {
        const Node* writer = editor_.producer(part);
        const Shape* repeats = writer ? writer->operation->traits().repeats : nullptr;
        if (!repeats || is_quantized(part)) return nullptr;
        const Value& weights = network_.values[conv.inputs[kLayerWeights]];
        const ProblemDesc& desc = conv.operation->as_layer()->desc;
        const double taps = static_cast<double>(element_count(spatial(weights.shape)));
        double taps_left = 1;
        if (is_pointwise(desc, weights.shape)) {
            taps_left = 1 / growth_of(*writer);
        } else if (can_merge_taps(desc, weights, *repeats, network_.dtype)) {
            for (size_t i = 0; i < repeats->size(); ++i) {
                taps_left *= 1 + static_cast<double>(weights.shape[2 + i] - 1) /
                                     static_cast<double>((*repeats)[i]);
            }
        } else {
            return nullptr;
        }
        const double saved_work = (taps - taps_left) * static_cast<double>(channels);
        return saved_work >= kLeastSavedWork ? writer : nullptr;
    }

    double growth_of(const Node& upsampling) const {
        const Shape before = spatial(network_.shape(upsampling.inputs[0]));
        const Shape after = spatial(network_.shape(upsampling.output));
        if (!is_known(before) || !is_known(after) || element_count(before) == 0) {
            return kUsualGrowth;
        }
        return static_cast<double>(element_count(after)) /
               static_cast<double>(element_count(before));
    }

    // The last term has the bias, the sum of the others, and the activation.
    void rewrite(NodeBuilder& nodes, const std::vector<InputPart>& parts) {
        std::vector<InputPart> moved;
        std::vector<InputPart> kept;
        for (const InputPart& part : parts) (part.upsampling ? moved : kept).push_back(part);
        ValueId sum = kAbsent;
        for (const InputPart& part : moved) {
            const bool is_last = kept.empty() && &part == &moved.back();
            sum = add_moved_term(nodes, part, sum, is_last);
        }
        if (kept.empty()) return;
        std::vector<ValueId> values;
        std::vector<Range> channels;
        for (const InputPart& part : kept) {
            values.push_back(part.value);
            channels.push_back(part.channels);
        }
        const ValueId x = kept.size() == 1 ? values[0] : nodes.add(concat_of(1), values, {});
        const Value weights = weights_of_channels(nodes.value(kLayerWeights), channels);
        add_conv(nodes, nodes.node().operation->as_layer()->copy(), x, weights, sum, true);
    }

    ValueId add_moved_term(NodeBuilder& nodes, const InputPart& part, ValueId sum, bool is_last) {
        const std::shared_ptr<Layer> layer = nodes.node().operation->as_layer()->copy();
        const Value weights = weights_of_channels(nodes.value(kLayerWeights), {{part.channels}});
        Epilogue activation = layer->desc.epilogue;
        activation.alpha = 1;
        ValueId x = part.upsampling->inputs[0];
        if (!is_pointwise(layer->desc, weights.shape)) {
            const Shape& repeats = *part.upsampling->operation->traits().repeats;
            const std::optional<Border> border =
                make_transposed(layer->desc, weights.shape, repeats);
            if (border) x = nodes.add(pad_of(*border), {x});
            return add_conv(nodes, layer, x, with_merged_taps(weights, repeats), sum, is_last);
        }
        layer->desc.epilogue.activation = Activation::kNone;
        std::vector<ValueId> inputs = part.upsampling->inputs;
        inputs[0] = add_conv(nodes, layer, x, weights, kAbsent, is_last);
        ValueId term = nodes.add(part.upsampling->operation, inputs, {});
        if (sum != kAbsent) term = nodes.add(map_of(Function::kAdd), {sum, term});
        const bool activates = is_last && activation.activation != Activation::kNone;
        return activates ? nodes.add(activation_of(activation), {term}) : term;
    }

    ValueId add_conv(NodeBuilder& nodes, const std::shared_ptr<Layer>& layer, ValueId x,
                     const Value& weights, ValueId addend, bool is_last) {
        std::vector<ValueId> inputs(kLayerInputCount, kAbsent);
        inputs[kLayerX] = x;
        inputs[kLayerWeights] = network_.add_value(weights);
        inputs[kLayerAddend] = addend;
        if (is_last) inputs[kLayerBias] = nodes.input(kLayerBias);
        if (!is_last) layer->desc.epilogue.activation = Activation::kNone;
        return nodes.add(layer, std::move(inputs));
    }

    Network& network_;
    Editor editor_;
    std::vector<Shape> fixed_shapes_;  // once they are needed
};

}  // namespace

void convolve_before_upsampling(Network& network) { UpsamplingMover(network).run(); }

}  // namespace convops::graph
