// An operation that is one of the library's problems: a convolution, a pooling or a linear layer.
#pragma once

#include "core/problem/problem_desc.hpp"
#include "graph/ir/operation.hpp"

namespace convops::graph {

class Weights;

// A layer's node has all of these inputs, of which most are absent.
enum LayerInput : size_t {
    kLayerX,
    kLayerWeights,
    kLayerBias,
    kLayerAddend,
    kLayerSlopes,
    kLayerScale,  // a node has the weights' scale for each channel, and a step the problem's
    kLayerInputZeroPoint,
    kLayerWeightsZeroPoint,
    kLayerOffsets,
    kLayerMask,
    kLayerInputCount,
    // A step may have these too.
    kLayerOutputScale = kLayerInputCount,
    kLayerOutputZeroPoint,
    kLayerAddendScale,
    kLayerAddendZeroPoint,
    kLayerIndices,  // which max pooling writes, and unpooling reads
    kLayerOperandCount,
};

// Passes change a layer by way of edit_layer, which copies it.
class Layer : public Operation {
public:
    explicit Layer(ProblemDesc given) : desc(std::move(given)) {}

    ProblemDesc desc;                    // without the sizes that the inputs give
    bool has_weights_in_out = false;     // they are (in, out), not (out, in)
    bool short_input = false;            // x may be smaller than the window
    Shape result_axes{};                 // a transposition of the result, if one is fused
    std::shared_ptr<Weights> weights{};  // in place of a constant, once nothing more is folded in

    bool has_integer_weights() const { return is_int8(desc.operands[Role::kWeights].dtype); }

    // The result's axis that holds the channels.
    int64_t channel_axis(size_t rank) const {
        const int64_t axis = input_channel_axis(rank);
        return result_axes.empty() ? axis : inverse(result_axes)[axis];
    }

    virtual std::shared_ptr<Layer> copy() const = 0;
    virtual int64_t input_channel_axis(size_t rank) const = 0;

    // Whether its problem's padding can stand for a border around the axes from 2 on.
    virtual bool can_pad() const { return false; }

    // The problem for an input and weights of these shapes, as the node has them. Its operands are
    // dense. Other sizes stand in for those that are unknown, and for a convolution's empty ones.
    virtual ProblemDesc problem(const Shape& x, const Shape& weights_shape) const = 0;

    // The input, or the result before any transposition, as (N, C, spatial).
    virtual TensorView with_problem_axes(const TensorView& view) const { return view; }

    Shape infer(const Inputs& inputs) const final;
    Shape order(const InputViews& inputs) const final;
    void lower(StepBuilder& steps) const final;
    Traits traits() const final { return {.moved_inputs = desc.is_max_pool() ? 1U : 0U}; }
    const Layer* as_layer() const final { return this; }

private:
    // Before any transposition.
    virtual Shape infer_result(const Inputs& inputs) const = 0;
};

// Whether its circular padding is wider than its input, which a graph allows and a problem does
// not.
bool wraps_more_than_once(const ProblemDesc& desc);

}  // namespace convops::graph
