// The bench command. A machine's speed drifts, so against a peer the two sides take turns, layer by
// layer, for several rounds. Times are medians over the rounds.
#include <fmt/format.h>

#include <chrono>

#include "commands.hpp"
#include "peer.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace profiler {
namespace {

constexpr double kSampleSeconds = 2e-3;

using Samples = std::vector<double>;

double time_runs(const std::function<void()>& run, int64_t repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < repeats; ++i) run();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return elapsed.count() / static_cast<double>(repeats);
}

// Seconds for each run, after one that warms the caches.
double sample(const std::function<void()>& run) {
    const double first = time_runs(run, 1);
    return time_runs(run, static_cast<int64_t>(std::clamp(kSampleSeconds / first, 1.0, 10000.0)));
}

double quantile(Samples samples, double share) {
    std::ranges::sort(samples);
    return samples[std::lround(share * static_cast<double>(samples.size() - 1))];
}

// Each side's seconds in each round. The median of a sum is not the sum of the medians, so both
// are kept.
struct Race {
    Samples ours;
    Samples theirs;
    double our_median = 0;
    double their_median = 0;

    void add(const Race& other, double weight) {
        ours.resize(other.ours.size());
        theirs.resize(other.ours.size());
        for (size_t i = 0; i < ours.size(); ++i) {
            ours[i] += weight * other.ours[i];
            theirs[i] += weight * other.theirs[i];
        }
        our_median += weight * other.our_median;
        their_median += weight * other.their_median;
    }

    void describe(Json& row) const {
        if (theirs.empty() || our_median == 0) return;
        Samples ratios;
        for (size_t i = 0; i < ours.size(); ++i) ratios.push_back(theirs[i] / ours[i]);
        row["peer_ms"] = their_median * 1e3;
        row["ratio"] = their_median / our_median;
        row["ratio_low"] = quantile(ratios, 0.25);
        row["ratio_high"] = quantile(ratios, 0.75);
    }
};

std::optional<Peer> open_peer(const Settings& settings, const convops::Context& context) {
    if (settings.against.empty()) return std::nullopt;
    const convops_context_info info = context.info();
    if ((settings.against == "onednn") != (std::string_view(info.device) == "cpu")) {
        throw BadInput(
            fmt::format("--against {} does not run on --device {}", settings.against, info.device));
    }
#ifdef CONVOPS_HAS_ONEDNN
    if (settings.against == "onednn") {
        return open_onednn(settings.threads > 0 ? settings.threads : info.threads,
                           settings.packed_weights);
    }
#endif
    throw BadInput(
        fmt::format("this profiler was built without {}; docs/profiler.md says how to add it",
                    settings.against));
}

Rival fastest(const std::vector<Rival>& rivals) {
    Samples best(rivals.size(), INFINITY);
    for (int round = 0; round < 3; ++round) {
        for (size_t i = 0; i < rivals.size(); ++i) {
            if (round == 0 || best[i] < 3 * std::ranges::min(best))
                best[i] = std::min(best[i], sample(rivals[i].run));
        }
    }
    return rivals[std::ranges::min_element(best) - best.begin()];
}

// Loose on purpose: it catches a peer that was set up for another problem. `verify` is the tight
// check.
double allowed_difference(const Job& job) {
    return job.problem.operand(CONVOPS_INPUT).dtype == CONVOPS_F32 ? 1e-3 : 3e-2;
}

class Bench {
public:
    explicit Bench(const Settings& settings)
        : settings_(settings),
          context_(settings.open_context()),
          peer_(open_peer(settings, context_)),
          timings_(context_, settings) {}

    ExitStatus run(const std::vector<Job>& jobs) {
        std::vector<convops::Plan> plans;
        plans.reserve(jobs.size());
        for (const Job& job : jobs) plans.push_back(plan_job(context_, job, settings_));
        catch_interrupts();

        Report report(settings_.format, columns());
        report.preface("Timing on " + settings_.describe(context_) +
                       (peer_ ? ", against " + peer_->name : ""));
        for (size_t i = 0; i < jobs.size() && !interrupted(); ++i) {
            show_progress(fmt::format("[{}/{}] {}", i + 1, jobs.size(), jobs[i].name));
            const Json row = measure(jobs[i], plans[i]);
            show_progress("");
            report.add(row);
            if (!ends_source(jobs, i) || jobs.size() == 1) continue;
            Json total = timings_.total(jobs[i].source);
            std::exchange(compared_, {}).describe(total);
            report.annotate(total);
        }
        report.finish(
            peer_ ? "ratio: the peer's time over ours, so above 1 is a win; low and high: its "
                    "quartiles over the rounds"
                  : "");
        if (interrupted()) return ExitStatus::kInterrupted;
        return failed_ ? ExitStatus::kFailed : ExitStatus::kOk;
    }

private:
    std::vector<Column> columns() const {
        std::vector<Column> columns = timing_columns();
        if (peer_) {
            columns.insert(columns.end(), {{"peer_ms", "peer ms", "{:.4f}"},
                                           {"ratio", "ratio", "{:.2f}"},
                                           {"ratio_low", "low", "{:.2f}"},
                                           {"ratio_high", "high", "{:.2f}"},
                                           {"peer", "peer's kernel"}});
        }
        return columns;
    }

    // The peer's best way to run the job, if it has one that agrees with ours. `note` says which.
    std::optional<Rival> find_rival(const Job& job, const Workload& workload, std::string& note) {
        if (!peer_) return std::nullopt;
        try {
            Rival rival = fastest(peer_->rivals(job, workload));
            workload.run();
            const double difference = rival.difference();
            note = rival.description;
            if (difference <= allowed_difference(job)) return rival;
            note =
                fmt::format("not compared: the outputs differ by {:.2g} of their size", difference);
            warn(fmt::format("{}: {}", job.name, note));
            failed_ = true;
        } catch (const NotComparable& reason) {
            note = fmt::format("not compared: {}", reason.what());
        }
        return std::nullopt;
    }

    Json measure(const Job& job, const convops::Plan& plan) {
        const Workload workload(context_, job, plan);
        std::string note;
        const std::optional<Rival> rival = find_rival(job, workload, note);
        Race race;
        for (int round = 0; round < settings_.rounds; ++round) {
            race.ours.push_back(sample([&] { workload.run(); }));
            if (rival) race.theirs.push_back(sample(rival->run));
        }
        race.our_median = quantile(race.ours, 0.5);
        const convops_plan_info info = plan.info();
        Json row = timings_.row(job, info.instance, info.source, race.our_median);
        row["workspace_bytes"] = info.workspace_bytes;
        if (peer_) row["peer"] = note;
        if (rival) {
            race.their_median = quantile(race.theirs, 0.5);
            race.describe(row);
            compared_.add(race, static_cast<double>(job.count));
        }
        return row;
    }

    const Settings& settings_;
    convops::Context context_;
    std::optional<Peer> peer_;
    Timings timings_;
    Race compared_;
    bool failed_ = false;
};

}  // namespace

ExitStatus bench(const Settings& settings) {
    const std::vector<Job> jobs = load_jobs(settings);
    return Bench(settings).run(jobs);
}

}  // namespace profiler
