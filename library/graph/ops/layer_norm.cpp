// Layer norm, and RMS norm, which leaves the mean in.
#include "graph/ir/row_operation.hpp"
#include "graph/ops/operators.hpp"

namespace convops::graph {
namespace {

class LayerNorm final : public RowOperation {
public:
    enum Input : size_t { kX, kScale, kBias };

    LayerNorm(const Shape& axes, bool centres, float epsilon)
        : RowOperation({.axes = axes, .kernel_name = centres ? "layer_norm" : "rms_norm"}),
          centres_(centres),
          epsilon_(epsilon) {}

    Shape domain(const Inputs& inputs) const override {
        Shape shape = inputs.shape(kX);
        for (const size_t i : {kScale, kBias}) {
            if (!inputs.has(i)) continue;
            const Shape& sizes = inputs.shape(i);
            for (const int64_t axis : rows().axes) {
                const int64_t size = sizes.rbegin()[std::ssize(shape) - 1 - axis];
                require(agree(size, shape[axis]), "inputs[{}] has {} values for axis {}, not {}", i,
                        size, axis, shape[axis]);
                shape[axis] = std::max(shape[axis], size);
            }
        }
        return shape;
    }

    Register write(ProgramBuilder& p, Registers inputs) const override {
        Register y = inputs[kX];
        if (centres_) y = p.subtract(y, p.reduce(Reduction::kMean, y));
        const Register mean_square = p.reduce(Reduction::kMean, p.multiply(y, y));
        y = p.multiply(y, p.inverse_root(mean_square, epsilon_));
        if (inputs[kScale] != kNoRegister) y = p.multiply(y, inputs[kScale]);
        return inputs[kBias] == kNoRegister ? y : p.add(y, inputs[kBias]);
    }

    // What follows is most often a linear layer on the same axis.
    Shape order(const InputViews& inputs) const override {
        const Shape of_x = inputs.view(kX).order();
        return rows().axes.size() == 1 ? with_innermost(of_x, rows().axes[0]) : of_x;
    }

private:
    bool centres_;
    float epsilon_;
};

Results read_layer_norm(NodeReader& node) {
    const bool has_list = node.fields.find("axes") != nullptr;
    require(!has_list || !node.fields.find("axis"), "axis and axes must not both be given");
    const Shape axes = has_list ? node.sorted_axes() : Shape{node.axis(-1)};
    require(!axes.empty(), "axes must name at least one axis");

    std::vector<ValueId> inputs = {node.input()};
    for (const size_t i : {LayerNorm::kScale, LayerNorm::kBias}) {
        const Shape wanted = permuted(node.shape(), axes);
        if (node.has(i) && !std::ranges::equal(node.shape(i), wanted, agree)) {
            fail(Status::kInvalid, "the shape of inputs[{}] ({}) must be {}", i,
                 to_string(node.shape(i)), to_string(wanted));
        }
        inputs.push_back(node.along(node.input(i), axes, node.rank()));
    }
    return node.add(make<LayerNorm>(axes, node.op() == "layer_norm", node.epsilon()), inputs);
}

}  // namespace

OpTable operators::layer_norm() {
    return {
        {"layer_norm", {"axis", "axes", "epsilon"}, 1, 3, read_layer_norm},
        {"rms_norm", {"axis", "axes", "epsilon"}, 1, 2, read_layer_norm},
    };
}

}  // namespace convops::graph
