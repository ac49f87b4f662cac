// What convolution and pooling share: tensors of (N, C, spatial), and a window that slides.
#pragma once

#include "graph/io/node_reader.hpp"
#include "graph/ir/layer.hpp"

namespace convops::graph {

class WindowLayer final : public Layer {
public:
    // The node's x must have 1 to 3 spatial sizes.
    WindowLayer(const NodeReader& node, Op op);

    Sizes output_size{};     // of a transposed convolution, whose padding then follows from it
    bool is_global = false;  // the kernel is as large as x

    std::shared_ptr<Layer> copy() const override { return std::make_shared<WindowLayer>(*this); }
    int64_t input_channel_axis(size_t) const override { return 1; }
    bool can_pad() const override {
        return desc.op == Op::kConv && desc.pad_mode == PadMode::kExplicit;
    }
    ProblemDesc problem(const Shape& x, const Shape& weights_shape) const override;

private:
    Shape infer_result(const Inputs& inputs) const override;
};

// Reads the keys of a problem: the window, the groups and the activation. `desc` has its rank.
void read_layer_keys(const NodeReader& node, ProblemDesc& desc);

// Adds a layer's node, with the inputs that it lacks absent.
ValueId add_layer(NodeBuilder& nodes, const Layer& layer, std::vector<ValueId> inputs,
                  const Storage& storage = {});

// With the keys that place a window.
std::vector<const char*> window_keys(std::vector<const char*> others);

}  // namespace convops::graph
