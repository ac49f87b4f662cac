// Entry points for tuning and the tuning db.
#include "boundary.hpp"
#include "core/tuning/db_file.hpp"

using namespace convops::core;

namespace convops::core {

TuneOptions read_tune_options(const convops_tune_options& raw) {
    require(raw.time_budget >= 0, "time_budget ({}) must be at least 0", raw.time_budget);
    TuneOptions options{.time_budget = raw.time_budget, .progress = {}};
    if (raw.progress) {
        options.progress = [raw](int64_t done, int64_t total, const std::string& instance) {
            return raw.progress(raw.progress_user, done, total, instance.c_str()) != 0;
        };
    }
    return options;
}

// An emulator's timings say nothing about any device.
bool check_stores(const Context& context, const convops_tune_options& raw) {
    const bool stores =
        raw.verify_only == 0 && raw.no_store == 0 && !context.device->info().emulated;
    if (stores) context.db->check_file_is_db();
    return stores;
}

}  // namespace convops::core

convops_status convops_tune(convops_context* context, const convops_problem* problem,
                            const convops_plan_options* plan_options,
                            const convops_tune_options* tune_options, convops_ranking** ranking,
                            convops_error* error) {
    return guarded(error, [&] {
        if (ranking) *ranking = nullptr;
        const Context& self = non_null(context, "context").context;
        const auto& resolved = non_null(problem, "problem").resolved;
        const Options options = read_options(plan_options, resolved->problem, self.device.get());
        const convops_tune_options raw = read_struct(tune_options, "tune_options");

        const bool stores = check_stores(self, raw);

        const auto rank = raw.verify_only != 0 ? verify : tune;
        const Ranking results = rank(self, resolved, options, read_tune_options(raw));
        if (ranking) *ranking = new convops_ranking{results};

        const Result& best = results.front();
        const std::string& name = best.candidate.instance->name();
        if (best.outcome > Outcome::kVerified) {
            fail(Status::kWrongResult, "no instance passed; {}: {}", name, best.detail);
        }
        if (stores && !best.is_disturbed) {
            self.db->store(
                {make_record(self.device->info(), *resolved, options, name, best.seconds)});
        }
    });
}

void convops_ranking_destroy(convops_ranking* ranking) { delete ranking; }

int64_t convops_ranking_size(const convops_ranking* ranking) {
    return ranking ? std::ssize(ranking->results) : 0;
}

convops_status convops_ranking_get(const convops_ranking* ranking, int64_t index,
                                   convops_candidate* candidate, convops_error* error) {
    return guarded(error, [&] {
        const Ranking& results = non_null(ranking, "ranking").results;
        require(index >= 0 && index < std::ssize(results), "index ({}) must be between 0 and {}",
                index, results.size() - 1);
        const Result& result = results[index];
        write_struct(convops_candidate{.struct_size = 0,
                                       .instance = result.candidate.instance->name().c_str(),
                                       .detail = result.detail.c_str(),
                                       .outcome = static_cast<int64_t>(result.outcome),
                                       .workspace_bytes = result.workspace_bytes,
                                       .seconds = result.seconds,
                                       .estimated_seconds = result.candidate.requirements.seconds},
                     candidate, "candidate");
    });
}

convops_status convops_db_list(const convops_context* context, convops_line_fn receive, void* user,
                               convops_error* error) {
    return guarded(error, [&] {
        non_null(receive, "receive");
        for (const RecordPtr& record : non_null(context, "context").context.db->records()) {
            receive(user, record->line.c_str());
        }
    });
}

convops_status convops_db_merge(convops_context* context, const char* path, int64_t* changed,
                                convops_error* error) {
    return guarded(error, [&] {
        const Context& self = non_null(context, "context").context;
        const std::optional<std::string> text = read_db_file(&non_null(path, "path"));
        if (!text) fail(Status::kIoError, "the tuning db {} does not exist", path);
        const RecordSet other(*text);
        require(!other.records().empty() || other.foreign_lines().empty(),
                "{} holds no tuning record that this version understands", path);
        if (self.log && !other.foreign_lines().empty()) {
            self.log(fmt::format(
                "convops: warning: {} has {} line(s) that this version does not understand", path,
                other.foreign_lines().size()));
        }
        const int64_t count = self.db->merge(other);
        if (changed) *changed = count;
    });
}

convops_status convops_db_prune(convops_context* context, int64_t* removed, convops_error* error) {
    return guarded(error, [&] {
        const Context& self = non_null(context, "context").context;
        const DeviceInfo& device = self.device->info();
        const int64_t count = self.db->erase_if([&](const Record& record) {
            if (record.model != device.model || record.isa != device.isa) return false;
            const Instance* instance = self.catalog.find(record.instance);
            Requirements unused;
            return !instance ||
                   !examine(*instance, record.problem, record.options, self.device.get(), unused);
        });
        if (removed) *removed = count;
    });
}
