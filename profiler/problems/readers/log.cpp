// Logs and scripts: the lines that hold a problem may stand among any others, behind any prefix.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "problems/readers/formats.hpp"
#include "problems/readers/onednn_terms.hpp"

namespace profiler::readers {
namespace {

constexpr std::string_view kPlanFlags = "--threads --math --weights --workspace-limit --alignment";

// The device and the instance are left out: they are what the profiler is asked to choose.
LogRecord parse_replay_command(const LogLine& line) {
    const std::string_view arguments = line.after;
    const size_t close = arguments.rfind("}'");
    if (close == std::string_view::npos) throw BadInput("this line of CONVOPS_LOG is cut short");
    LogRecord record{.problems = {std::string(arguments.substr(0, close + 1))}};
    const std::vector<std::string_view> flags = words(arguments.substr(close + 2));
    for (size_t i = 0; i + 1 < flags.size(); ++i) {
        if (is_one_of(flags[i], kPlanFlags)) {
            record.plan_flags[std::string(flags[i])] = flags[i + 1];
        }
    }
    return record;
}

LogRecord skip_cudnn_call(const LogLine&) {
    return {.notes = {"skipped the calls in cuDNN's API log, a form that is not read"}};
}

LogRecord skip_miopen_call(const LogLine&) {
    return {.notes = {"skipped the calls in MIOpen's API log; MIOPEN_ENABLE_LOGGING_CMD=1 makes "
                      "it print the commands that are read"}};
}

enum class Mark {
    kText,     // anywhere in the line
    kProgram,  // the same, with any ".exe" and a space after it
    kNone,     // the line starts at a program's arguments
};

struct Dialect {
    Mark kind;
    std::string_view mark;  // in lower case
    LogRecord (*parse)(const LogLine& line);
    bool (*may_follow)(std::string_view after) = nullptr;
};

constexpr auto kDialects = std::to_array<Dialect>({
    {Mark::kText, "convops-profiler bench '", parse_replay_command},
    {Mark::kText, "dnn_verbose,", parse_onednn_verbose},
    {Mark::kText, "dnnl_verbose,", parse_onednn_verbose},
    {Mark::kProgram, "miopendriver", parse_miopen_command},
    {Mark::kProgram, "ckprofiler", parse_ckprofiler_command},
    {Mark::kProgram, "benchdnn", parse_benchdnn_command, is_benchdnn_command},
    {Mark::kProgram, "__repro:", parse_benchdnn_command, is_benchdnn_command},
    {Mark::kText, "convolutionparams", parse_cudnn_dump,
     [](std::string_view after) { return after.empty() || after == ";"; }},
    {Mark::kText, ") function cudnn", skip_cudnn_call},
    {Mark::kText, "miopenstatus_t miopen", skip_miopen_call},
    {Mark::kNone, "", parse_miopen_command, is_miopen_command},
    {Mark::kNone, "", parse_ckprofiler_command, is_ckprofiler_command},
});

// Where the text after the dialect's mark starts, or npos. A path may hold the program's name too.
size_t find_mark(const Dialect& dialect, std::string_view folded) {
    for (size_t at = folded.find(dialect.mark); at != std::string_view::npos;
         at = folded.find(dialect.mark, at + 1)) {
        std::string_view after = folded.substr(at + dialect.mark.size());
        if (dialect.kind == Mark::kProgram) {
            after = without_prefix(after, ".exe");
            if (after.find_first_of(" \t\"'") != 0) continue;
            after = trim(after.substr(1));
        }
        if (!dialect.may_follow || dialect.may_follow(after)) return after.data() - folded.data();
        if (dialect.kind == Mark::kNone) break;
    }
    return std::string_view::npos;
}

// Also gives the position after the mark. A mark within JSON is somebody's name for a problem.
std::pair<const Dialect*, size_t> find_dialect(const std::string& line) {
    if (line.starts_with('{') || line.starts_with("[{")) return {};
    const std::string folded = lower(line);
    for (const Dialect& dialect : kDialects) {
        const size_t at = find_mark(dialect, folded);
        if (at == std::string::npos || (line.starts_with('"') && line.find("\":") < at)) continue;
        return {&dialect, at};
    }
    return {};
}

// The rest of a command that a script continues with backslashes.
std::string continued(std::string command, Lines& lines) {
    check_length(command.size());
    while (command.ends_with('\\')) {
        command.pop_back();
        if (!command.ends_with(',')) command += ' ';
        if (lines.next()) command += plain_text(lines.text());
        check_length(command.size());
    }
    return command;
}

// For a line that would be a problem in a file of its own format. Otherwise empty.
std::string stray_problem_note(const std::string& line) {
    if (line.starts_with('{') && line.find("\"input\"") != std::string::npos) {
        return "skipped JSON within a log; problems in JSON need a file of their own";
    }
    if (!is_benchdnn_descriptor(line)) return "";
    return "skipped benchdnn descriptors within a log; they need a command, or a file of their own";
}

}  // namespace

bool is_log(std::string_view text) {
    for (Lines lines(text); lines.next_filled();) {
        if (find_dialect(plain_text(lines.text())).first) return true;
    }
    return false;
}

void read_log(std::string_view text, const Sink& sink) {
    std::vector<Entry> entries;
    std::map<std::pair<std::string, Cells>, size_t> positions;
    std::map<std::string, int64_t> notes;
    for (Lines lines(text); lines.next_filled();) {
        const int64_t number = lines.number();
        const std::string line = plain_text(lines.text());
        const auto [dialect, at] = find_dialect(line);
        if (!dialect) {
            if (const std::string note = stray_problem_note(line); !note.empty()) ++notes[note];
            continue;
        }
        LogRecord record;
        try {
            record = dialect->parse(
                {lower(line.substr(0, at)), continued(line.substr(at), lines), lines, sink});
        } catch (const BadInput& fault) {
            sink.reject(number, fault.what());
        }
        for (const std::string& note : record.notes) ++notes[note];
        for (const std::string& json : record.problems) {
            const auto [position, is_new] =
                positions.try_emplace({json, record.plan_flags}, entries.size());
            if (is_new) entries.push_back({number, json, 0, record.plan_flags, true});
            if (record.is_run) ++entries[position->second].repeats;
        }
    }
    for (const auto& [note, count] : notes) {
        sink.note(fmt::format("{} ({} line{})", note, count, count == 1 ? "" : "s"));
    }
    for (Entry& entry : entries) {
        entry.repeats = std::max<int64_t>(entry.repeats, 1);  // it may only have been searched for
        entry.is_foreign = true;
        sink.take(entry);
    }
}

}  // namespace profiler::readers
