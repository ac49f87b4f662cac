// What the command line changes in every problem. A flag that is given a list makes a sweep: each
// problem runs under every combination of the values.
#pragma once

#include "problems/layer_case.hpp"

namespace profiler {

// One combination.
struct Overrides {
    Json keys = Json::object();  // of dtype, layout and direction, as the library spells them
    std::optional<int64_t> batch;
    std::optional<int64_t> threads;
    std::string label;  // what tells it from the others: " (batch 8, dtype bf16)"

    // The problem, given with every key, with these changes.
    Json apply(Json problem) const;
};

// At least one. Throws BadInput for a value that the library does not know.
std::vector<Overrides> expand_overrides(const Settings& settings);

// The library's spelling of a key's value. A fault is reported as the command line's, and not as
// that of the first problem that it meets.
std::string checked_name(const std::string& key, const std::string& text);

}  // namespace profiler
