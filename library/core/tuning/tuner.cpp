#include "core/tuning/tuner.hpp"

#include <chrono>
#include <deque>
#include <limits>

#include "core/base/error.hpp"
#include "core/verify/test_bench.hpp"

namespace convops::core {
namespace {

constexpr double kTuningReferenceBudget = 4e6;  // multiply-adds
constexpr double kSampleSeconds = 5e-4;         // long enough for the clock and for thread wake-up
constexpr double kHopelessEstimate = 8;         // times the estimate of the best so far
constexpr double kNegligibleSeconds = 1e-3;     // too cheap to skip on an estimate
constexpr double kFinalistMargin = 1.25;        // times the best so far
constexpr int64_t kMaxFinalists = 6;
constexpr int kMinRounds = 2;
constexpr int kMaxRounds = 12;
constexpr double kFinalSeconds = 0.2;

class Tuner {
public:
    Tuner(const Context& context, const std::shared_ptr<const ResolvedProblem>& resolved,
          const Options& options, const TuneOptions& tune_options)
        : context_(context), resolved_(resolved), options_(options), tune_options_(tune_options) {
        for (const Candidate& candidate : find_candidates(context, resolved->problem, options)) {
            ranking_.push_back({candidate, candidate.workspace_bytes(options)});
        }
    }

    Ranking tune() {
        const TestBench bench(*context_.device, resolved_->problem,
                              {.reference_budget = kTuningReferenceBudget});
        const Result* best = nullptr;
        for (Result& result : ranking_) {
            report(&result - ranking_.data(), std::ssize(ranking_), result);
            if (best && out_of_time()) {
                result.detail = "the time budget was spent";
            } else if (best && is_hopeless(result, *best)) {
                result.detail = "the cost model rules it out";
            } else {
                attempt(bench, result, true);
                const bool is_timed = result.outcome == Outcome::kTimed;
                if (is_timed && (!best || result.seconds < best->seconds)) best = &result;
            }
        }
        if (best && !context_.device->info().emulated) retime_best(bench);
        sort();
        return std::move(ranking_);
    }

    Ranking verify() {
        int64_t done = 0;
        for (const Fill fill : {Fill::kIntegers, Fill::kNormal}) {
            const TestBench bench(*context_.device, resolved_->problem, {.fill = fill});
            for (Result& result : ranking_) {
                report(done++, 2 * std::ssize(ranking_), result);
                if (result.outcome <= Outcome::kSkipped) attempt(bench, result, false);
            }
        }
        sort();
        return std::move(ranking_);
    }

private:
    using Clock = std::chrono::steady_clock;

    static double seconds_since(Clock::time_point start) {
        return std::chrono::duration<double>(Clock::now() - start).count();
    }

    static bool is_hopeless(const Result& result, const Result& best) {
        const double estimate = result.candidate.requirements.seconds;
        return estimate > kNegligibleSeconds &&
               estimate >
                   kHopelessEstimate * std::max(best.candidate.requirements.seconds, best.seconds);
    }

    static int64_t repeats_for(double seconds) {
        return static_cast<int64_t>(std::clamp(kSampleSeconds / seconds, 1.0, 1000.0));
    }

    bool out_of_time() const {
        return tune_options_.time_budget > 0 && seconds_since(start_) > tune_options_.time_budget;
    }

    void report(int64_t done, int64_t total, const Result& next) const {
        if (tune_options_.progress &&
            tune_options_.progress(done, total, next.candidate.instance->name())) {
            fail(Status::kCancelled, "cancelled by the progress callback");
        }
    }

    void attempt(const TestBench& bench, Result& result, bool timed) const {
        try {
            const Plan plan(context_, resolved_, options_, {result.candidate, Source::kNamed});
            const TestBench::Entry entry = bench.enter(plan);
            if (const Fault fault = bench.verify(entry)) {
                result.outcome = Outcome::kWrong;
                result.detail = *fault;
                return;
            }
            result.outcome = timed ? Outcome::kTimed : Outcome::kVerified;
            if (!timed) return;
            const double first = bench.time(entry, 1);
            result.seconds = std::min(first, bench.time(entry, repeats_for(first)));
        } catch (const Failure& failure) {
            result.outcome = Outcome::kFailed;
            result.detail = failure.what();
        }
    }

    // The leaders take turns, so that a slow spell of the machine falls on all of them. Noise only
    // ever adds time, so each keeps its least.
    void retime_best(const TestBench& bench) {
        // The model's favourite ran first, on a machine that was still waking up.
        const Instance* favourite = ranking_.front().candidate.instance;
        sort();
        std::deque<Plan> plans;
        std::vector<TestBench::Entry> entries;
        std::vector<Result*> finalists;
        for (Result& result : ranking_) {
            const bool leads = std::ssize(entries) < kMaxFinalists &&
                               result.seconds <= kFinalistMargin * ranking_.front().seconds;
            if (result.outcome != Outcome::kTimed ||
                !(leads || result.candidate.instance == favourite)) {
                continue;
            }
            plans.emplace_back(context_, resolved_, options_,
                               Choice{result.candidate, Source::kNamed});
            entries.push_back(bench.enter(plans.back()));
            finalists.push_back(&result);
        }
        const Clock::time_point start = Clock::now();
        for (int round = 0; round < kMaxRounds && !out_of_time(); ++round) {
            if (round >= kMinRounds && seconds_since(start) > kFinalSeconds) break;
            for (size_t i = 0; i < entries.size(); ++i) {
                double& seconds = finalists[i]->seconds;
                for (int turn = 0; turn < 2; ++turn) {  // the first warms the caches
                    seconds = std::min(seconds, bench.time(entries[i], repeats_for(seconds)));
                }
            }
        }
    }

    void sort() {
        std::ranges::stable_sort(ranking_, {}, [](const Result& result) {
            return std::pair(result.outcome, result.seconds);
        });
    }

    const Context& context_;
    const std::shared_ptr<const ResolvedProblem>& resolved_;
    const Options& options_;
    const TuneOptions& tune_options_;
    Clock::time_point start_ = Clock::now();
    Ranking ranking_;
};

}  // namespace

Ranking tune(const Context& context, const std::shared_ptr<const ResolvedProblem>& resolved,
             const Options& options, const TuneOptions& tune_options) {
    return Tuner(context, resolved, options, tune_options).tune();
}

Ranking verify(const Context& context, const std::shared_ptr<const ResolvedProblem>& resolved,
               const Options& options, const TuneOptions& tune_options) {
    return Tuner(context, resolved, options, tune_options).verify();
}

}  // namespace convops::core
