// Estimates for the layers whose positions come from data: offsets, or indices.
#pragma once

#include "core/problem/problem.hpp"
#include "core/verify/step_reference.hpp"
#include "graph/ir/layer.hpp"

namespace convops::graph {

constexpr int operand_of(LayerInput input) { return 1 + static_cast<int>(input); }

// The terms of one element of a deformable convolution: a sample, and the offset of its weight.
void for_each_deformed_sample(const Problem& problem, const Coord& at, const LoadElement& load,
                              const std::function<void(Estimate, int64_t)>& visit);

// It is inconclusive where rounding may decide the winner.
Estimate index_of_maximum(const Problem& problem, const Coord& at, const LoadElement& load);

Estimate unpooled_element(const Problem& problem, const Coord& at, const LoadElement& load);

}  // namespace convops::graph
