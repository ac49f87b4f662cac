// A graph's tensors and nodes. Each node writes one tensor, and comes after those that it reads.
#pragma once

#include <span>
#include <variant>

#include "core/graph/constant.hpp"
#include "core/problem/problem_desc.hpp"

namespace convops::core {

class LayerPlans;
class Weights;

// A position in Network::values.
using ValueId = int32_t;
inline constexpr ValueId kAbsent = -1;

struct Value {
    std::string name;
    Shape shape;
    std::shared_ptr<Constant> constant{};  // its values are empty in a graph that is only checked
    std::shared_ptr<IntegerConstant> integers{};  // in place of `constant`
    Storage storage{};                            // by default, floats of the network's dtype
    bool is_derived = false;  // it quantizes or dequantizes constants, and is yet to be folded

    bool is_constant() const { return constant || integers || is_derived; }

    // Element i of a constant of any type.
    float at(int64_t i) const {
        if (constant) return (*constant)[i];
        return static_cast<float>(load_integer(integers->data(), storage.dtype, i));
    }

    void free_constant() {
        constant.reset();
        integers.reset();
    }
};

// A convolution or a pooling: one of the library's problems. Its inputs are those of LayerInput.
struct Layer {
    enum class Form {
        kWindow,  // the tensors are the problem's own
        kLinear,  // a 1x1 convolution whose channels are the last axis
        kMean,    // an average over `axes`
    };

    Form form = Form::kWindow;
    ProblemDesc desc{};                  // without the sizes that the inputs give
    bool weights_in_out = false;         // kLinear: the weights are (in, out), not (out, in)
    Shape axes{};                        // kMean, in ascending order
    bool keep_dims = false;              // kMean
    float if_empty = 0;                  // kMean: the result, where there is nothing to average
    bool short_input = false;            // kWindow: x may be smaller than the window
    Shape result_axes{};                 // a transposition of the result, if one is fused
    std::shared_ptr<Weights> weights{};  // in place of a constant, once nothing more is folded in

    bool has_integer_weights() const { return is_int8(desc.operands[Role::kWeights].dtype); }

    // The result's axis that holds the channels.
    int64_t channel_axis(size_t rank) const {
        const int64_t axis = form == Form::kLinear ? static_cast<int64_t>(rank) - 1 : 1;
        return result_axes.empty() ? axis : inverse(result_axes)[axis];
    }
};

enum LayerInput : size_t {
    kLayerX,
    kLayerWeights,
    kLayerBias,
    kLayerAddend,
    kLayerScale,  // a node has the weights' scale for each channel, and a step the problem's
    kLayerInputZeroPoint,
    kLayerWeightsZeroPoint,
    kLayerInputCount,
    // A quantized step has these too.
    kLayerOutputScale = kLayerInputCount,
    kLayerOutputZeroPoint,
    kLayerAddendScale,
    kLayerAddendZeroPoint,
    kLayerOperandCount,
};

// As in ElementwiseProblem.
struct Elementwise {
    std::vector<ElementOp> ops;
};

// The inputs are x, scale, bias, mean and variance.
struct BatchNorm {
    float epsilon;
};

// The inputs are x, scale and bias.
struct LayerNorm {
    int64_t axis;
    float epsilon;
};

struct Concat {
    int64_t axis;
};

// One output of a split.
struct SplitPart {
    int64_t axis;
    int64_t index;
    int64_t count;
    Range range;    // where `total` is known
    int64_t total;  // the sum of the stated sizes; kUnknown for equal parts

    Range range_in(int64_t size) const;
};

struct SliceAxis {
    int64_t axis;
    int64_t start;
    int64_t end;
    int64_t step;

    // The first position, and the number of positions, on an axis of this size.
    std::pair<int64_t, int64_t> positions_in(int64_t size) const;
};

struct Slice {
    std::vector<SliceAxis> axes;
};

struct Pad {
    Shape pad;
    Shape pad_end;
    float value;
    Padding with = Padding::kZeros;  // which stands for `value`
};

struct Transpose {
    Shape axes;
};

// Any node that keeps the elements in row-major order.
struct Reshape {
    enum class Form { kShape, kFlatten, kSqueeze, kUnsqueeze };

    Form form;
    Shape values;  // the shape, or the axes in ascending order
};

struct Upsample {
    enum class Coordinates { kHalfPixel, kPytorchHalfPixel, kAlignCorners, kAsymmetric };

    std::array<float, 3> scale;  // zeros where output_size is given
    Sizes output_size;
    bool linear;
    Coordinates coordinates;
    Rounding rounding;

    // Spatial dimension i, for an input of this size.
    UpsampleAxis axis(size_t i, int64_t in) const;
};

// A quantize or dequantize node as it was written. A graph turns each into a Convert, a
// Reinterpret, arithmetic or a constant.
struct Rescale {
    enum Input : size_t { kX, kScale, kZeroPoint };

    bool quantizes;
    int64_t axis;  // of x, along which the scales vary if there are several
    DType dtype;   // of a quantized result, if it is stated
};

// The same numbers, as nearly as the output's storage holds them.
struct Convert {};

// The same codes, with the output's quantization.
struct Reinterpret {};

// From one 8-bit tensor to another. The inputs are x and a table, as for Function::kLookup.
struct Lookup {};

using Operation =
    std::variant<Layer, Elementwise, BatchNorm, LayerNorm, Concat, SplitPart, Slice, Pad, Transpose,
                 Reshape, Upsample, Rescale, Convert, Reinterpret, Lookup>;

struct Node {
    std::vector<std::string> names;  // its own, then those of the nodes fused into it
    const char* op;
    Operation operation;
    std::vector<ValueId> inputs;
    ValueId output = kAbsent;  // absent once the node is removed

    template <class Kind>
    Kind* as() {
        return std::get_if<Kind>(&operation);
    }

    template <class Kind>
    const Kind* as() const {
        return std::get_if<Kind>(&operation);
    }

    // For messages: node "stem" (conv).
    std::string label() const;
};

// An input or an output of the graph.
struct Port {
    ValueId value;
    DType dtype;
};

struct Network {
    std::vector<Value> values;
    std::vector<Node> nodes;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    DType dtype = DType::kF32;  // of the weights, and of the tensors between nodes
    bool unfused = false;
    std::shared_ptr<LayerPlans> layer_plans{};  // of a prepared network, whose copies share them

    ValueId add_value(Value value) {
        values.push_back(std::move(value));
        return static_cast<ValueId>(values.size() - 1);
    }

    ValueId add_constant(const Shape& shape, Constant constant) {
        return add_value({"", shape, std::make_shared<Constant>(std::move(constant))});
    }

    ValueId add_integers(const Shape& shape, IntegerConstant integers, DType type) {
        return add_value({.name = "",
                          .shape = shape,
                          .integers = std::make_shared<IntegerConstant>(std::move(integers)),
                          .storage = {type}});
    }

    const Shape& shape(ValueId value) const { return values[value].shape; }

    Storage storage(ValueId value) const {
        return values[value].storage.is_integer() ? values[value].storage : Storage{dtype};
    }
};

// Validates the JSON, and infers what shapes it can. Without `reads_data`, constants stay empty.
Network parse_network(std::string_view text, const ConstantLookup& constants, bool reads_data);

// The shape of a node's output. It fails if the known sizes of its inputs break a rule.
Shape infer_shape(const Network& network, const Node& node);

// The integer type of a node's output, or the default for floats. It fails if the types of its
// inputs break a rule. Zero points that are written as numbers become integers.
DType infer_dtype(Network& network, const Node& node);

// Whether the node only moves or picks its inputs' elements, and so can work on their codes.
bool keeps_elements(const Node& node);

}  // namespace convops::core
