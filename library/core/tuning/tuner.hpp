// Verifying and timing the instances that take a problem.
#pragma once

#include "core/runtime/plan.hpp"

namespace convops::core {

// The values are those of the C API, and the order is that of a ranking.
enum class Outcome { kTimed, kVerified, kSkipped, kWrong, kFailed };

struct Result {
    Candidate candidate;
    int64_t workspace_bytes = 0;
    Outcome outcome = Outcome::kSkipped;
    double seconds = 0;
    std::string detail{};
    bool is_disturbed = false;  // its time is not to be trusted
};

using Ranking = std::vector<Result>;

struct TuneOptions {
    double time_budget = 0;  // seconds; 0 for none
    // Told of each candidate before it is tried; true cancels.
    std::function<bool(int64_t done, int64_t total, const std::string& instance)> progress;
};

// Best first. The cost model's choice wins unless another is faster beyond the noise; one that is
// faster within the noise ties with the winner, and gets its time. Nothing is stored.
Ranking tune(const Context& context, const std::shared_ptr<const ResolvedProblem>& resolved,
             const Options& options, const TuneOptions& tune_options);

// Checks every candidate on random data and on small integers, and times none.
Ranking verify(const Context& context, const std::shared_ptr<const ResolvedProblem>& resolved,
               const Options& options, const TuneOptions& tune_options);

}  // namespace convops::core
