// The programs that need no floats in scratch: tables, plain copies, and the 8-bit sums and
// products of residual and squeeze-and-excite blocks. Each is one op on the operands as they are.
#pragma once

#include "cpu/steps/tile_program.hpp"

namespace convops::cpu {

// For a copy between integers of one kind, the same problem with operands whose values floats hold
// exactly. Else the problem itself.
RowProblem with_exact_copy(RowProblem problem);

// The op still lacks its places' strides. Empty unless the program is one of those, and the
// operands' innermost elements are adjacent.
std::optional<TileOp> as_op_on_codes(const RowProblem& problem, const Isa& isa);

// The table is operand 2.
TileOp lookup_op(const RowProblem& problem, const TileLayout& layout, const Isa& isa);

}  // namespace convops::cpu
