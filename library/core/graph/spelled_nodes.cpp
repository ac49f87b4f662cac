// The nodes that stand for several others.
#include "core/base/json.hpp"
#include "core/graph/operations.hpp"
#include "core/problem/shape.hpp"

namespace convops::core {
namespace {

Json& add_part(std::vector<Json>& parts, const char* op, const Json& output) {
    Json& added = parts.emplace_back();
    added["op"] = op;
    added["outputs"].push_back(output);
    return added;
}

}  // namespace

// The past joined to x, a convolution with no padding, and a slice that is the next run's past.
std::vector<Json> spell_causal_conv(const Fields& fields, const Node& node, const Network& network,
                                    const std::string& joined) {
    enum Input : size_t { kX, kWeights, kBias, kPast };
    constexpr int64_t kTime = 2;  // the axis
    const Shape& x = network.shape(node.inputs[kX]);
    const Shape& weights = network.shape(node.inputs[kWeights]);
    require(x.size() == 3, "x (of rank {}) must have a batch, channels and a length", x.size());
    require(weights.size() == 3 && weights[kTime] > 0,
            "the weights ({}) must have rank 3, and a known length", to_string(weights));
    const int64_t dilation = std::max<int64_t>(fields.positive_sizes("dilation", 1)[0], 1);
    const int64_t carried = checked_product(weights[kTime] - 1, dilation, "the dilated kernel");
    const bool has_past = node.inputs[kPast] != kAbsent;
    if (has_past) {
        const Shape& past = network.shape(node.inputs[kPast]);
        require(past.size() == 3 && (past[kTime] == carried || past[kTime] == kUnknown),
                "the past ({}) must have rank 3 and a length of {}", to_string(past), carried);
    }

    const Json& inputs = fields.demand("inputs");
    const Json& outputs = fields.demand("outputs");
    std::vector<Json> nodes;
    Json& join = add_part(nodes, has_past ? "concat" : "pad", joined);
    if (has_past) {
        join["inputs"].push_back(inputs[kPast]);
        join["axis"] = kTime;
    } else {
        join["pad"] = Shape{0, 0, carried};
        join["pad_end"] = Shape{0, 0, 0};
    }
    join["inputs"].push_back(inputs[kX]);

    Json& conv = add_part(nodes, "conv", outputs[0]);
    conv["short_input"] = true;  // a run may have no samples
    conv["inputs"].push_back(joined);
    conv["inputs"].push_back(inputs[kWeights]);
    if (node.inputs[kBias] != kAbsent) conv["inputs"].push_back(inputs[kBias]);
    for (const char* key : {"groups", "dilation", "activation"}) {
        if (const Json* value = fields.find(key)) conv[key] = *value;
    }
    if (outputs.size() == 1) return nodes;

    Json& present = add_part(nodes, "slice", outputs[1]);
    present["inputs"].push_back(joined);
    present["axes"] = Shape{kTime};
    present["starts"] = Shape{-carried};
    present["ends"] = Shape{carried == 0 ? 0 : kMaxElements};
    return nodes;
}

// Slopes along an axis get a unit size for each later axis, and then broadcast.
std::vector<Json> spell_prelu(const Fields& fields, const Node& node, const Network& network,
                              const std::string& aligned) {
    if (!fields.find("axis")) return {};
    const int64_t rank = std::ssize(network.shape(node.inputs[0]));
    const Shape& slopes = network.shape(node.inputs[1]);
    require(slopes.size() <= 1, "with an axis, the slopes ({}) must be a list", to_string(slopes));
    Shape shape(rank - read_axis({fields, node.op, rank, 0, 1}, 1), 1);
    shape[0] = -1;
    std::vector<Json> nodes;
    Json& reshape = add_part(nodes, "reshape", aligned);
    reshape["inputs"].push_back(fields.demand("inputs")[1]);
    reshape["shape"] = shape;
    Json& prelu = add_part(nodes, "prelu", fields.demand("outputs")[0]);
    prelu["inputs"].push_back(fields.demand("inputs")[0]);
    prelu["inputs"].push_back(aligned);
    return nodes;
}

}  // namespace convops::core
