// Prints the simulated time of models on 2 cores, and their efficiency on 8 to 128.
//
//     simulate_cores MODEL...
//     simulate_cores --steps MODEL...    each step's microseconds instead
//
// A model is a graph's JSON, an ONNX file, or a folder of one model's graphs.
// The exit status is 1 if a model misses a target.
#include <filesystem>

#include "core/base/error.hpp"
#include "graph/passes/pipeline.hpp"
#include "simulation.hpp"

namespace convops::test {
namespace {

constexpr std::array<int64_t, 9> kCores = {1, 2, 8, 16, 24, 32, 64, 96, 128};
constexpr size_t kFirstMany = 2;  // the index of 8

// A model that takes this long on 2 cores should reach this efficiency on that many.
constexpr double kLargeSeconds = 0.03;
constexpr double kLeastEfficiency = 0.8;
constexpr int64_t kTargetCores = 16;

std::vector<graph::Network> read_model(const std::filesystem::path& model) {
    std::set<std::filesystem::path> files;
    if (is_directory(model)) {
        for (const auto& entry : std::filesystem::directory_iterator(model)) {
            if (entry.path().extension() == ".json") files.insert(entry.path());
        }
        core::require(!files.empty(), "{} has no graph's JSON", model.string());
    } else {
        files.insert(model);
    }
    std::vector<graph::Network> networks;
    for (const std::filesystem::path& file : files) {
        const convops_graph_desc desc{.struct_size = sizeof desc, .path = file.c_str()};
        networks.push_back(graph::read_network(desc, true));
        graph::prepare_network(networks.back());
    }
    return networks;
}

void print_steps(const graph::Network& network) {
    for (const int64_t cores : kCores) {
        const core::CpuHardware server = describe_server(cores);
        const graph::GraphPlan plan = plan_for(network, server, cores);
        const std::vector<double> seconds = simulate_steps(plan, server);
        for (size_t i = 0; i < seconds.size(); ++i) {
            const graph::GraphPlan::Step& step = plan.steps()[i];
            fmt::print("{}\t{}\t{:.1f}\t{}\t{}\n", cores, i, seconds[i] * 1e6, step.instance,
                       fmt::join(step.nodes, " "));
        }
    }
}

// Returns whether it meets the targets.
bool print_row(const std::filesystem::path& model) {
    std::array<double, kCores.size()> seconds{};
    for (const graph::Network& network : read_model(model)) {
        for (size_t i = 0; i < kCores.size(); ++i) {
            seconds[i] += simulate(network, describe_server(kCores[i]), kCores[i]);
        }
    }
    std::string misses;
    fmt::print("| {} | {:.3g} |", model.stem().string(), seconds[1] * 1e3);
    for (size_t i = kFirstMany; i < kCores.size(); ++i) {
        const double efficiency = seconds[0] / (seconds[i] * static_cast<double>(kCores[i]));
        fmt::print(" {:.0f}% |", 100 * efficiency);
        if (seconds[i] > seconds[i - 1]) {
            misses +=
                fmt::format(" {:.1f}% slower on {} than on {}.",
                            100 * (seconds[i] / seconds[i - 1] - 1), kCores[i], kCores[i - 1]);
        }
        if (kCores[i] == kTargetCores && seconds[1] > kLargeSeconds &&
            efficiency < kLeastEfficiency) {
            misses += fmt::format(" Under {:.0f}% on {}.", 100 * kLeastEfficiency, kTargetCores);
        }
    }
    fmt::print("{} |\n", misses);
    return misses.empty();
}

int run(std::span<char*> arguments) {
    core::require(!arguments.empty(), "usage: simulate_cores [--steps] MODEL...");
    if (arguments[0] == std::string_view("--steps")) {
        for (const char* model : arguments.subspan(1)) {
            std::ranges::for_each(read_model(model), print_steps);
        }
        return 0;
    }
    fmt::print("| model | ms on 2 | {} | misses |\n|",
               fmt::join(std::span(kCores).subspan(kFirstMany), " | "));
    for (size_t column = 0; column <= kCores.size(); ++column) fmt::print(" --- |");
    fmt::print("\n");
    return std::ranges::count_if(arguments, print_row) == std::ssize(arguments) ? 0 : 1;
}

}  // namespace
}  // namespace convops::test

int main(int argc, char** argv) try {
    return convops::test::run(std::span(argv, argc).subspan(1));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
