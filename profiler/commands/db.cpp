// The db commands.
#include <fmt/format.h>

#include "commands/commands.hpp"
#include "output/row_printer.hpp"

namespace profiler {
namespace {

convops::Context open_db(const Settings& settings) {
    convops::Context context = settings.open_context();
    if (*context.info().db_path == '\0') {
        throw BadInput("there is no db file: name one with --db or CONVOPS_DB");
    }
    return context;
}

std::string census(const convops::Context& context) {
    return fmt::format("{} record(s) in {}", context.db_list().size(), context.info().db_path);
}

}  // namespace

ExitStatus db_show(const Settings& settings) {
    const convops::Context context = open_db(settings);
    RowPrinter printer(settings.format, {{"device", "device"},
                                         {"shape", "problem"},
                                         {"threads", "threads", "{:.0f}"},
                                         {"math", "math"},
                                         {"weights", "weights"},
                                         {"instance", "instance"},
                                         {"ms", "ms", "{:.4f}"}});
    for (const std::string& line : context.db_list()) {
        Json row = Json::parse(line);
        if (settings.format != Format::kJson) {
            row["shape"] = summarize(convops::Problem(row["problem"].dump()));
            row.update(Json(row["options"]));
        }
        printer.add(row);
    }
    printer.finish(census(context));
    return ExitStatus::kOk;
}

ExitStatus db_merge(const Settings& settings) {
    if (settings.sources.empty()) throw BadInput("db merge needs the files to take records from");
    const convops::Context context = open_db(settings);

    // A rehearsal in memory finds a bad file before the db is touched.
    auto desc = convops::make<convops_context_desc>();
    desc.db_text = "";
    const convops::Context rehearsal(desc);
    try {
        for (const std::string& path : settings.sources) rehearsal.db_merge(path);
    } catch (const convops::Error& error) {
        throw BadInput(error.what());
    }

    RowPrinter printer(settings.format,
                       {{"file", "file"}, {"changed", "added or replaced", "{:.0f}"}});
    for (const std::string& path : settings.sources) {
        printer.add({{"file", path}, {"changed", context.db_merge(path)}});
    }
    printer.finish(census(context));
    return ExitStatus::kOk;
}

ExitStatus db_prune(const Settings& settings) {
    const convops::Context context = open_db(settings);
    const int64_t removed = context.db_list().empty() ? 0 : context.db_prune();
    RowPrinter printer(
        settings.format,
        {{"db", "db"}, {"removed", "removed", "{:.0f}"}, {"kept", "kept", "{:.0f}"}});
    printer.add(
        {{"db", context.info().db_path}, {"removed", removed}, {"kept", context.db_list().size()}});
    printer.finish();
    return ExitStatus::kOk;
}

}  // namespace profiler
