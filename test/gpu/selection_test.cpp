// What the cost model chooses on each GPU.
#include <filesystem>

#include "contexts.hpp"
#include "gpu/params/kernel.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

// The quantized depthwise kernels sum in f32, which is exact only so far.
bool may_be_generic(const Problem& problem) {
    constexpr int64_t kMostExactTaps = 514;
    return is_int8(problem.dtype()) && problem.reads_weights() &&
           problem.groups == problem.x.channels() && problem.taps() > kMostExactTaps;
}

void check_choices(const Json& layer) {
    const Problem problem = resolve_json(layer).problem;
    if (!gpu::is_built(problem.dtype())) return;
    for (const Context& context : gpu_contexts()) {
        const InstanceId& id = select(context, problem, {}).candidate.instance->id();
        INFO(layer.dump() << " on " << context.device->info().name << ": " << id.variant);
        if (!may_be_generic(problem)) REQUIRE(id.variant != "generic");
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
            for (const Json& layer : quantized_variations(given)) check_choices(layer);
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

TEST_CASE("tensors past 32-bit offsets, and wide kernels, stay on tuned instances", "[selection]") {
    for (const char* layer :
         {R"({"op":"conv","input":[512,64,224,224],"out_channels":64,"kernel":3,"pad":1})",
          R"({"op":"conv","input":[4,32,128,128,128],"out_channels":32,"kernel":3,"pad":1})",
          R"({"op":"conv","input":[1,64,200,200],"out_channels":64,"kernel":101,"pad":50})",
          R"({"op":"conv","input":[8,64,48000],"out_channels":64,"kernel":4097,"pad":2048})"}) {
        for (const Json& varied : variations(parse_json(layer))) check_choices(varied);
    }
}

}  // namespace convops::test
