// The problems that a command works on: read from all of its sources, overridden and validated
// before anything runs.
#pragma once

#include <nlohmann/json.hpp>

#include "settings.hpp"

namespace profiler {

using Json = nlohmann::ordered_json;

struct Job {
    std::string name;
    std::string source;  // the suite or file, by which totals are grouped
    int64_t count;
    convops::Problem problem;

    // The problem with every key, as the library prints it.
    Json full() const { return Json::parse(problem.json()); }

    // Two for each multiply-add, those on padding included; 0 for pooling.
    double flops() const;

    // "conv 1x64x56x56 -> 64 k3 s2"
    std::string summary() const;
};

// Throws BadInput if there are none.
std::vector<Job> load_jobs(const Settings& settings);

std::vector<std::string> suite_names();

}  // namespace profiler
