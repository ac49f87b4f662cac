#include "problem_text.hpp"

#include <fmt/format.h>

#include <string_view>

#include "settings.hpp"

namespace profiler {
namespace {

// PowerShell redirects into UTF-16. Whatever is not ASCII can only stand in a string or a comment,
// so it becomes a JSON escape.
std::string from_utf16(std::string_view bytes, bool big_endian) {
    std::string text;
    for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
        const unsigned high = static_cast<unsigned char>(bytes[i + (big_endian ? 0 : 1)]);
        const unsigned unit =
            high << 8 | static_cast<unsigned char>(bytes[i + (big_endian ? 1 : 0)]);
        text +=
            unit < 0x80 ? std::string(1, static_cast<char>(unit)) : fmt::format("\\u{:04x}", unit);
    }
    return text;
}

class Splitter {
public:
    Splitter(std::string_view text, const std::string& source) : text_(text), source_(source) {}

    std::vector<ProblemText> split() {
        std::vector<ProblemText> problems;
        int array_line = 0;
        while (skip_filler()) {
            const char c = text_.front();
            if (c == '{') {
                const int line = line_;
                problems.push_back({take_object(), line});
            } else if (c == ',' || (c == '[' && array_line == 0) || (c == ']' && array_line != 0)) {
                if (c != ',') array_line = c == '[' ? line_ : 0;
                take();
            } else {
                reject(line_,
                       fmt::format("expected a JSON object, such as {{\"op\": \"conv\", ...}}, "
                                   "but found {}",
                                   upcoming()));
            }
        }
        if (array_line != 0) reject(array_line, "the array that starts here is not closed");
        return problems;
    }

private:
    [[noreturn]] void reject(int line, const std::string& cause) const {
        throw BadInput(fmt::format("{}:{}: {}", source_, line, cause));
    }

    std::string upcoming() const {
        std::string shown;
        for (const char c : text_.substr(0, std::min<size_t>(text_.find_first_of("\r\n"), 30))) {
            shown += c >= ' ' && c <= '~' ? c : '?';
        }
        return '"' + shown + '"';
    }

    char take() {
        const char c = text_.front();
        text_.remove_prefix(1);
        if (c == '\n' || (c == '\r' && !text_.starts_with('\n'))) ++line_;
        if (c == '\0') reject(line_, "this is not text: it holds a NUL byte");
        return c;
    }

    // Skips white space and comments, and says whether anything follows.
    bool skip_filler() {
        constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";  // joined files have several
        while (!text_.empty()) {
            if (text_.starts_with(kByteOrderMark)) {
                text_.remove_prefix(kByteOrderMark.size());
            } else if (text_.starts_with('#') || text_.starts_with("//")) {
                text_.remove_prefix(std::min(text_.find_first_of("\r\n"), text_.size()));
            } else if (std::string_view(" \t\r\n\x1a").find(text_.front()) !=
                       std::string_view::npos) {
                take();
            } else {
                return true;
            }
        }
        return false;
    }

    void take_string(std::string& json) {
        const int line = line_;
        for (bool escaped = false; !text_.empty() && line_ == line;) {
            json += take();
            if (json.back() == '"' && !escaped) return;
            escaped = json.back() == '\\' && !escaped;
        }
        reject(line, "a string is not closed");
    }

    std::string take_object() {
        const int line = line_;
        std::string json;
        for (int depth = 0;;) {
            const size_t before = text_.size();
            if (!skip_filler()) reject(line, "the object that starts here is not closed");
            if (text_.size() != before) json += ' ';
            json += take();
            if (json.back() == '"') take_string(json);
            if (json.back() == '{') ++depth;
            if (json.back() == '}' && --depth == 0) return json;
        }
    }

    std::string_view text_;
    const std::string& source_;
    int line_ = 1;
};

}  // namespace

std::vector<ProblemText> split_problems(std::string bytes, const std::string& source) {
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
        bytes = from_utf16(bytes, bytes.front() == '\xFE');
    }
    return Splitter(bytes, source).split();
}

}  // namespace profiler
