// The tune and verify commands: two uses of convops_tune.
#include <fmt/format.h>

#include "commands.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace profiler {
namespace {

constexpr std::array kOutcomeNames = {"timed", "verified", "skipped", "wrong", "failed"};

struct Attempt {
    convops_status status;
    std::string message;
    Json candidates = Json::array();
    int64_t faults = 0;
};

// The candidates come back even if the db could not be written, which the C++ wrapper would throw.
Attempt rank(const convops::Context& context, const std::vector<Job>& jobs, size_t index,
             const Settings& settings, bool verify_only) {
    std::string label = fmt::format("[{}/{}] {}", index + 1, jobs.size(), jobs[index].name);
    auto options = convops::make<convops_tune_options>();
    options.time_budget = settings.time_budget;
    options.verify_only = verify_only ? 1 : 0;
    options.progress_user = &label;
    options.progress = [](void* user, int64_t done, int64_t total, const char* instance) {
        show_progress(fmt::format("{}  {}/{}  {}", *static_cast<std::string*>(user), done + 1,
                                  total, instance));
        return interrupted() ? 1 : 0;
    };
    const convops_plan_options plan_options = settings.plan_options();
    convops_ranking* made = nullptr;
    convops_error error{};
    const convops_status status = convops_tune(context.get(), jobs[index].problem.get(),
                                               &plan_options, &options, &made, &error);
    const std::unique_ptr<convops_ranking, void (*)(convops_ranking*)> ranking(
        made, convops_ranking_destroy);
    show_progress("");

    Attempt attempt{status, error.message};
    for (int64_t i = 0; i < convops_ranking_size(made); ++i) {
        auto candidate = convops::make<convops_candidate>();
        convops_ranking_get(made, i, &candidate, nullptr);
        Json row = {{"instance", candidate.instance},
                    {"outcome", kOutcomeNames.at(candidate.outcome)},
                    {"estimated_ms", candidate.estimated_seconds * 1e3},
                    {"workspace_bytes", candidate.workspace_bytes}};
        if (candidate.outcome == CONVOPS_CANDIDATE_TIMED) row["ms"] = candidate.seconds * 1e3;
        if (*candidate.detail != '\0') row["detail"] = candidate.detail;
        attempt.candidates.push_back(row);
        if (candidate.outcome >= CONVOPS_CANDIDATE_WRONG) {
            warn(fmt::format("{}: {}: {}", jobs[index].name, candidate.instance, candidate.detail));
            ++attempt.faults;
        }
    }
    if (status != CONVOPS_OK && status != CONVOPS_CANCELLED) {
        warn(fmt::format("{}: {}", jobs[index].name, attempt.message));
        ++attempt.faults;
    }
    return attempt;
}

void check_requests(const convops::Context& context, const std::vector<Job>& jobs,
                    const Settings& settings) {
    for (const Job& job : jobs) plan_job(context, job, settings);
}

ExitStatus exit_status(int64_t faults) {
    if (interrupted()) return ExitStatus::kInterrupted;
    return faults > 0 ? ExitStatus::kFailed : ExitStatus::kOk;
}

}  // namespace

convops::Plan plan_job(const convops::Context& context, const Job& job, const Settings& settings) {
    try {
        return {context, job.problem, settings.plan_options()};
    } catch (const convops::Error& error) {
        if (error.status() != CONVOPS_INVALID && error.status() != CONVOPS_UNSUPPORTED) throw;
        throw BadInput(fmt::format("{}: {}", job.name, error.what()));
    }
}

ExitStatus tune(const Settings& settings) {
    const std::vector<Job> jobs = load_jobs(settings);
    const convops::Context context = settings.open_context();
    check_requests(context, jobs, settings);
    catch_interrupts();

    Report report(settings.format, timing_columns());
    report.preface("Tuning on " + settings.describe(context));
    Timings timings(context, settings);
    int64_t faults = 0;
    int64_t stored = 0;
    for (size_t i = 0; i < jobs.size() && !interrupted(); ++i) {
        const Attempt attempt = rank(context, jobs, i, settings, false);
        faults += attempt.faults;
        if (attempt.status == CONVOPS_CANCELLED) break;
        if (attempt.status != CONVOPS_OK && attempt.status != CONVOPS_IO_ERROR) {
            report.add(
                {{"name", jobs[i].name}, {"shape", jobs[i].summary()}, {"error", attempt.message}});
        } else {
            const Json& winner = attempt.candidates.front();
            Json row =
                timings.row(jobs[i], winner["instance"], settings.instance.empty() ? "db" : "named",
                            winner["ms"].get<double>() / 1e3);
            row["candidates"] = attempt.candidates;
            report.add(row);
        }
        for (size_t k = 1; k < attempt.candidates.size() && settings.all_candidates; ++k) {
            Json row = attempt.candidates[k];
            if (!row.contains("ms")) row["source"] = row["outcome"];
            report.annotate(row);
        }
        if (ends_source(jobs, i) && jobs.size() > 1) report.annotate(timings.total(jobs[i].source));
        if (attempt.status == CONVOPS_IO_ERROR) break;  // further winners would be lost as well
        if (attempt.status == CONVOPS_OK) ++stored;
    }
    const convops_context_info info = context.info();
    const bool stores = *info.db_path != '\0' && info.emulated == 0;
    report.finish(stores ? fmt::format("Stored {} of {} in {}", stored, jobs.size(), info.db_path)
                         : "Nothing was stored: the device is emulated, or there is no db file");
    if (interrupted()) warn(fmt::format("interrupted; the {} tuned so far are kept", stored));
    return exit_status(faults);
}

ExitStatus verify(const Settings& settings) {
    const std::vector<Job> jobs = load_jobs(settings);
    const convops::Context context = settings.open_context();
    check_requests(context, jobs, settings);
    catch_interrupts();

    Report report(settings.format, {{"name", "name"},
                                    {"shape", "problem"},
                                    {"verified", "verified", "{:.0f}"},
                                    {"failed", "failed", "{:.0f}"},
                                    {"error", "error"}});
    report.preface("Verifying on " + settings.describe(context));
    int64_t faults = 0;
    for (size_t i = 0; i < jobs.size() && !interrupted(); ++i) {
        const Attempt attempt = rank(context, jobs, i, settings, true);
        if (attempt.status == CONVOPS_CANCELLED) break;
        faults += attempt.faults;
        const int64_t verified = std::ranges::count_if(
            attempt.candidates,
            [](const Json& candidate) { return candidate["outcome"] == "verified"; });
        Json row = {{"name", jobs[i].name},
                    {"shape", jobs[i].summary()},
                    {"ok", attempt.faults == 0},
                    {"verified", verified},
                    {"failed", std::ssize(attempt.candidates) - verified},
                    {"candidates", attempt.candidates}};
        if (attempt.status != CONVOPS_OK) row["error"] = attempt.message;
        report.add(row);
    }
    const bool all_well = faults == 0 && !interrupted();
    report.finish(all_well ? "Every instance agrees with the reference" : "");
    return exit_status(faults);
}

}  // namespace profiler
