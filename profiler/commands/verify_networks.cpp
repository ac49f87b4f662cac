// The verify command on graphs. The library judges each tensor of a plan against its nodes in
// float64, and this sums its verdicts up.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "commands/commands.hpp"
#include "output/progress.hpp"
#include "output/row_printer.hpp"
#include "problems/network_case.hpp"

namespace profiler {
namespace {

constexpr size_t kMostFindingsShown = 10;  // of one network, on standard error

// The verdicts on one network.
class Tally {
public:
    void add(const convops_tensor_verdict& verdict) {
        const std::vector<std::string> nodes(verdict.nodes, verdict.nodes + verdict.node_count);
        for (const std::string& node : nodes) {
            outcomes_[node] = std::max(outcomes_[node], verdict.outcome);
        }
        const bool is_wrong = verdict.outcome == CONVOPS_TENSOR_WRONG;
        if (verdict.outcome != CONVOPS_TENSOR_AGREES) {
            findings_.push_back({{"outcome", is_wrong ? "wrong" : "inconclusive"},
                                 {"tensor", verdict.tensor},
                                 {"nodes", nodes},
                                 {"detail", verdict.detail}});
        }
        if (!error_.empty()) return;
        difference_ = is_wrong ? verdict.difference : std::max(difference_, verdict.difference);
        allowed_ = is_wrong ? verdict.allowed : std::max(allowed_, verdict.allowed);
        if (is_wrong) error_ = fmt::format("the tensor {} is wrong", excerpt(verdict.tensor));
    }

    Json keys() const {
        const int64_t inconclusive = count(CONVOPS_TENSOR_INCONCLUSIVE);
        Json row = {{"ok", error_.empty()},         {"verified", count(CONVOPS_TENSOR_AGREES)},
                    {"inconclusive", inconclusive}, {"failed", count(CONVOPS_TENSOR_WRONG)},
                    {"difference", difference_},    {"allowed", allowed_},
                    {"findings", findings_}};
        if (!error_.empty()) row["error"] = error_;
        if (error_.empty() && inconclusive > 0) row["ok"] = nullptr;
        return row;
    }

private:
    int64_t count(int64_t outcome) const {
        return std::ranges::count_if(outcomes_,
                                     [&](const auto& node) { return node.second == outcome; });
    }

    std::map<std::string, int64_t> outcomes_;  // the worst of each node's tensors
    Json findings_ = Json::array();
    double difference_ = 0;
    double allowed_ = 0;
    std::string error_;
};

// The wrong tensors come first.
void show_findings(const std::string& network, std::vector<Json> findings) {
    std::ranges::stable_partition(findings,
                                  [](const Json& one) { return one["outcome"] == "wrong"; });
    for (size_t i = 0; i < std::min(findings.size(), kMostFindingsShown); ++i) {
        std::vector<std::string> nodes;
        for (const Json& node : findings[i]["nodes"]) {
            nodes.push_back(excerpt(node.get<std::string>()));
        }
        warn(fmt::format("{}: {}: {}: {}", network, fmt::join(nodes, " + "),
                         findings[i]["outcome"].get<std::string>(),
                         findings[i]["detail"].get<std::string>()));
    }
    if (findings.size() <= kMostFindingsShown) return;
    warn(fmt::format("{}: and {} more tensors, which --json lists", network,
                     findings.size() - kMostFindingsShown));
}

// Null if it was interrupted.
Json verify_network(const convops::Context& context, const NetworkCase& network) {
    const int64_t unfused_steps = network.plan(context, network.load(true)).info().step_count;
    const convops::Graph graph = network.load();
    const convops_graph_plan_info info = network.plan(context, graph).info();
    Tally tally;
    const auto receive = [&](const convops_tensor_verdict& verdict) {
        show_progress(network.name + ": " + excerpt(verdict.tensor));
        tally.add(verdict);
        return !interrupted();
    };
    network.with_plan_options([&](const convops_graph_plan_options& options) {
        network.source.verify(context, graph, options, receive);
    });
    show_progress("");
    if (interrupted()) return nullptr;

    Json row = network.heading(info.input_count);
    row.update({{"steps", info.step_count}, {"unfused_steps", unfused_steps}});
    row.update(tally.keys());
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
                                         {"error", "error"},
                                         {"verified", "verified", "{:.0f}"},
                                         {"inconclusive", "inconclusive", "{:.0f}"},
                                         {"failed", "failed", "{:.0f}"}});
    printer.preface("Verifying on " + settings.describe(context));
    int64_t inconclusive = 0;
    int64_t failed = 0;
    for (const NetworkCase& network : networks) {
        const Json row = interrupted() ? Json() : verify_network(context, network);
        if (row.is_null()) break;
        show_findings(network.name, row["findings"].get<std::vector<Json>>());
        inconclusive += row["inconclusive"].get<int64_t>();
        failed += row["failed"].get<int64_t>();
        printer.add(row);
    }
    if (interrupted() || failed > 0 || networks.empty()) {
        printer.finish();
        if (interrupted()) return ExitStatus::kInterrupted;
        return failed > 0 ? ExitStatus::kFailed : ExitStatus::kOk;
    }
    if (inconclusive > 0) {
        printer.finish(fmt::format("No node is wrong, but {} could not be judged", inconclusive));
        return ExitStatus::kInconclusive;
    }
    printer.finish("Every node agrees with its float64 evaluation");
    return ExitStatus::kOk;
}

}  // namespace profiler
