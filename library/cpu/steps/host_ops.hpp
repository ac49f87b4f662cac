// The tile ops that need no vectors of their own.
#pragma once

#include <vector>

#include "cpu/kernels/steps/args.hpp"
#include "cpu/steps/tile_layout.hpp"

namespace convops::cpu {

// Between an operand of any type and strides, and floats with adjacent columns.
void load_tile(const TileOp& op, const Frame& frame);
void store_tile(const TileOp& op, const Frame& frame);

// Loads a scattered input, given the offset of each run of its columns.
void gather_tile(const TileOp& op, const Frame& frame);
std::vector<int64_t> gathered_offsets(const RowProblem& problem, const TileLayout& layout,
                                      int operand);

// As ReductionKernels::finish, but it also merges each group of columns into one value.
TileKernel finish_groups(Statistic statistic);

}  // namespace convops::cpu
