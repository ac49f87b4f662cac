#include "problems/readers/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace profiler::readers {

bool Lines::next() {
    if (rest_.empty()) return false;
    const auto is_break = [](char c) { return c == '\n' || c == '\r'; };
    text_ = rest_.substr(0, std::ranges::find_if(rest_, is_break) - rest_.begin());
    rest_.remove_prefix(text_.size());
    rest_.remove_prefix(std::min<size_t>(rest_.starts_with("\r\n") ? 2 : 1, rest_.size()));
    ++number_;
    return true;
}

bool Lines::next_filled() {
    while (next()) {
        if (!trim(text_).empty() && !is_comment(text_)) return true;
    }
    return false;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view kEndOfDosFile = "\x1a";
    for (size_t before = 0; before != text.size();) {
        before = text.size();
        for (const std::string_view filler : std::initializer_list<std::string_view>{
                 " ", "\t", "\r", "\n", kByteOrderMark, kNoBreakSpace, kEndOfDosFile}) {
            if (text.starts_with(filler)) text.remove_prefix(filler.size());
            if (text.ends_with(filler)) text.remove_suffix(filler.size());
        }
    }
    return text;
}

bool is_comment(std::string_view text) {
    text = trim(text);
    return text.starts_with('#') || text.starts_with("//");
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char& c : result) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    }
    return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    while (true) {
        parts.push_back(text.substr(0, text.find_first_of(separators)));
        if (parts.back().size() == text.size()) return parts;
        text.remove_prefix(parts.back().size() + 1);
    }
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts = split(text, separators);
    std::erase(parts, "");
    return parts;
}

void check_length(size_t bytes) {
    if (bytes <= kMaxProblemBytes) return;
    throw BadInput(fmt::format("the problem is over the limit of {} bytes", kMaxProblemBytes));
}

int64_t to_integer(std::string_view text, std::string_view what, int64_t least, int64_t most) {
    int64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc{} && stop == end && value >= least && value <= most) return value;
    throw BadInput(fmt::format("{} ({}) must be a whole number{}{}", what, excerpt(text),
                               least == INT64_MIN ? "" : fmt::format(" from {}", least),
                               most == INT64_MAX ? "" : fmt::format(" to {}", most)));
}

std::string sizes_text(const std::vector<int64_t>& sizes) {
    return fmt::format("{}", fmt::join(sizes, "x"));
}

}  // namespace profiler::readers
