// The arguments of the kernel that raises values to a power, for Lp pooling.
#pragma once

#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

// What becomes of a target t, for the base b beside it and the exponent e.
enum class PowerForm {
    kPower,            // b^e
    kOfMagnitude,      // |b|^e
    kFactor,           // t * b^e
    kSignedFactor,     // t * sign(b) * |b|^e, where the sign of zero is 0
    kFactorUnlessZero  // t * b^e, or 0 where b is 0
};

struct PowerArgs {
    PowerForm form;
    double exponent;
    const void* bases;  // reals, which may be the targets
    void* targets;
    int64_t count;
};

}  // namespace convops::cpu
