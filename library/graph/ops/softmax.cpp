// Softmax, and its logarithm. The row's maximum is taken off first, so that no power overflows.
#include "graph/ir/row_operation.hpp"
#include "graph/ops/operators.hpp"

namespace convops::graph {
namespace {

class Softmax final : public RowOperation {
public:
    Softmax(int64_t axis, bool is_logarithm)
        : RowOperation({.axes = {axis}, .kernel_name = "softmax"}), is_logarithm_(is_logarithm) {}

    Register write(ProgramBuilder& p, Registers inputs) const override {
        const Register shifted = p.subtract(inputs[0], p.reduce(Reduction::kMax, inputs[0]));
        const Register power = p.map(Function::kExp, shifted);
        const Register sum = p.reduce(Reduction::kSum, power);
        if (is_logarithm_) return p.subtract(shifted, p.map(Function::kLog, sum));
        return p.multiply(power, p.divide(p.constant(1), sum));
    }

private:
    bool is_logarithm_;
};

Results read_softmax(NodeReader& node) {
    return node.add(make<Softmax>(node.axis(-1), node.op() == "log_softmax"));
}

}  // namespace

OpTable operators::softmax() {
    return {
        {"softmax", {"axis"}, 1, 1, read_softmax},
        {"log_softmax", {"axis"}, 1, 1, read_softmax},
    };
}

}  // namespace convops::graph
