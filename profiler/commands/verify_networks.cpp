// The verify command on graph files. The oracle is the same nodes run one at a time, unfused, in
// strict f32 and with the cost model's instances.
#include <fmt/format.h>

#include <cmath>

#include "commands/commands.hpp"
#include "output/progress.hpp"
#include "output/row_printer.hpp"
#include "problems/network_case.hpp"
#include "timing/network_workload.hpp"
#include "timing/values.hpp"

namespace profiler {
namespace {

// How far rounding to 16 bits moves an output depends on the network. So it is measured, on the
// unfused nodes in that dtype, and the fused ones may be this many times as far. In a quantized
// network the slightest change moves some codes, and they move others, so f16 measures that too.
constexpr double kRoundingFactor = 3;
constexpr double kMostAllowed = 0.5;  // of an output's largest magnitude

// Of an output's largest magnitude. The errors of many layers add up, so this is for finding a
// wrong fusion or kernel, and is no bound on accuracy.
double least_allowed_difference(const NetworkCase& network) {
    if (network.dtype != "f32" || (network.options.math & CONVOPS_MATH_TF32) != 0) return 1e-2;
    return network.options.math == CONVOPS_MATH_STRICT ? 1e-4 : 1e-3;
}

struct NetworkResult {
    convops_graph_plan_info info;
    std::vector<std::string> names;  // of the outputs
    std::vector<std::vector<float>> outputs;
};

NetworkResult run_once(const convops::Context& context, const NetworkCase& network, bool unfused) {
    const convops::GraphPlan plan = network.plan(context, network.load(unfused));
    const NetworkWorkload workload(context, plan);
    workload.run();
    NetworkResult result{plan.info(), {}, {}};
    for (int64_t i = 0; i < result.info.output_count; ++i) {
        result.names.push_back(excerpt(plan.tensor(result.info.input_count + i).name));
        result.outputs.push_back(workload.values(result.info.input_count + i));
    }
    return result;
}

NetworkResult run_unfused(const convops::Context& context, NetworkCase network,
                          const std::string& dtype) {
    network.dtype = dtype;
    network.options.math = CONVOPS_MATH_STRICT;
    return run_once(open_without_db(context), network, true);
}

// The row has the figures of the output that comes nearest to its limit, or goes furthest past it.
Json verify_network(const convops::Context& context, const NetworkCase& network) {
    const NetworkResult found = run_once(context, network, false);
    const NetworkResult expected = run_unfused(context, network, "f32");
    const std::string coarse = network.quantizes && network.dtype == "f32" ? "f16" : network.dtype;
    const NetworkResult rounded =
        coarse == "f32" ? expected : run_unfused(context, network, coarse);

    Json row = network.heading(found.info.input_count);
    row.update({{"ok", true},
                {"steps", found.info.step_count},
                {"unfused_steps", expected.info.step_count}});
    double worst = -1;
    for (size_t i = 0; i < expected.outputs.size(); ++i) {
        const std::vector<float>& values = expected.outputs[i];
        const auto difference_of = [&](const NetworkResult& result) {
            return relative_difference(values, result.outputs[i],
                                       std::numeric_limits<float>::min());
        };
        if (!values.empty() && std::ranges::all_of(values, [](float v) { return std::isnan(v); })) {
            warn(fmt::format("{}: on random inputs, all of {} is NaN", network.name,
                             found.names[i]));
        }
        const double difference = difference_of(found);
        // An output that rounding ruins, as by an overflow, excuses nothing.
        const double allowed = std::clamp(kRoundingFactor * difference_of(rounded),
                                          least_allowed_difference(network), kMostAllowed);
        if (difference / allowed <= worst) continue;
        worst = difference / allowed;
        row.update({{"difference", difference}, {"allowed", allowed}});
        if (worst > 1) {
            row.update({{"ok", false}, {"error", "the output " + found.names[i] + " differs"}});
        }
    }
    return row;
}

}  // namespace

ExitStatus verify_networks(const Settings& settings) {
    const convops::Context context = settings.open_context();
    const std::vector<NetworkCase> networks = load_networks(settings, context);
    catch_interrupts();
    RowPrinter printer(settings.format, {{"name", "name"},
                                         {"shape", "inputs"},
                                         {"steps", "steps", "{:.0f}"},
                                         {"unfused_steps", "unfused", "{:.0f}"},
                                         {"difference", "difference", "{:.1e}"},
                                         {"allowed", "allowed", "{:.1e}"},
                                         {"error", "error"}});
    printer.preface("Verifying on " + settings.describe(context));
    bool all_agree = true;
    for (const NetworkCase& network : networks) {
        if (interrupted()) break;
        const Json row = verify_network(context, network);
        all_agree &= row["ok"] == true;
        printer.add(row);
    }
    const bool all_well = all_agree && !interrupted() && !networks.empty();
    printer.finish(all_well ? "Every network agrees with its nodes run one at a time" : "");
    if (interrupted()) return ExitStatus::kInterrupted;
    return all_agree ? ExitStatus::kOk : ExitStatus::kFailed;
}

}  // namespace profiler
