// What the command line asked for, and the library objects that follow from it.
#pragma once

#include <convops/convops.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace profiler {

enum class ExitStatus { kOk = 0, kFailed = 1, kBadInput = 2, kInterrupted = 130 };

// A fault in what the user gave. It ends the program with ExitStatus::kBadInput.
class BadInput : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

enum class Format { kTable, kCsv, kJson };

struct Settings {
    std::vector<std::string> sources;
    std::map<std::string, std::string> shape;      // the flags of one problem, by key
    std::map<std::string, std::string> overrides;  // dtype, layout and direction
    std::optional<int64_t> batch;

    std::string device;  // empty: a GPU if there is one
    std::string db;
    std::string instance;
    int64_t threads = 0;
    int64_t math = CONVOPS_MATH_STRICT;
    bool packed_weights = true;
    std::optional<int64_t> workspace_limit;
    int64_t alignment = 0;

    double time_budget = 0;
    bool all_candidates = false;
    std::string against;
    int rounds = 9;
    Format format = Format::kTable;

    // Its strings point into these settings.
    convops_plan_options plan_options() const;

    convops::Context open_context() const;

    // "AMD EPYC, avx512, 2 threads"
    std::string describe(const convops::Context& context) const;
};

void warn(const std::string& message);

}  // namespace profiler
