// Batch norm with fixed statistics. It becomes a product and a sum, which a layer can fold.
#include "graph/ir/row_operation.hpp"
#include "graph/ops/channel_parameters.hpp"
#include "graph/ops/operators.hpp"

namespace convops::graph {
namespace {

class BatchNorm final : public CompositeOperation {
public:
    enum Input : size_t { kX, kScale, kBias, kMean, kVariance };

    explicit BatchNorm(float epsilon) : epsilon_(epsilon) {}

    Shape infer(const Inputs& inputs) const override {
        return infer_with_channel_parameters(inputs);
    }

    ValueId decompose(NodeBuilder& nodes) const override {
        Shape shape(nodes.rank() - 1, 1);
        shape[0] = nodes.shape(kMean)[0];
        Constant scale(shape[0]);
        Constant shift(shape[0]);
        for (int64_t c = 0; c < shape[0]; ++c) {
            const auto parameter = [&](Input input, double fallback) -> double {
                return nodes.has(input) ? nodes.value(input).at(c) : fallback;
            };
            const double deviation = std::sqrt(parameter(kVariance, 1) + epsilon_);
            scale[c] = static_cast<float>(parameter(kScale, 1) / deviation);
            shift[c] = static_cast<float>(parameter(kBias, 0) - parameter(kMean, 0) * scale[c]);
        }
        const ValueId scaled = nodes.add(map_of(Function::kMultiply),
                                         {nodes.input(), nodes.add_constant(shape, scale)});
        return nodes.add(map_of(Function::kAdd), {scaled, nodes.add_constant(shape, shift)});
    }

private:
    float epsilon_;
};

Results read_batch_norm(NodeReader& node) {
    for (size_t i = BatchNorm::kScale; i < node.count(); ++i) {
        if (node.has(i) && !node.value(i).is_constant()) {
            fail(Status::kUnsupported, "inputs[{}] must be a constant", i);
        }
    }
    return node.add(make<BatchNorm>(node.epsilon()));
}

}  // namespace

OpTable operators::batch_norm() {
    return {{.name = "batch_norm",
             .keys = {"epsilon"},
             .least_inputs = 5,
             .most_inputs = 5,
             .read = read_batch_norm,
             .optional_inputs = {BatchNorm::kScale, BatchNorm::kBias}}};
}

}  // namespace convops::graph
