// The problems that a command works on: read from all of its sources, overridden and validated
// before anything runs.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/settings.hpp"

namespace profiler {

using Json = nlohmann::ordered_json;

inline constexpr int64_t kRoleCount = CONVOPS_GRAD_MASK + 1;

struct LayerCase {
    std::string name;
    std::string source;  // the suite or file, by which totals are grouped
    int64_t count;
    convops::Problem problem;
    convops_plan_options options;

    // The problem with every key, as the library prints it.
    Json full() const { return Json::parse(problem.json()); }

    // Of its input. Both int8 and fp8 have scales.
    int32_t dtype() const { return problem.operand(CONVOPS_INPUT).dtype; }
    bool is_quantized() const { return dtype() == CONVOPS_U8 || dtype() == CONVOPS_S8; }
    bool is_fp8() const { return dtype() == CONVOPS_F8_E4M3 || dtype() == CONVOPS_F8_E5M2; }

    // Two for each multiply-add, those on padding included; 0 for pooling.
    double flops() const;

    // Of the operands that a run reads or writes.
    double bytes() const;

    // The keys that say which layer a row is about: its name, shape, dtype, threads and so on.
    Json heading() const;

    // Equal for layers that are the same problem under the same options.
    std::string identity() const;
};

// "conv 1x64x56x56 -> 64 k3 s2"
std::string summarize(const convops::Problem& problem);

// Throws BadInput if there are none. The layers point into `settings`.
std::vector<LayerCase> load_layers(const Settings& settings);

// This shard's share of them, less those that `reject` is told of: no instance takes them, or they
// do not fit the device's memory. A default thread count is filled in.
std::vector<LayerCase> runnable_layers(std::vector<LayerCase> layers,
                                       const convops::Context& context, const Settings& settings);

}  // namespace profiler
