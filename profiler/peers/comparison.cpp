#include "peers/comparison.hpp"

#include <fmt/format.h>

#include "timing/values.hpp"

namespace profiler {
namespace {

// Loose on purpose: it catches a wrong kernel, or a peer that was set up for another problem.
// `verify` is the tight check.
double allowed_difference(const LayerCase& layer, const Peer& peer) {
    if (layer.dtype() != CONVOPS_F32) return 3e-2;
    const bool rounds_operands =
        peer.may_use_tf32 || (layer.options.math & CONVOPS_MATH_FIXED16) != 0;
    return rounds_operands ? 1e-2 : 1e-3;
}

// How the instance departs from the float64 reference, on the library's own data. Empty if it
// does not.
std::string fault_of(const convops::Context& context, const LayerCase& layer,
                     const convops::Plan& plan) {
    convops_plan_options options = layer.options;
    options.instance = plan.info().instance;
    auto verification = convops::make<convops_tune_options>();
    verification.verify_only = 1;
    try {
        const convops::Ranking ranking(context, layer.problem, options, verification);
        return "";
    } catch (const convops::Error& error) {
        if (error.status() != CONVOPS_WRONG_RESULT) throw;
        return error.what();
    }
}

// The float64 reference takes no caller's data. The generic instance, a direct sum that is first
// checked against it, stands in for it on the workload's.
Disagreement find_who_is_wrong(const LayerCase& layer, const Workload& workload, const Peer& peer,
                               const PeerKernel& kernel) {
    const convops::Context& context = workload.context();
    convops_plan_options options = layer.options;
    options.instance = "generic";
    options.packed_weights = 0;
    const convops::Plan reference(context, layer.problem, options);
    for (const convops::Plan& plan : {workload.plan(), reference}) {
        const std::string fault = fault_of(context, layer, plan);
        if (!fault.empty()) return {false, "libconvops is wrong: " + fault};
    }

    workload.run(nullptr, 0);
    const std::vector<float> ours = workload.result_sample();
    workload.run_instead(reference);
    const double our_error = relative_difference(workload.result_sample(), ours);
    const double their_error = kernel.difference();
    const bool is_ours_wrong = our_error > allowed_difference(layer, peer);
    const bool is_theirs_wrong = their_error > allowed_difference(layer, peer);
    std::string verdict = is_ours_wrong ? "both are wrong" : "each is near the reference";
    if (is_ours_wrong != is_theirs_wrong) {
        verdict = (is_ours_wrong ? "libconvops" : peer.name) + " is wrong";
    }
    return {
        is_theirs_wrong && !is_ours_wrong,
        fmt::format("{}: {} is {:.2g} from the reference, and {} is {:.2g}", verdict,
                    workload.plan().info().instance, our_error, kernel.description, their_error)};
}

}  // namespace

std::optional<Disagreement> compare_outputs(const LayerCase& layer, const Workload& workload,
                                            const Peer& peer, const PeerKernel& kernel) {
    workload.run(nullptr, 0);
    const double difference = kernel.difference();
    if (difference <= allowed_difference(layer, peer)) return std::nullopt;
    Disagreement found = find_who_is_wrong(layer, workload, peer, kernel);
    found.explanation = fmt::format("the outputs differ by {:.2g} of their size; {}", difference,
                                    found.explanation);
    return found;
}

}  // namespace profiler
