#include "graph/verify/verification.hpp"

#include <fmt/ranges.h>

#include "core/problem/names.hpp"
#include "graph/verify/oracle.hpp"
#include "graph/verify/rounding.hpp"
#include "graph/verify/sampling.hpp"

namespace convops::graph {
namespace {

// An element says nothing if its allowance passes this share of its tensor's largest magnitude.
constexpr double kHidingShare = 0.1;
// A tensor is inconclusive if more than this share of its sample says nothing.
constexpr double kMostHiddenShare = 0.1;
// One function, written in two ways, cancels at different points. In roundoffs of that magnitude.
constexpr double kLeastRoundoffs = 32;

struct Sample {
    int64_t index;
    Estimate expected;
    double found;  // of its copies, the furthest from that

    double difference() const {
        if (found == expected.value || (std::isnan(found) && std::isnan(expected.value))) return 0;
        return std::fmin(std::abs(found - expected.value), INFINITY);
    }

    bool is_unknown() const { return !expected.is_conclusive(); }
    bool is_wrong() const { return difference() > expected.error; }
};

std::vector<Sample> take_samples(const RecordedTensor& tensor, Oracle& oracle) {
    const bool holds_codes = oracle.holds_codes();
    const DType dtype =
        holds_codes || is_float(tensor.view.dtype) ? tensor.view.dtype : DType::kF32;
    // A transform spreads a NaN or an infinity over a tile of results.
    const bool may_spread = !tensor.arithmetic.sums.direct && !oracle.reads_finite_values();
    std::vector<Sample> samples;
    Sampler sampler(tensor);
    while (const std::optional<int64_t> index = sampler.next(oracle.work())) {
        const std::optional<Held> held = tensor.at(*index, holds_codes);
        if (!held) continue;
        const Estimate expected = stored_as(oracle.at(*index), dtype);
        const Sample low{*index, expected, held->low};
        const Sample high{*index, expected, held->high};
        Sample& sample = samples.emplace_back(low.difference() > high.difference() ? low : high);
        if (may_spread && sample.is_wrong()) sample.expected = kInconclusive;
    }
    return samples;
}

double largest_magnitude(std::span<const Sample> samples, double zero) {
    double largest = 0;
    for (const auto& [index, expected, found] : samples) {
        if (!expected.is_conclusive() || !std::isfinite(expected.value)) continue;
        largest = std::max(largest, std::abs(expected.value - zero));
    }
    return largest;
}

void judge(const RecordedTensor& tensor, Oracle& oracle, TensorVerdict& verdict) {
    std::vector<Sample> samples = take_samples(tensor, oracle);
    const double zero = oracle.holds_codes() ? tensor.view.quantization.zero_point : 0;
    const double size = largest_magnitude(samples, zero);
    const auto share = [&](double amount) { return size > 0 ? amount / size : amount; };

    int64_t finite = 0;
    int64_t hidden = 0;
    for (Sample& sample : samples) {
        double& allowed = sample.expected.error;
        if (allowed > 0 && !oracle.holds_codes()) allowed += kLeastRoundoffs * kRoundoff * size;
        if (!std::isfinite(sample.expected.value)) continue;
        ++finite;
        if (allowed > kHidingShare * size) {
            ++hidden;
            continue;
        }
        verdict.difference = std::max(verdict.difference, share(sample.difference()));
        verdict.allowed = std::max(verdict.allowed, share(allowed));
    }

    const int64_t wrong = std::ranges::count_if(samples, &Sample::is_wrong);
    const RecordedTensor* incomplete = oracle.incomplete_source();
    if (wrong > 0) {
        const Sample& worst = *std::ranges::max_element(samples, {}, [](const Sample& sample) {
            return sample.is_wrong() ? sample.difference() : 0;
        });
        verdict.outcome = TensorVerdict::Outcome::kWrong;
        verdict.difference = share(worst.difference());
        verdict.allowed = share(worst.expected.error);
        verdict.detail = fmt::format(
            "at ({}) it is {:.9g}, but should be {:.9g} within {:.3g}; {} of {} elements judged "
            "are wrong",
            fmt::join(position_of(worst.index, tensor.view.dims), ", "), worst.found,
            worst.expected.value, worst.expected.error, wrong, samples.size());
    } else if (incomplete && std::ranges::any_of(samples, &Sample::is_unknown)) {
        verdict.outcome = TensorVerdict::Outcome::kWrong;
        verdict.detail = fmt::format(R"(it needs rows of "{}" that no band computes)",
                                     excerpt(incomplete->name));
    } else if (finite == 0 && !samples.empty()) {
        verdict.outcome = TensorVerdict::Outcome::kInconclusive;
        verdict.detail = "every element judged is NaN or infinite";
    } else if (static_cast<double>(hidden) > kMostHiddenShare * static_cast<double>(finite)) {
        verdict.outcome = TensorVerdict::Outcome::kInconclusive;
        verdict.detail = fmt::format(
            "{} hides {} of {} elements judged",
            oracle.reads_finite_values() ? "rounding" : "a NaN or an infinity that it reads",
            hidden, samples.size());
    }
}

}  // namespace

void verify_graph(const Context& context, const Network& prepared, Network written,
                  const GraphOptions& options,
                  const std::function<void(const TensorVerdict&)>& report) {
    const Recording recording(context, prepared, options);
    Oracle oracle(std::move(written), prepared.dtype, recording);
    for (const RecordedTensor& tensor :
         recording.tensors().subspan(recording.ports().input_count())) {
        oracle.focus_on(tensor);
        TensorVerdict verdict{tensor.name, oracle.node_names()};
        judge(tensor, oracle, verdict);
        if (verdict.outcome != TensorVerdict::Outcome::kWrong &&
            recording.is_unstable(tensor.name)) {
            verdict.outcome = TensorVerdict::Outcome::kWrong;
            verdict.detail = "its bits change when the plan uses no memory twice";
        }
        report(verdict);
    }
}

}  // namespace convops::graph
