// What the cost model chooses on each GPU.
#include <filesystem>

#include "contexts.hpp"
#include "gpu/params/kernel.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

void check_choices(const Json& layer) {
    const Problem problem = resolve_json(layer).problem;
    if (!gpu::is_built(problem.dtype())) return;
    for (const Context& context : gpu_contexts()) {
        const InstanceId& id = select(context, problem, {}).candidate.instance->id();
        INFO(layer.dump() << " on " << context.device->info().name << ": " << id.variant);
        REQUIRE(id.variant != "generic");
        REQUIRE(std::string(id.isa) != "sm90a");
        REQUIRE(!id.variant.starts_with("tf32"));
    }
}

}  // namespace

TEST_CASE("no layer of a suite gets a generic, unproven or inexact instance", "[selection]") {
    for (const auto& file :
         std::filesystem::directory_iterator(CONVOPS_SOURCE_DIR "/profiler/suites")) {
        for (Json given : read_problems("profiler/suites/" + file.path().filename().string())) {
            given.erase("output");
            for (Json layer : variations(given)) {
                check_choices(layer);
                layer["input"][0] = 64;
                check_choices(layer);
                layer["operands"]["output"]["layout"] =
                    layer["layout"] == "channels_last" ? "channels_first" : "channels_last";
                check_choices(layer);
            }
        }
    }
}

}  // namespace convops::test
