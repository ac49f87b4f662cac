#include "problems/network_case.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "problems/overrides.hpp"
#include "problems/readers/text.hpp"
#include "problems/sources.hpp"

namespace profiler {
namespace {

void check_flags(const Settings& settings) {
    const auto refuse_if = [](bool is_given, const char* flag) {
        if (!is_given) return;
        throw BadInput(fmt::format(
            "{} does not apply to a graph; `show FILE --json` lists its layers as problems", flag));
    };
    if (!settings.shape.empty()) {
        throw BadInput("the flags of a shape do not apply to a graph; --shape sets its inputs");
    }
    refuse_if(settings.overrides.contains("direction"), "--direction");
    refuse_if(!settings.instance.empty(), "--instance");
    refuse_if(!settings.packed_weights, "--weights plain");
    refuse_if(settings.workspace_limit.has_value(), "--workspace-limit");
    refuse_if(!settings.against.empty(), "--against");
    refuse_if(settings.all_candidates, "--candidates");
}

// The library's verdict comes first, so that the rest can trust the JSON's form.
Json read_graph_json(const std::string& path) {
    auto desc = convops::make<convops_graph_desc>();
    desc.path = path.c_str();
    convops_error error;
    if (convops_graph_create(&desc, nullptr, &error) != CONVOPS_OK) throw BadInput(error.message);
    return Json::parse(read_file(path).bytes);
}

// --shape comes before the file's own sizes, and --batch before both.
NetworkTensor sized_input(const Json& input, bool is_only_input, const Settings& settings,
                          std::optional<int64_t> batch) {
    NetworkTensor tensor{input.at("name")};
    Json sizes = input.at("shape");
    for (const auto& [name, text] : settings.input_shapes) {
        if (name != tensor.name && !(name.empty() && is_only_input)) continue;
        sizes = Json::parse(readers::problem_json({{"input", text}}))["input"];
    }
    if (batch && !sizes.empty()) sizes[0] = *batch;
    if (std::ranges::any_of(sizes, &Json::is_null)) {
        throw BadInput(fmt::format("the input {} has the shape {}; give --shape {}=SIZES",
                                   excerpt(tensor.name), sizes.dump(), tensor.name));
    }
    tensor.dims = sizes.get<std::vector<int64_t>>();
    return tensor;
}

NetworkCase make_network(const std::string& path, const Json& graph, const Overrides& overrides,
                         const Settings& settings) {
    NetworkCase network{
        .name = std::filesystem::path(path).stem().string() + overrides.label,
        .path = path,
        .dtype = overrides.keys.value("dtype", checked_name("dtype", graph.value("dtype", "f32"))),
        .layout = overrides.keys.value("layout", "channels_first"),
        .tensors = {},
        .options = settings.plan_options()};
    if (network.dtype == "u8" || network.dtype == "s8") {
        throw BadInput(
            fmt::format("--dtype ({}) must be f32, f16 or bf16 for a graph, whose own nodes say "
                        "what is quantized",
                        network.dtype));
    }
    network.options.threads = overrides.threads.value_or(0);
    network.quantizes = std::ranges::any_of(
        graph.at("nodes"), [](const Json& node) { return node.at("op") == "quantize"; });
    const Json& inputs = graph.at("inputs");
    for (const Json& input : inputs) {
        network.tensors.push_back(
            sized_input(input, inputs.size() == 1, settings, overrides.batch));
    }
    for (const Json& output : graph.at("outputs")) network.tensors.push_back({output});
    return network;
}

void check_shapes_are_used(const Settings& settings, const std::vector<Json>& graphs) {
    for (const auto& shape : settings.input_shapes) {
        const std::string& name = shape.first;
        const auto takes_it = [&](const Json& graph) {
            const Json& inputs = graph.at("inputs");
            const auto is_named = [&](const Json& input) { return input.at("name") == name; };
            return name.empty() ? inputs.size() == 1 : std::ranges::any_of(inputs, is_named);
        };
        if (std::ranges::any_of(graphs, takes_it)) continue;
        throw BadInput(name.empty()
                           ? "--shape must be NAME=SIZES for a graph with several inputs"
                           : fmt::format("--shape names {}, which is no input", excerpt(name)));
    }
}

// Says whether `step` went well; a fault of the file's is rejected.
bool try_file(const Settings& settings, const std::string& path,
              const std::function<void()>& step) {
    try {
        step();
        return true;
    } catch (const std::runtime_error& fault) {
        const std::string cause = fault.what();
        reject(settings, cause.find(path) == std::string::npos ? path + ": " + cause : cause);
        return false;
    }
}

}  // namespace

int32_t NetworkCase::dtype_number() const {
    if (dtype == "f32") return CONVOPS_F32;
    return dtype == "f16" ? CONVOPS_F16 : CONVOPS_BF16;
}

convops::Graph NetworkCase::load(bool unfused) const {
    auto desc = convops::make<convops_graph_desc>();
    desc.path = path.c_str();
    desc.compute_dtype = dtype_number();
    desc.unfused = unfused ? 1 : 0;
    return convops::Graph(desc);
}

void NetworkCase::with_plan_options(
    const std::function<void(const convops_graph_plan_options&)>& use) const {
    std::vector<convops_tensor_desc> descs(tensors.size(), convops::make<convops_tensor_desc>());
    std::vector<const convops_tensor_desc*> pointers;
    for (size_t i = 0; i < tensors.size(); ++i) {
        descs[i].name = tensors[i].name.c_str();
        descs[i].layout =
            layout == "channels_last" ? CONVOPS_CHANNELS_LAST : CONVOPS_CHANNELS_FIRST;
        descs[i].rank = std::ssize(tensors[i].dims);
        if (descs[i].rank > 0) descs[i].dims = tensors[i].dims.data();
        pointers.push_back(&descs[i]);
    }
    auto plan_options = convops::make<convops_graph_plan_options>();
    plan_options.tensors = pointers.data();
    plan_options.tensor_count = std::ssize(pointers);
    plan_options.math = options.math;
    plan_options.threads = options.threads;
    plan_options.alignment = options.alignment;
    use(plan_options);
}

convops::GraphPlan NetworkCase::plan(const convops::Context& context,
                                     const convops::Graph& graph) const {
    std::optional<convops::GraphPlan> made;
    with_plan_options(
        [&](const auto& plan_options) { made.emplace(context, graph, plan_options); });
    return *made;
}

Json NetworkCase::heading(int64_t input_count) const {
    std::string shapes;
    for (int64_t i = 0; i < input_count; ++i) {
        shapes += (i == 0 ? "" : ", ") + readers::sizes_text(tensors[i].dims);
    }
    return {{"name", name},
            {"shape", shapes},
            {"dtype", dtype},
            {"layout", layout},
            {"math", kMathNames.at(options.math)},
            {"threads", options.threads}};
}

bool has_networks(const Settings& settings) {
    const auto other = std::ranges::find_if_not(settings.sources, is_graph_file);
    if (std::ranges::none_of(settings.sources, is_graph_file)) {
        if (!settings.input_shapes.empty()) throw BadInput("--shape needs a graph file");
        return false;
    }
    if (other == settings.sources.end()) return true;
    read_source(*other);  // which says so if there is no such file
    throw BadInput(fmt::format("{} is not a graph file, and needs a command of its own", *other));
}

std::vector<NetworkCase> load_networks(const Settings& settings, const convops::Context& context) {
    check_flags(settings);
    const std::vector<Overrides> sweep = expand_overrides(settings);
    std::vector<std::string> paths;
    std::vector<Json> graphs;
    for (const std::string& path : settings.sources) {
        if (try_file(settings, path, [&] { graphs.push_back(read_graph_json(path)); })) {
            paths.push_back(path);
        }
    }
    check_shapes_are_used(settings, graphs);

    std::vector<NetworkCase> networks;
    int64_t turn = 0;
    for (size_t i = 0; i < paths.size(); ++i) {
        for (const Overrides& overrides : sweep) {
            if (turn++ % settings.shard.count != settings.shard.index) continue;
            try_file(settings, paths[i], [&] {
                NetworkCase network = make_network(paths[i], graphs[i], overrides, settings);
                if (network.options.threads == 0) network.options.threads = context.info().threads;
                network.plan(context, network.load());  // not kept: the weights may be large
                networks.push_back(std::move(network));
            });
        }
    }
    return networks;
}

std::vector<LayerCase> load_network_layers(const Settings& settings) {
    const convops::Context context = settings.open_context();
    std::vector<LayerCase> layers;
    for (const NetworkCase& network : load_networks(settings, context)) {
        const convops::GraphPlan plan = network.plan(context, network.load());
        for (int64_t i = 0; i < plan.info().step_count; ++i) {
            const convops_step_info step = plan.step(i);
            if (*step.problem == '\0') continue;
            layers.push_back({step_name(step), network.name, 1, convops::Problem(step.problem),
                              network.options});
        }
    }
    return layers;
}

std::string step_name(const convops_step_info& step) {
    if (step.node_count == 0) return "";
    return step.node_count == 1 ? step.nodes[0]
                                : fmt::format("{} +{}", step.nodes[0], step.node_count - 1);
}

}  // namespace profiler
