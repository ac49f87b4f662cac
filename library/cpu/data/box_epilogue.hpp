// The epilogue as a pass of its own, for sums that no kernel has finished.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/view.hpp"

namespace convops::cpu {

// What an epilogue reads. A view with no data is left out.
struct EpilogueOperands {
    View scale;
    View bias;
    View addend;
    View slopes;
    float addend_scale = 1;
    float output_scale = 1;
};

// The epilogue, in place on `box` of sums, which are reals.
void apply_epilogue(const Isa& isa, const EpilogueF64& epilogue, const View& sums,
                    const EpilogueOperands& operands, const Box& box);

}  // namespace convops::cpu
