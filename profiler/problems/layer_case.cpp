// What a layer costs, and whether it can run.
#include "problems/layer_case.hpp"

#include <fmt/format.h>

#include <numeric>

#include "problems/readers/text.hpp"

namespace profiler {
namespace {

std::string joined_sizes(const Json& sizes) {
    const std::vector<int64_t> values = sizes;
    const bool alike = std::ranges::count(values, values.front()) == std::ssize(values);
    return alike ? std::to_string(values.front()) : readers::sizes_text(values);
}

// The distinct problems are dealt in turn from the most costly, so that the shards finish at about
// the same time and no two tune the same. The deal depends on the list alone.
std::vector<LayerCase> share_of(std::vector<LayerCase> layers, Shard shard) {
    if (shard.count == 1) return layers;
    std::vector<double> costs;
    costs.reserve(layers.size());
    for (const LayerCase& layer : layers) costs.push_back(layer.flops() + layer.bytes());
    std::vector<size_t> order(layers.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return costs[i]; });
    std::map<std::string, int64_t> turns;
    std::set<size_t> dealt;
    for (const size_t i : order) {
        const int64_t turn = turns.try_emplace(layers[i].identity(), turns.size()).first->second;
        if (turn % shard.count == shard.index) dealt.insert(i);
    }
    std::vector<LayerCase> share;
    share.reserve(dealt.size());
    for (const size_t i : dealt) share.push_back(std::move(layers[i]));
    return share;
}

// Asks the device for the whole at once, and touches none of it.
class MemoryProbe {
public:
    explicit MemoryProbe(const convops::Context& context) : context_(context) {}

    void check(double bytes) {
        if (bytes <= largest_granted_) return;
        try {
            const convops::Memory all(context_, static_cast<int64_t>(std::min(bytes, 0x1p62)));
            largest_granted_ = bytes;
        } catch (const convops::Error& error) {
            if (error.status() != CONVOPS_OUT_OF_MEMORY) throw;
            throw BadInput(fmt::format("it needs {:.0f} bytes ({:.1f} GiB) of memory: {}", bytes,
                                       bytes / 0x1p30, error.what()));
        }
    }

private:
    const convops::Context& context_;
    double largest_granted_ = 0;
};

// Empty if the layer can run.
std::string obstacle(const LayerCase& layer, const convops::Context& context, MemoryProbe& memory) {
    try {
        memory.check(layer.bytes());
        const convops::Plan plan(context, layer.problem, layer.options);
        const convops_plan_info info = plan.info();
        memory.check(layer.bytes() +
                     static_cast<double>(info.workspace_bytes + info.packed_weights_bytes));
        return "";
    } catch (const BadInput& fault) {
        return fault.what();
    } catch (const convops::Error& error) {
        if (error.status() != CONVOPS_INVALID && error.status() != CONVOPS_UNSUPPORTED) throw;
        return error.what();
    }
}

}  // namespace

double LayerCase::flops() const {
    const convops_operand_info weights = problem.operand(CONVOPS_WEIGHTS);
    if (weights.rank == 0) return 0;
    const bool transposed = full()["op"] == "conv_transpose";
    const convops_operand_info windows =
        problem.operand(transposed ? CONVOPS_INPUT : CONVOPS_OUTPUT);
    double total = 2;
    for (int i = 0; i < weights.rank; ++i) {
        total *= static_cast<double>(weights.dims[i]) *
                 static_cast<double>(i == 1 ? 1 : windows.dims[i]);
    }
    return total;
}

double LayerCase::bytes() const {
    double total = 0;
    for (int64_t role = 0; role < kRoleCount; ++role) {
        const convops_operand_info info = problem.operand(role);
        if (info.access != CONVOPS_UNUSED) total += static_cast<double>(info.bytes);
    }
    return total;
}

Json LayerCase::heading() const {
    const Json p = full();
    return {{"name", name},
            {"shape", summarize(problem)},
            {"direction", p["direction"]},
            {"batch", p["input"][0]},
            {"dtype", p["dtype"]},
            {"layout", p["layout"]},
            {"math", convops_math_name(options.math)},
            {"threads", options.threads}};
}

std::string LayerCase::identity() const {
    return fmt::format("{} {} {} {} {} {} {}", problem.json(), options.threads, options.math,
                       options.packed_weights, options.workspace_limit_given,
                       options.workspace_limit, options.alignment);
}

std::string summarize(const convops::Problem& problem) {
    const Json p = Json::parse(problem.json());
    std::string text = p["op"];
    if (p["direction"] != "fwd") text += " " + p["direction"].get<std::string>();
    text += " " + readers::sizes_text(p["input"]);
    if (p.contains("out_channels")) text += " -> " + p["out_channels"].dump();
    if (p.contains("output_size")) return text + " -> " + joined_sizes(p["output_size"]);
    text += " k" + joined_sizes(p["kernel"]);
    if (joined_sizes(p["stride"]) != "1") text += " s" + joined_sizes(p["stride"]);
    if (joined_sizes(p["dilation"]) != "1") text += " d" + joined_sizes(p["dilation"]);
    if (p.value("groups", int64_t{1}) != 1) text += " g" + p["groups"].dump();
    if (p.value("offset_groups", int64_t{1}) != 1) text += " og" + p["offset_groups"].dump();
    if (p.contains("power")) text += fmt::format(" p{}", p["power"].get<double>());
    return text;
}

std::vector<LayerCase> runnable_layers(std::vector<LayerCase> layers,
                                       const convops::Context& context, const Settings& settings) {
    if (!settings.instance.empty() && convops::instances(settings.instance).empty()) {
        throw BadInput(fmt::format("--instance ({}) matches no name in the catalog (see `list`)",
                                   excerpt(settings.instance)));
    }
    MemoryProbe memory(context);
    std::vector<LayerCase> runnable;
    for (LayerCase& layer : share_of(std::move(layers), settings.shard)) {
        if (layer.options.threads == 0) layer.options.threads = context.info().threads;
        if (const std::string cause = obstacle(layer, context, memory); !cause.empty()) {
            reject(settings, fmt::format("{}: {}", layer.name, cause));
        } else {
            runnable.push_back(std::move(layer));
        }
    }
    return runnable;
}

}  // namespace profiler
