// The bench command. A machine's speed drifts, so against a peer the two sides take turns, layer by
// layer, for several rounds. Times are medians over the rounds.
#include <fmt/format.h>

#include "commands/commands.hpp"
#include "output/html_report.hpp"
#include "output/progress.hpp"
#include "output/timing_rows.hpp"
#include "peers/peer.hpp"

namespace profiler {
namespace {

using Samples = std::vector<double>;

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

// A rival that is ready to be timed.
struct Entrant {
    Rival rival;
    Sampler sample;
    double best = 0;
};

// A heat on one set of buffers, which is quick to prepare, picks the few that race in earnest.
// Rivals that fail to run drop out.
Entrant fastest(const std::vector<Rival>& rivals, const Clock& clock, int64_t sets) {
    constexpr size_t kFinalists = 4;
    std::vector<Entrant> field;
    std::string failure;
    for (const Rival& rival : rivals) {
        try {
            field.push_back({rival, {}, clock.prepare(rival.run, 1)()});
        } catch (const NotComparable& reason) {
            failure = reason.what();
        }
    }
    if (field.empty()) throw NotComparable(failure);
    std::ranges::sort(field, {}, &Entrant::best);
    field.resize(std::min(field.size(), kFinalists));
    std::erase_if(field, [cut = 3 * field[0].best](const Entrant& e) { return e.best > cut; });

    for (Entrant& entrant : field) {
        entrant = {entrant.rival, clock.prepare(entrant.rival.run, sets), INFINITY};
    }
    for (int round = 0; round < 2; ++round) {
        for (Entrant& entrant : field) entrant.best = std::min(entrant.best, entrant.sample());
    }
    return std::ranges::min(field, {}, &Entrant::best);
}

// Loose on purpose: it catches a peer that was set up for another problem. `verify` is the tight
// check.
double allowed_difference(const Job& job, const Peer& peer) {
    if (job.problem.operand(CONVOPS_INPUT).dtype != CONVOPS_F32) return 3e-2;
    return peer.may_use_tf32 ? 1e-2 : 1e-3;
}

class Bench {
public:
    explicit Bench(const Settings& settings)
        : settings_(settings),
          context_(settings.open_context()),
          clock_(open_clock(context_)),
          peer_(open_peer(settings, context_)),
          timings_(context_) {}

    ExitStatus run(std::vector<Job> jobs) {
        jobs = runnable_jobs(std::move(jobs), context_, settings_);
        Page page(context_, settings_);
        catch_interrupts();

        Report report(settings_.format, columns());
        report.preface("Timing on " + settings_.describe(context_) +
                       (peer_ ? ", against " + peer_->name : "") +
                       (clock_.method.empty() ? "" : ", " + clock_.method));
        if (is_emulated() && settings_.format != Format::kTable) warn(clock_.method);
        for (size_t i = 0; i < jobs.size() && !interrupted(); ++i) {
            show_progress(fmt::format("[{}/{}] {}", i + 1, jobs.size(), jobs[i].name));
            const Json row = measure(jobs[i], {context_, jobs[i].problem, jobs[i].options});
            show_progress("");
            report.add(row);
            page.add(jobs[i], row);
            if (!ends_source(jobs, i) || jobs.size() == 1) continue;
            Json total = timings_.total(jobs[i].source);
            std::exchange(compared_, {}).describe(total);
            report.annotate(total);
        }
        report.finish(
            peer_ ? "ratio: the peer's time over ours, so above 1 is a win; low and high: its "
                    "quartiles over the rounds"
                  : "");
        page.write(peer_ ? peer_->name : "");
        if (interrupted()) return ExitStatus::kInterrupted;
        return failed_ ? ExitStatus::kFailed : ExitStatus::kOk;
    }

private:
    bool is_emulated() const { return context_.info().emulated != 0; }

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
    std::optional<Sampler> find_rival(const Job& job, const Workload& workload, std::string& note) {
        if (!peer_) return std::nullopt;
        try {
            const Entrant winner = fastest(peer_->rivals(job, workload), clock_, workload.sets());
            workload.run(nullptr, 0);
            const double difference = winner.rival.difference();
            note = winner.rival.description;
            if (difference <= allowed_difference(job, *peer_)) return winner.sample;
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
        const Workload workload(context_, job, plan, clock_.rotation_bytes);
        std::string note;
        const std::optional<Sampler> rival = find_rival(job, workload, note);
        const Sampler ours = clock_.prepare(
            [&](void* stream, int64_t set) { workload.run(stream, set); }, workload.sets());
        Race race;
        for (int round = 0; round < settings_.rounds; ++round) {
            race.ours.push_back(ours());
            if (rival) race.theirs.push_back((*rival)());
        }
        race.our_median = quantile(race.ours, 0.5);
        const convops_plan_info info = plan.info();
        Json row = timings_.row(job, info.instance, info.source, race.our_median);
        row["workspace_bytes"] = info.workspace_bytes;
        if (is_emulated()) row["emulated"] = true;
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
    Clock clock_;
    std::optional<Peer> peer_;
    Timings timings_;
    Race compared_;
    bool failed_ = false;
};

}  // namespace

ExitStatus bench(const Settings& settings) {
    std::vector<Job> jobs = load_jobs(settings);
    return Bench(settings).run(std::move(jobs));
}

}  // namespace profiler
