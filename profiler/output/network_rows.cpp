#include "output/network_rows.hpp"

#include <fmt/format.h>

#include <numeric>

#include "problems/readers/text.hpp"

namespace profiler {
namespace {

// "pointwise conv", "max_pool", "layer_norm"
std::string kind_of(const convops_step_info& step) {
    if (*step.problem == '\0') return std::string(readers::split(step.instance, ".").back());
    const Json problem = Json::parse(step.problem);
    if (problem["op"] != "conv") return problem["op"];
    if (problem["groups"] != 1) {
        return problem["groups"] == problem["input"][1] ? "depthwise conv" : "grouped conv";
    }
    const auto is_one = [](const Json& size) { return size == 1; };
    return std::ranges::all_of(problem["kernel"], is_one) ? "pointwise conv" : "dense conv";
}

// Of one step, or of several.
struct Cost {
    double seconds = 0;
    double flops = 0;
    int64_t steps = 0;

    void add(double step_seconds, double step_flops) {
        seconds += step_seconds;
        flops += step_flops;
        ++steps;
    }
};

std::vector<Column> network_columns(Format format) {
    std::vector<Column> columns = {{"name", "step"},
                                   {"shape", "problem"},
                                   {"instance", "instance"},
                                   {"source", "source"},
                                   {"ms", "ms", "{:.4f}"},
                                   {"percent_of_time", "share", "{:.1f}%"},
                                   {"gflops", "GFLOP/s", "{:.1f}"},
                                   {"percent_of_peak", "of peak", "{:.0f}%"},
                                   {"replaced", "in place of"}};
    if (format == Format::kCsv) {
        columns.insert(columns.begin(), {{"network", "network"}, {"kind", "kind"}});
    }
    return columns;
}

}  // namespace

Json network_row(const NetworkCase& network, const convops::GraphPlan& plan,
                 const NetworkTimes& times, TimingRows& timings) {
    const double sum = std::accumulate(times.steps.begin(), times.steps.end(), 0.0);
    const double peak = timings.peak(network.dtype_number(), network.options.threads);
    const auto with_cost = [&](Json row, const Cost& cost) {
        TimingRows::add_rates(row, cost.flops, cost.seconds, cost.flops / peak);
        row["percent_of_time"] = sum == 0 ? 0 : 100 * cost.seconds / sum;
        return row;
    };

    Json steps = Json::array();
    std::map<std::string, Cost> costs;
    double flops = 0;
    for (int64_t i = 0; i < std::ssize(times.steps); ++i) {
        const convops_step_info step = plan.step(i);
        const std::string kind = kind_of(step);
        const Json row = {
            {"name", step_name(step)},
            {"nodes", std::vector<std::string>(step.nodes, step.nodes + step.node_count)},
            {"kind", kind},
            {"shape", *step.problem == '\0' ? kind : summarize(convops::Problem(step.problem))},
            {"instance", step.instance},
            {"source", step.source},
            {"flops", step.flops},
            {"bytes", step.bytes}};
        steps.push_back(with_cost(row, {times.steps[i], step.flops}));
        costs[kind].add(times.steps[i], step.flops);
        flops += step.flops;
    }
    std::vector<std::pair<std::string, Cost>> by_time(costs.begin(), costs.end());
    std::ranges::stable_sort(by_time, std::greater(),
                             [](const auto& c) { return c.second.seconds; });
    Json kinds = Json::array();
    for (const auto& [kind, cost] : by_time) {
        kinds.push_back(with_cost({{"kind", kind}, {"steps", cost.steps}}, cost));
    }

    Json row = network.heading(plan.info().input_count);
    TimingRows::add_rates(row, flops, times.whole, flops / peak);
    row["workspace_bytes"] = plan.info().workspace_bytes;
    row["constant_bytes"] = plan.info().constant_bytes;
    row["kinds"] = std::move(kinds);
    row["steps"] = std::move(steps);
    return row;
}

NetworkPrinter::NetworkPrinter(Format format, const std::string& preface)
    : format_(format), printer_(format, network_columns(format)) {
    printer_.preface(preface);
}

void NetworkPrinter::add(const Json& network) {
    if (format_ == Format::kJson) return printer_.add(network);
    if (std::exchange(has_rows_, true)) printer_.annotate(Json::object());
    for (Json step : network["steps"]) {
        step["network"] = network["name"];
        printer_.add(step);
    }
    printer_.annotate(Json::object());
    for (Json kind : network["kinds"]) {
        kind["name"] = kind["kind"];
        kind["shape"] = fmt::format("{} step(s)", kind["steps"].get<int64_t>());
        printer_.annotate(kind);
    }
    Json whole = network;
    whole["shape"] = "a whole run of " + network["shape"].get<std::string>();
    printer_.annotate(whole);
}

}  // namespace profiler
