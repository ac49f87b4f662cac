// The tune and verify commands: two uses of convops_tune.
#include <fmt/format.h>

#include "commands/commands.hpp"
#include "commands/journal.hpp"
#include "output/html_report.hpp"
#include "output/progress.hpp"
#include "output/timing_rows.hpp"
#include "problems/network_case.hpp"

namespace profiler {
namespace {

constexpr std::array kOutcomeNames = {"timed", "verified", "skipped", "wrong", "failed"};

struct Attempt {
    convops_status status = CONVOPS_OK;
    std::string message{};
    Json candidates = Json::array();
    int64_t faults = 0;
    bool is_disturbed = false;  // and so not stored
    std::string same_as{};      // the equal layer whose attempt this is
};

// The candidates come back even if the db could not be written, which the C++ wrapper would throw.
Attempt rank(const convops::Context& context, const std::vector<LayerCase>& layers, size_t index,
             const Settings& settings, bool verify_only) {
    std::string label = fmt::format("[{}/{}] {}", index + 1, layers.size(), layers[index].name);
    convops_tune_options options = settings.tune_options(label);
    options.verify_only = verify_only ? 1 : 0;
    convops_ranking* made = nullptr;
    convops_error error{};
    const convops_status status = convops_tune(context.get(), layers[index].problem.get(),
                                               &layers[index].options, &options, &made, &error);
    const std::unique_ptr<convops_ranking, void (*)(convops_ranking*)> ranking(
        made, convops_ranking_destroy);
    show_progress("");
    if (status == CONVOPS_INVALID) throw BadInput(error.message);  // the db is some other file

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
        if (i == 0 && candidate.outcome == CONVOPS_CANDIDATE_TIMED && *candidate.detail != '\0') {
            warn(layers[index].name + ": its timing was disturbed, so no winner is stored");
            attempt.is_disturbed = true;
        }
        if (candidate.outcome >= CONVOPS_CANDIDATE_WRONG) {
            warn(fmt::format("{}: {}: {}", layers[index].name, candidate.instance,
                             candidate.detail));
            ++attempt.faults;
        }
    }
    if (status != CONVOPS_OK && status != CONVOPS_CANCELLED) {
        warn(fmt::format("{}: {}", layers[index].name, attempt.message));
        ++attempt.faults;
    }
    return attempt;
}

// Ranks equal layers once.
class Ranker {
public:
    Ranker(const convops::Context& context, const std::vector<LayerCase>& layers,
           const Settings& settings, bool verify_only)
        : context_(context), layers_(layers), settings_(settings), verify_only_(verify_only) {}

    Attempt rank_once(size_t index) {
        const std::string identity = layers_[index].identity();
        if (const auto found = done_.find(identity); found != done_.end()) return found->second;
        Attempt attempt = rank(context_, layers_, index, settings_, verify_only_);
        remember(index, attempt);
        return attempt;
    }

    void remember(size_t index, Attempt attempt) {
        attempt.same_as = layers_[index].name;
        done_.try_emplace(layers_[index].identity(), std::move(attempt));
    }

private:
    const convops::Context& context_;
    const std::vector<LayerCase>& layers_;
    const Settings& settings_;
    bool verify_only_;
    std::map<std::string, Attempt> done_;
};

Json with_attempt(Json row, const Attempt& attempt) {
    if (attempt.is_disturbed) row["source"] = "disturbed";
    if (!attempt.same_as.empty()) row["same_as"] = attempt.same_as;
    if (attempt.status != CONVOPS_OK) row["error"] = attempt.message;
    row["candidates"] = attempt.candidates;
    return row;
}

// Whether the db has a record for this very problem, and its instance still applies.
bool is_tuned(const convops::Context& context, const LayerCase& layer) {
    convops_plan_options options = layer.options;
    options.instance = nullptr;
    const convops::Plan plan(context, layer.problem, options);
    return std::string_view(plan.info().source) == "db";
}

void drop_tuned(const convops::Context& context, std::vector<LayerCase>& layers) {
    const size_t count =
        std::erase_if(layers, [&](const LayerCase& layer) { return is_tuned(context, layer); });
    if (count > 0) warn(fmt::format("skipping {} problem(s) that the db already has", count));
}

Json tuned_row(const LayerCase& layer, const Attempt& attempt, const Settings& settings,
               TimingRows& timings) {
    if (attempt.status != CONVOPS_OK && attempt.status != CONVOPS_IO_ERROR) {
        return with_attempt(layer.heading(), attempt);
    }
    const Json& winner = attempt.candidates.front();
    const char* source = settings.instance.empty() ? "db" : "named";
    return with_attempt(
        timings.row(layer, winner["instance"], source, winner["ms"].get<double>() / 1e3), attempt);
}

void annotate_losers(RowPrinter& printer, const Json& candidates) {
    for (size_t k = 1; k < candidates.size(); ++k) {
        Json row = candidates[k];
        if (!row.contains("ms")) row["source"] = row.value("outcome", "");
        printer.annotate(row);
    }
}

ExitStatus exit_status(int64_t faults) {
    if (interrupted()) return ExitStatus::kInterrupted;
    return faults > 0 ? ExitStatus::kFailed : ExitStatus::kOk;
}

}  // namespace

bool check_db_stores(const convops::Context& context) {
    const bool stores = *context.info().db_path != '\0' && context.info().emulated == 0;
    if (!stores) warn("nothing will be stored: the device is emulated, or there is no db file");
    return stores;
}

ExitStatus tune(const Settings& settings) {
    if (has_networks(settings)) return tune_networks(settings);
    std::vector<LayerCase> layers = load_layers(settings);
    const convops::Context context = settings.open_context();
    layers = runnable_layers(std::move(layers), context, settings);
    const convops_context_info info = context.info();
    const bool stores = check_db_stores(context);
    // Under --skip-tuned the db itself says where a run stopped.
    if (settings.skip_tuned) drop_tuned(context, layers);
    Journal journal(settings.skip_tuned ? std::vector<LayerCase>() : layers, context, settings);
    HtmlReport report(context, settings);
    catch_interrupts();

    RowPrinter printer(settings.format, with_swept_columns(timing_columns(), settings));
    printer.preface("Tuning on " + settings.describe(context));
    TimingRows timings(context);
    Ranker ranker(context, layers, settings, false);
    int64_t faults = 0;
    size_t stored = 0;
    size_t resumed = 0;
    size_t i = 0;
    for (; i < layers.size() && !interrupted(); ++i) {
        const Json* earlier = journal.find(i);
        const bool resumes = earlier && is_tuned(context, layers[i]);
        const Attempt attempt = resumes ? Attempt{.candidates = *earlier} : ranker.rank_once(i);
        if (attempt.status == CONVOPS_CANCELLED) break;
        if (resumes) ranker.remember(i, attempt);
        if (!resumes && attempt.faults == 0 && !attempt.is_disturbed) {
            journal.add(i, attempt.candidates);
        }
        faults += attempt.faults;
        stored += attempt.status == CONVOPS_OK && !attempt.is_disturbed ? 1 : 0;
        resumed += resumes ? 1 : 0;

        Json row = tuned_row(layers[i], attempt, settings, timings);
        if (resumes) row["resumed"] = true;
        printer.add(row);
        report.add(layers[i], row);
        if (settings.all_candidates) annotate_losers(printer, attempt.candidates);
        if (ends_source(layers, i) && layers.size() > 1) {
            printer.annotate(timings.total(layers[i].source));
        }
        if (attempt.status == CONVOPS_IO_ERROR) break;  // further winners would be lost as well
    }
    if (i == layers.size()) journal.discard();
    printer.finish(
        stores ? fmt::format("Stored {} of {} in {}", stored, layers.size(), info.db_path) : "");
    if (resumed > 0) warn(fmt::format("{} of these were tuned by an interrupted run", resumed));
    if (interrupted() && stores) {
        warn(fmt::format("interrupted; the {} tuned so far are kept, and the same command resumes",
                         stored));
    }
    report.write();
    return exit_status(faults);
}

ExitStatus verify(const Settings& settings) {
    if (has_networks(settings)) return verify_networks(settings);
    std::vector<LayerCase> layers = load_layers(settings);
    const convops::Context context = settings.open_context();
    layers = runnable_layers(std::move(layers), context, settings);
    catch_interrupts();

    RowPrinter printer(settings.format, with_swept_columns({{"name", "name"},
                                                            {"shape", "problem"},
                                                            {"verified", "verified", "{:.0f}"},
                                                            {"failed", "failed", "{:.0f}"},
                                                            {"error", "error"}},
                                                           settings));
    Ranker ranker(context, layers, settings, true);
    printer.preface("Verifying on " + settings.describe(context));
    int64_t faults = 0;
    for (size_t i = 0; i < layers.size() && !interrupted(); ++i) {
        const Attempt attempt = ranker.rank_once(i);
        if (attempt.status == CONVOPS_CANCELLED) break;
        faults += attempt.faults;
        const int64_t verified = std::ranges::count_if(
            attempt.candidates,
            [](const Json& candidate) { return candidate["outcome"] == "verified"; });
        Json row = layers[i].heading();
        row.update({{"ok", attempt.faults == 0},
                    {"verified", verified},
                    {"failed", std::ssize(attempt.candidates) - verified}});
        printer.add(with_attempt(row, attempt));
    }
    const bool all_well = faults == 0 && !interrupted() && !layers.empty();
    printer.finish(all_well ? "Every instance agrees with the reference" : "");
    return exit_status(faults);
}

}  // namespace profiler
