#include "graph/verify/rounding.hpp"

#include <algorithm>

namespace convops::graph {

using namespace core;

namespace {

struct FloatLimits {
    double roundoff;
    double least_error;  // of a subnormal result
    double largest;
};

FloatLimits limits_of(DType dtype) {
    if (dtype == DType::kF16) return {0x1p-11, 0x1p-25, 65504};
    if (dtype == DType::kBF16) return {0x1p-8, kLeastNormalF32, 0x1.fep127};
    return {kRoundoff, kLeastSubnormalF32, kGreatestF32};
}

bool is_representable(double value, DType dtype) {
    if (dtype == DType::kF16) return apply(Function::kRoundToF16, value) == value;
    if (dtype == DType::kBF16) return apply(Function::kRoundToBf16, value) == value;
    return static_cast<float>(value) == value;
}

Estimate stored_as_integer(const Estimate& x, DType dtype) {
    if (std::isnan(x.value)) return kInconclusive;  // its code is unspecified
    const bool is_wide = dtype == DType::kS32;
    return between_rounded_ends(x, [&](double value) {
        return std::clamp<double>(std::rint(value), is_wide ? INT32_MIN : lowest_code(dtype),
                                  is_wide ? INT32_MAX : highest_code(dtype));
    });
}

Estimate stored_as_fp8(const Estimate& x, DType dtype) {
    return between_rounded_ends(x, [&](double value) -> double {
        const auto single = static_cast<float>(value);
        return dtype == DType::kF8E4M3 ? to_float(from_float<F8E4M3>(single))
                                       : to_float(from_float<F8E5M2>(single));
    });
}

}  // namespace

double roundoff_of(DType dtype) { return limits_of(dtype).roundoff; }

Estimate stored_as(const Estimate& x, DType dtype) {
    if (!x.is_conclusive() || dtype == DType::kI64 || dtype == DType::kF64) return x;
    if (is_fp8(dtype)) return stored_as_fp8(x, dtype);
    if (!is_float(dtype)) return stored_as_integer(x, dtype);
    if (!std::isfinite(x.value)) return x;
    const auto [roundoff, least_error, largest] = limits_of(dtype);
    const double size = std::abs(x.value) + x.error;
    if (size > largest) return kInconclusive;
    if (x.error == 0 && is_representable(x.value, dtype)) return x;
    return {x.value, x.error + std::max(roundoff * size, least_error)};
}

}  // namespace convops::graph
