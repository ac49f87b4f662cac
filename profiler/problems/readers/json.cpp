// Cuts a text into its JSON objects, each with the line that it starts on. On the way it removes
// what people add to JSON: comments, trailing commas, capitals in keys, and Python's bare
// Infinity and NaN.
#include <fmt/format.h>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr int kMaxNesting = 16;

class Splitter {
public:
    Splitter(std::string_view text, const Sink& sink) : text_(text), sink_(sink) {}

    void split() {
        int64_t array_line = 0;
        while (skip_filler()) {
            const char c = text_.front();
            if (c == '{') {
                read_object();
            } else if ((c == '[' && array_line == 0) || (c == ']' && array_line != 0)) {
                array_line = take() == '[' ? line_ : 0;
            } else if (c == ',' || c == ';') {
                take();
            } else {
                const std::string_view found = text_.substr(0, text_.find_first_of("\r\n"));
                sink_.reject(line_, "expected a JSON object, but found " + excerpt(found));
                take();
                skip_to_next_object();
            }
        }
        if (array_line != 0) sink_.reject(array_line, "the array that starts here is not closed");
    }

private:
    char take() {
        const char c = text_.front();
        text_.remove_prefix(1);
        if (c == '\n' || (c == '\r' && !text_.starts_with('\n'))) ++line_;
        in_first_column_ = c == '\n' || c == '\r';
        in_indent_ = in_first_column_ || (in_indent_ && (c == ' ' || c == '\t'));
        return c;
    }

    // Skips white space and comments, and says whether anything follows.
    bool skip_filler() {
        while (!text_.empty()) {
            if (text_.starts_with(kByteOrderMark)) {
                text_.remove_prefix(kByteOrderMark.size());
            } else if (text_.starts_with('#') || text_.starts_with("//") ||
                       text_.starts_with(kCodeFence)) {
                text_.remove_prefix(std::min(text_.find_first_of("\r\n"), text_.size()));
            } else if (trim(text_.substr(0, 1)).empty()) {
                take();
            } else {
                return true;
            }
        }
        return false;
    }

    void skip_to_next_object() {
        while (!text_.empty() && !(in_indent_ && (text_[0] == '{' || text_[0] == ']'))) take();
    }

    void read_object() {
        Entry entry{.line = line_, .json = {}};
        try {
            entry.json = take_object();
        } catch (const BadInput& fault) {
            sink_.reject(entry.line, fault.what());
            skip_to_next_object();
            return;
        }
        sink_.take(entry);
    }

    void take_string(std::string& json) {
        for (bool escaped = false; !text_.empty() && !in_first_column_;) {
            json += take();
            check_length(json.size());
            if (json.back() == '"' && !escaped) return;
            escaped = json.back() == '\\' && !escaped;
        }
        throw BadInput("a string is not closed");
    }

    // Takes a bare Infinity or NaN as the string that the library reads, if one comes next.
    bool take_non_finite(std::string& json) {
        for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
            if (!text_.starts_with(word)) continue;
            for (size_t i = 0; i < word.size(); ++i) take();
            json += fmt::format(R"("{}")", word);
            return true;
        }
        return false;
    }

    // Whether the line before was cut short, and the next problem begins here.
    bool at_next_object(char previous) const {
        return text_.front() == '{' && (in_first_column_ || (in_indent_ && previous != ':'));
    }

    // The line breaks stay, so that a syntax error can be traced to its line.
    std::string take_object() {
        std::string json(1, take());
        size_t previous = 0;  // where the last token starts
        for (int depth = 1; depth > 0;) {
            const int64_t line = line_;
            const size_t left = text_.size();
            if (!skip_filler() || at_next_object(json[previous])) {
                throw BadInput("the object that starts here is not closed");
            }
            if (text_.size() != left) json.append(line_ - line, '\n').push_back(' ');
            const size_t start = json.size();
            if (json[previous] == ':' && take_non_finite(json)) {
                previous = start;
                continue;
            }
            const char c = take();
            if (c == ':') json.replace(previous, start - previous, lower(json.substr(previous)));
            json += c;
            if (c == '"') take_string(json);
            if (c == '{' || c == '[') ++depth;
            if (c == '}' || c == ']') {
                --depth;
                if (json[previous] == ',') json[previous] = ' ';
            }
            previous = start;
            check_length(json.size());
            if (depth > kMaxNesting) {
                throw BadInput(fmt::format("the JSON is nested more than {} deep", kMaxNesting));
            }
        }
        return json;
    }

    std::string_view text_;
    const Sink& sink_;
    int64_t line_ = 1;
    bool in_first_column_ = true;
    bool in_indent_ = true;
};

}  // namespace

void read_json(std::string_view text, const Sink& sink) { Splitter(text, sink).split(); }

}  // namespace profiler::readers
