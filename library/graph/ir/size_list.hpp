// Sizes in a node's keys, which may be worked out from the shapes of its inputs.
#pragma once

#include "graph/ir/operation.hpp"

namespace convops::graph {

struct SizeExpression {
    enum class Kind { kNumber, kSizeOf, kAdd, kSubtract, kMultiply, kDivide };

    Kind kind = Kind::kNumber;
    int64_t number = 0;  // or the axis of kSizeOf
    size_t input = 0;    // of kSizeOf
    std::vector<SizeExpression> terms{};

    // Empty if it depends on a size that is unknown.
    std::optional<int64_t> evaluate(const Inputs& inputs) const;
};

using SizeList = std::vector<SizeExpression>;

// Where `unknown` stands for each that is.
Shape evaluate(const SizeList& sizes, const Inputs& inputs, int64_t unknown);
bool is_known(const SizeList& sizes, const Inputs& inputs);

}  // namespace convops::graph
