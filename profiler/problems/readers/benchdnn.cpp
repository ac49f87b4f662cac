// The commands and batch files of oneDNN's benchdnn: a stream of options and descriptors.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "problems/readers/benchdnn_options.hpp"
#include "problems/readers/formats.hpp"
#include "problems/readers/onednn_terms.hpp"

namespace profiler::readers {
namespace {

// The words of a line up to its comment, without their quotes. A quoted name may hold anything.
std::vector<std::string> words_on(std::string_view line) {
    std::vector<std::string> found(1);
    char quote = 0;
    for (const char c : line) {
        std::string& word = found.back();
        if (quote != 0) {
            if (c != quote) word += c;
            if (c == quote) quote = 0;
        } else if (c == '"' || (c == '\'' && (word.empty() || word.ends_with('=')))) {
            quote = c;
        } else if (c == '#' && word.find_first_of("nN") == std::string::npos) {
            break;  // after an n, it is part of a name
        } else if (c == ' ' || c == '\t' || c == ';') {
            found.emplace_back();
        } else {
            word += c;
        }
    }
    if (quote != 0) throw BadInput("the quotes of a name are not closed");
    std::erase(found, "");
    return found;
}

class BatchReader {
public:
    explicit BatchReader(const Sink& sink) : sink_(sink), options_(sink) {}

    void read(std::string_view text) {
        for (Lines lines(text); lines.next_filled();) {
            const int64_t number = lines.number();
            std::vector<std::string> found;
            try {
                found = take_words(lines);
            } catch (const BadInput& fault) {
                sink_.reject(number, fault.what());
            }
            for (const std::string& word : found) read_word(word, number);
        }
    }

    void read_word(const std::string& word, int64_t line) {
        std::vector<std::string> problems;
        try {
            if (word.starts_with("--")) {
                read_option(word.substr(2));
            } else if (!word.starts_with("-v")) {  // the verbosity
                problems = options_.problems(word);
            }
        } catch (const BadInput& fault) {
            sink_.reject(line, fault.what());
        }
        for (const std::string& json : problems) {
            sink_.take({.line = line, .json = json, .is_foreign = true});
        }
    }

private:
    // A backslash at a word's end joins the next word to it, even from another line.
    static std::vector<std::string> take_words(Lines& lines) {
        std::vector<std::string> found;
        const auto is_open = [&] { return !found.empty() && found.back().ends_with('\\'); };
        size_t bytes = 0;
        do {
            check_length(bytes += lines.text().size());
            for (const std::string& word : words_on(plain_text(lines.text()))) {
                if (is_open()) {
                    found.back().replace(found.back().size() - 1, 1, word);
                } else {
                    found.push_back(word);
                }
            }
        } while (is_open() && lines.next_filled());
        if (is_open()) throw BadInput("the text ends after a backslash");
        return found;
    }

    void read_option(const std::string& option) {
        const size_t equals = std::min(option.find('='), option.size());
        const std::string name = lower(option.substr(0, equals));
        const std::string values = option.substr(std::min(equals + 1, option.size()));
        options_.set(name, values);
        if (name == "batch") sink_.include(values, [&](std::string_view text) { read(text); });
    }

    const Sink& sink_;
    BenchdnnOptions options_;
};

}  // namespace

void read_benchdnn(std::string_view text, const Sink& sink) {
    std::set<std::string> noted;
    Sink noting_once = sink;
    noting_once.note = [&](const std::string& note) {
        if (noted.insert(note).second) sink.note(note);
    };
    BatchReader(noting_once).read(text);
}

bool is_benchdnn_command(std::string_view arguments) {
    return arguments.starts_with("--") || arguments.starts_with("-v") ||
           arguments.starts_with('\\') || is_benchdnn_descriptor(arguments);
}

LogRecord parse_benchdnn_command(const LogLine& line) {
    LogRecord record;
    Sink into_record = line.sink;
    into_record.take = [&](const Entry& entry) { record.problems.push_back(entry.json); };
    into_record.note = [&](const std::string& note) {
        if (std::ranges::count(record.notes, note) == 0) record.notes.push_back(note);
    };
    BatchReader reader(into_record);
    reader.read_word("--reset", line.lines.number());
    for (const std::string& word : words_on(line.after)) {
        if (ends_command(word)) break;
        reader.read_word(word, line.lines.number());
    }
    return record;
}

}  // namespace profiler::readers
