// Logs and scripts: the lines that hold a problem may stand among any others, behind any prefix.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr std::array kPlanFlags = {"--threads", "--math", "--weights", "--workspace-limit",
                                   "--alignment"};

// The device and the instance are left out: they are what the profiler is asked to choose.
LogLine parse_replay_command(std::string_view arguments) {
    const size_t close = arguments.rfind("}'");
    if (close == std::string_view::npos) throw BadInput("this line of CONVOPS_LOG is cut short");
    LogLine result{.problems = {std::string(arguments.substr(0, close + 1))}};
    const std::vector<std::string_view> flags = words(arguments.substr(close + 2));
    for (size_t i = 0; i + 1 < flags.size(); ++i) {
        if (std::ranges::find(kPlanFlags, flags[i]) == kPlanFlags.end()) continue;
        result.plan_flags[std::string(flags[i])] = flags[i + 1];
    }
    return result;
}

struct Dialect {
    std::string_view mark;  // in lower case
    LogLine (*parse)(std::string_view rest);
};

constexpr auto kDialects = std::to_array<Dialect>({
    {"convops-profiler bench '", parse_replay_command},
    {"dnn_verbose,", parse_onednn_verbose},
    {"dnnl_verbose,", parse_onednn_verbose},
    {"miopendriver ", parse_miopen_command},
    {"miopendriver\t", parse_miopen_command},
    {"miopendriver.exe", parse_miopen_command},
});

// Without a terminal's colour codes, and with plain spaces for the no-break ones of a web page.
std::string plain(std::string_view line) {
    std::string text;
    text.reserve(line.size());
    for (size_t i = 0; i < line.size(); ++i) {
        if (line[i] == '\x1b') {
            i = std::min(line.find_first_not_of("[0123456789;", i + 1), line.size());
        } else if (line.substr(i).starts_with(kNoBreakSpace)) {
            text += ' ';
            ++i;
        } else {
            text += line[i];
        }
    }
    return std::string(trim(text));
}

// Cuts the line to what follows the mark. A mark within JSON is somebody's name for a problem.
const Dialect* find_dialect(std::string& line) {
    if (line.starts_with('{') || line.starts_with("[{")) return nullptr;
    const std::string folded = lower(line);
    for (const Dialect& dialect : kDialects) {
        const size_t at = folded.find(dialect.mark);
        if (at == std::string::npos || (line.starts_with('"') && line.find("\":") < at)) continue;
        line.erase(0, at + dialect.mark.size());
        return &dialect;
    }
    return nullptr;
}

// The rest of a command that a script continues with backslashes.
std::string continued(std::string command, Lines& lines) {
    check_length(command.size());
    while (command.ends_with('\\')) {
        command.back() = ' ';
        if (lines.next()) command += plain(lines.text());
        check_length(command.size());
    }
    return command;
}

}  // namespace

bool is_log(std::string_view text) {
    for (Lines lines(text); lines.next_filled();) {
        if (std::string line = plain(lines.text()); find_dialect(line)) return true;
    }
    return false;
}

void read_log(std::string_view text, const Sink& sink) {
    std::vector<Entry> entries;
    std::map<std::pair<std::string, Cells>, size_t> positions;
    std::map<std::string, int64_t> notes;
    for (Lines lines(text); lines.next_filled();) {
        const int64_t number = lines.number();
        std::string rest = plain(lines.text());
        const Dialect* dialect = find_dialect(rest);
        if (!dialect) {
            if (rest.starts_with('{') && rest.find("\"input\"") != std::string::npos) {
                ++notes["skipped JSON within a log; problems in JSON need a file of their own"];
            }
            continue;
        }
        LogLine line;
        try {
            line = dialect->parse(continued(rest, lines));
        } catch (const BadInput& fault) {
            sink.reject(number, fault.what());
        }
        if (!line.note.empty()) ++notes[line.note];
        for (const std::string& json : line.problems) {
            const auto [at, is_new] =
                positions.try_emplace({json, line.plan_flags}, entries.size());
            if (is_new) entries.push_back({number, json, 0, line.plan_flags});
            ++entries[at->second].repeats;
        }
    }
    for (const auto& [note, count] : notes) {
        sink.note(fmt::format("{} ({} line{})", note, count, count == 1 ? "" : "s"));
    }
    for (const Entry& entry : entries) sink.take(entry);
}

}  // namespace profiler::readers
