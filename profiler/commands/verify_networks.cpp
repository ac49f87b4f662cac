// The verify command on graph files. The oracle is the same nodes run one at a time, unfused, in
// strict math and the file's own dtype, with the cost model's instances.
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

// Of the largest magnitude of an output. The errors of many layers add up, so this is for finding a
// wrong fusion or kernel, and not a bound on accuracy.
double allowed_difference(const NetworkCase& network) {
    if (network.dtype == "bf16") return 5e-2;
    if (network.dtype == "f16" || (network.options.math & CONVOPS_MATH_TF32) != 0) return 1e-2;
    return network.options.math == CONVOPS_MATH_STRICT ? 1e-4 : 1e-3;
}

Json verify_network(const convops::Context& context, const NetworkCase& network) {
    NetworkCase strict = network;
    strict.options.math = CONVOPS_MATH_STRICT;
    const NetworkWorkload found(context, network.plan(context, network.load()));
    const NetworkWorkload expected(context,
                                   strict.plan(open_without_db(context), strict.load(true)));
    found.run();
    expected.run();

    const convops_graph_plan_info info = found.plan().info();
    Json row = network.heading(found.plan());
    row.update({{"ok", true},
                {"steps", info.step_count},
                {"unfused_steps", expected.plan().info().step_count},
                {"difference", 0.0},
                {"allowed", allowed_difference(network)}});
    for (int64_t i = info.input_count; i < info.input_count + info.output_count; ++i) {
        const std::vector<float> values = expected.values(i);
        const std::string output = excerpt(found.plan().tensor(i).name);
        const double difference =
            relative_difference(values, found.values(i), std::numeric_limits<float>::min());
        row["difference"] = std::max(row["difference"].get<double>(), difference);
        if (difference > allowed_difference(network)) {
            row.update({{"ok", false}, {"error", "the output " + output + " differs"}});
        } else if (!values.empty() &&
                   std::ranges::all_of(values, [](float v) { return std::isnan(v); })) {
            warn(fmt::format("{}: on random inputs, all of {} is NaN", network.name, output));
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
                                         {"allowed", "allowed", "{:.0e}"},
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
