// What storing a value in a type does to its estimate.
#pragma once

#include "core/base/dtype.hpp"
#include "core/verify/estimate.hpp"

namespace convops::graph {

// Of a float type, relative.
double roundoff_of(core::DType dtype);

// For a float type, the value stays the exact one and the error grows, since a fused step need not
// round at all. An integer or fp8 type gives the range of the codes that x could round to.
core::Estimate stored_as(const core::Estimate& x, core::DType dtype);

}  // namespace convops::graph
