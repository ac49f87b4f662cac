#include "core/verify/reference_check.hpp"

#include <fmt/ranges.h>

#include "core/verify/operator_references.hpp"

namespace convops::core {
namespace {

constexpr double kMinSamples = 64;
constexpr double kPointOverhead = 200;  // setting a point up, in multiply-adds

std::vector<Coord> choose_points(const Tensor& tensor, double cost_each, double budget) {
    const auto limit =
        static_cast<int64_t>(std::max(budget / (cost_each + kPointOverhead), kMinSamples));
    std::vector<Coord> points;
    if (tensor.size() <= limit) {
        for (int64_t i = 0; i < tensor.size(); ++i) points.push_back(tensor.coord(i));
        return points;
    }
    points = {tensor.coord(0), tensor.coord(tensor.size() - 1)};
    for (int64_t i = 2; i < limit; ++i) {
        Coord& at = points.emplace_back();
        for (int d = 0; d < 5; ++d) at[d] = sample_position(tensor.dims[d], mix_bits(5 * i + d));
    }
    return points;
}

double rounded(double value, DType dtype) {
    union {
        double f64;
        float f32;
        Half f16;
        BFloat16 bf16;
        F8E4M3 e4m3;
        F8E5M2 e5m2;
    } element{};
    store_element(&element, dtype, 0, value);
    return load_element<double>(&element, dtype, 0);
}

// Rounding is monotonic, so a sum within tolerance that is rounded once lies between these ends.
bool agrees(double got, double expected, double tolerance, DType dtype) {
    if (std::isnan(expected)) return std::isnan(got);
    if (!std::isfinite(expected) || !std::isfinite(tolerance)) {
        return got == rounded(expected, dtype);
    }
    return got >= rounded(expected - tolerance, dtype) &&
           got <= rounded(expected + tolerance, dtype);
}

// Of the reference for one element, in multiply-adds.
double cost_of_result(const Problem& problem) {
    constexpr double kSampleCost = 20;
    constexpr double kPowerCost = 50;
    const auto taps = static_cast<double>(problem.taps());
    const auto searched = problem.writes_x() ? static_cast<double>(problem.y.plane_size()) : 0;
    const double terms =
        problem.work() / std::max(static_cast<double>(problem.result().size()), 1.0);
    if (problem.is_deformable()) return kSampleCost * (terms + searched * taps);
    if (problem.is_lp_pool()) return kPowerCost * terms * (problem.writes_x() ? taps : 1);
    return problem.is_max_unpool() ? searched : terms;
}

bool is_smooth(Activation activation) { return activation >= Activation::kLeakyRelu; }

}  // namespace

int64_t sample_position(int64_t size, uint64_t bits) {
    const auto any = static_cast<int64_t>(bits >> 8) % size;
    const auto side = static_cast<int64_t>(bits >> 4 & 1);
    switch (bits % 8) {
        case 0:
            return std::min(side, size - 1);
        case 1:
            return std::max<int64_t>(size - 1 - side, 0);
        case 2:
            return std::max<int64_t>(any / 16 * 16 - side, 0);
        default:
            return any;
    }
}

ReferenceCheck::ReferenceCheck(const Problem& problem, const Buffers& host, Fill fill,
                               double budget)
    : problem_(problem),
      fill_(fill),
      unit_roundoff_(problem.dtype() == DType::kF64 ? 0x1p-53 : 0x1p-24) {
    const Tensor& result = problem.result();
    const std::vector<Coord> points = choose_points(result, cost_of_result(problem), budget);
    const auto count = static_cast<double>(points.size());
    for (const Coord& at : points) {
        const ReferenceValue expected = reference_result(problem, host, at);
        results_.push_back({at, expected});
        if (std::isfinite(expected.magnitude)) mean_magnitude_ += expected.magnitude / count;
        if (std::isfinite(expected.norms)) mean_norms_ += expected.norms / count;
    }
    const auto add_other = [&](const char* name, SlotIndex slot, int64_t terms, auto reference) {
        const Tensor& tensor = problem.*kSlots[slot].tensor;
        if (!tensor.present() || !kSlots[slot].is_written(problem)) return;
        others_.push_back({name, slot, {}});
        for (const Coord& at : choose_points(tensor, static_cast<double>(terms), budget)) {
            others_.back().points.push_back({at, reference(problem, host, at)});
        }
    };
    const Tensor& summed = problem.bias_sums_x ? problem.x : problem.y;
    add_other("the bias gradient", kSlotBias, summed.dims[0] * summed.plane_size(),
              reference_bias_gradient);
    constexpr int64_t kCornersCost = 16;
    const int64_t sample_terms =
        kCornersCost * problem.x.channels() * problem.y_channels_per_group();
    add_other("the offsets' gradient", kSlotGradOffsets, sample_terms, reference_offset_gradient);
    add_other("the mask's gradient", kSlotGradMask, sample_terms, reference_mask_gradient);
}

double ReferenceCheck::sum_error(const ReferenceValue& expected, const Accuracy& accuracy) const {
    // Sums that are not direct share their rounding errors with their neighbours.
    const double magnitude = std::max(expected.magnitude, accuracy.direct ? 0 : mean_magnitude_);
    const double norms = std::max(expected.norms, accuracy.direct ? 0 : mean_norms_);
    const double operand_error = accuracy.norm_factor == 0 ? 0 : accuracy.norm_factor * norms;
    return unit_roundoff_ * (accuracy.error_factor * magnitude + operand_error);
}

double ReferenceCheck::tolerance(const ReferenceValue& expected, const Accuracy& accuracy) const {
    const EpilogueF64& epilogue = problem_.epilogue;
    if (problem_.kind == Kind::kMaxPoolFwd && !problem_.has_epilogue()) return 0;
    if (problem_.is_max_unpool() && !problem_.has_epilogue()) return 0;
    if (problem_.is_quantized() && epilogue.activation <= Activation::kLeakyRelu) return 0;
    const bool whole_numbers =
        (fill_ == Fill::kIntegers || fill_ == Fill::kOnes) &&
        (problem_.is_conv() || problem_.is_max_pool()) && !problem_.scale.present() &&
        epilogue.alpha == std::floor(epilogue.alpha) && epilogue.beta == std::floor(epilogue.beta);
    const bool exact =
        problem_.is_quantized() || (whole_numbers && accuracy.is_exact_on_small_integers() &&
                                    expected.magnitude < 1 / unit_roundoff_);
    const double error = exact ? 0 : sum_error(expected, accuracy);
    if (!is_smooth(epilogue.activation)) return error;

    // Hardswish, the steepest of the fixed functions, has slope 1.5. Its evaluation adds a few
    // roundings of the argument or, where the function takes a difference from one, of one.
    const double steepness = std::max(1.5, std::abs(epilogue.slope));
    using enum Activation;
    const Activation activation = epilogue.activation;
    double scale = expected.magnitude;
    if (activation == kSigmoid || activation == kTanh || activation == kHardsigmoid) scale = 1;
    if (activation == kElu) scale = std::max(scale, 1.0);
    return steepness * (error + 8 * unit_roundoff_ * scale);
}

Fault ReferenceCheck::compare_integer(const Buffers& host, const Point& point,
                                      double allowed) const {
    const Tensor& result = problem_.result();
    const int32_t got = load_integer(host.result(problem_), result.dtype, result.offset(point.at));
    const auto stored = [&](double value) {
        return is_int8(result.dtype) ? reference_code(problem_, host, value) : value;
    };
    const double below = stored(point.expected.value - allowed);
    const double above = stored(point.expected.value + allowed);
    if (got >= std::min(below, above) && got <= std::max(below, above)) return std::nullopt;
    return fmt::format("the result at ({}) is {}, but should be {}", fmt::join(point.at, ", "), got,
                       stored(point.expected.value));
}

Fault ReferenceCheck::compare(const Buffers& host, const Accuracy& accuracy) const {
    const auto judge_point = [&](const char* what, const Tensor& tensor, const void* data,
                                 const Point& point) -> Fault {
        double allowed = tolerance(point.expected, accuracy);
        if (!is_float(tensor.dtype)) return compare_integer(host, point, allowed);
        const auto got = load_element<double>(data, tensor.dtype, tensor.offset(point.at));
        double expected = point.expected.value;
        if (problem_.output_scale.present()) {  // which is one more rounding
            const double scale = *static_cast<const float*>(host.output_scale);
            expected *= scale;
            allowed = allowed * std::abs(scale) + unit_roundoff_ * std::abs(expected);
        }
        if (agrees(got, expected, allowed, tensor.dtype)) return std::nullopt;
        const bool has_no_scale = accuracy.norm_factor > 0 && std::isinf(point.expected.norms);
        if (has_no_scale && std::isnan(got)) return std::nullopt;
        return fmt::format("{} at ({}) is {}, but should be {} within {:.3g}", what,
                           fmt::join(point.at, ", "), got, expected, allowed);
    };
    for (const Point& point : results_) {
        if (Fault fault =
                judge_point("the result", problem_.result(), host.result(problem_), point)) {
            return fault;
        }
        if (problem_.kind != Kind::kMaxPoolFwd || !problem_.indices.present()) continue;
        const int64_t index =
            static_cast<int64_t*>(host.indices)[problem_.indices.offset(point.at)];
        if (index != point.expected.index) {
            return fmt::format("the index at ({}) is {}, but should be {}",
                               fmt::join(point.at, ", "), index, point.expected.index);
        }
    }
    for (const OtherResult& other : others_) {
        const Slot& slot = kSlots[other.slot];
        for (const Point& point : other.points) {
            if (Fault fault =
                    judge_point(other.name, problem_.*slot.tensor, host.*slot.buffer, point)) {
                return fault;
            }
        }
    }
    return std::nullopt;
}

}  // namespace convops::core
