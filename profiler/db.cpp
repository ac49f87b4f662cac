// The db commands.
#include <fmt/format.h>

#include "commands.hpp"
#include "report.hpp"

namespace profiler {

ExitStatus db_show(const Settings& settings) {
    const convops::Context context = settings.open_context();
    const std::vector<std::string> lines = context.db_list();
    Report report(settings.format, {{"device", "device"},
                                    {"shape", "problem"},
                                    {"threads", "threads", "{:.0f}"},
                                    {"math", "math"},
                                    {"weights", "weights"},
                                    {"instance", "instance"},
                                    {"ms", "ms", "{:.4f}"}});
    for (const std::string& line : lines) {
        Json row = Json::parse(line);
        if (settings.format != Format::kJson) {
            row["shape"] = Job{"", "", 1, convops::Problem(row["problem"].dump())}.summary();
            row.update(Json(row["options"]));
        }
        report.add(row);
    }
    report.finish(fmt::format("{} record(s) in {}", lines.size(), context.info().db_path));
    return ExitStatus::kOk;
}

ExitStatus db_merge(const Settings& settings) {
    const convops::Context context = settings.open_context();

    // A rehearsal in memory finds a bad file before the db is touched.
    auto desc = convops::make<convops_context_desc>();
    desc.db_text = "";
    const convops::Context rehearsal(desc);
    try {
        for (const std::string& path : settings.sources) rehearsal.db_merge(path);
    } catch (const convops::Error& error) {
        throw BadInput(error.what());
    }

    Report report(settings.format, {{"file", "file"}, {"changed", "added or replaced", "{:.0f}"}});
    for (const std::string& path : settings.sources) {
        report.add({{"file", path}, {"changed", context.db_merge(path)}});
    }
    report.finish(
        fmt::format("{} record(s) in {}", context.db_list().size(), context.info().db_path));
    return ExitStatus::kOk;
}

ExitStatus db_prune(const Settings& settings) {
    const convops::Context context = settings.open_context();
    const int64_t removed = context.db_list().empty() ? 0 : context.db_prune();
    Report report(settings.format,
                  {{"db", "db"}, {"removed", "removed", "{:.0f}"}, {"kept", "kept", "{:.0f}"}});
    report.add(
        {{"db", context.info().db_path}, {"removed", removed}, {"kept", context.db_list().size()}});
    report.finish();
    return ExitStatus::kOk;
}

}  // namespace profiler
