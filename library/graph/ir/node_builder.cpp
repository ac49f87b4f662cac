#include "graph/ir/node_builder.hpp"

#include "graph/ops/shared.hpp"

namespace convops::graph {

ValueId NodeBuilder::add(OperationPtr operation, std::vector<ValueId> inputs) {
    const bool moves = operation->traits().moved_inputs > 0;
    const Storage storage = moves ? network_.values[inputs[0]].storage : Storage{};
    return add(std::move(operation), std::move(inputs), storage);
}

ValueId NodeBuilder::add(OperationPtr operation, std::vector<ValueId> inputs,
                         const Storage& storage) {
    Node part{node().names, node().op, std::move(operation), std::move(inputs)};
    part.output = network_.add_value({.shape = infer_shape(network_, part), .storage = storage});
    return nodes_.emplace_back(std::move(part)).output;
}

ValueId NodeBuilder::along(ValueId value, const Shape& axes, int64_t rank) {
    if (value == kAbsent) return kAbsent;
    Shape added;
    for (int64_t axis = axes[0]; axis < rank; ++axis) {
        if (std::ranges::count(axes, axis) == 0) added.push_back(axis - axes[0]);
    }
    return added.empty() ? value : add(unsqueeze_of(added), {value});
}

}  // namespace convops::graph
