// Makes instances of the int8 families and the micro-kernels of an instruction set.
#pragma once

#include "core/catalog/catalog.hpp"
#include "cpu/kernels/args/int8.hpp"

namespace convops::cpu {

void add_int8_instances(Catalog& catalog, const Int8Kernels& kernels);

}  // namespace convops::cpu

// Declares what the int8 source that is built for an instruction set defines.
#define CONVOPS_DECLARE_INT8(NAME)         \
    namespace convops::cpu::NAME {         \
    extern const Int8Kernels kInt8Kernels; \
    }
