// From typed text to the JSON value that its key takes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr std::array kListKeys = {"input",   "kernel",      "stride",         "dilation", "pad",
                                  "pad_end", "output_size", "output_padding", "output"};
constexpr std::array kTextKeys = {"name", "why", "fill", "view"};

std::string string_json(const std::string& key, std::string_view text) {
    try {
        return nlohmann::json(text).dump();
    } catch (const nlohmann::json::type_error&) {
        throw BadInput(fmt::format("{} ({}) must be UTF-8", key, excerpt(text)));
    }
}

// "3", "3x3", "3,3", "3 3", "[3, 3]" or "(3,)"
std::string list_json(const std::string& key, std::string_view text) {
    std::string_view inner = text;
    // With no comma, "(1)" may be a spreadsheet's way to write -1.
    const bool is_tuple =
        inner.starts_with('(') && inner.ends_with(')') && inner.find(',') != std::string_view::npos;
    if (is_tuple || (inner.starts_with('[') && inner.ends_with(']'))) {
        inner = trim(inner.substr(1, inner.size() - 2));
        if (inner.ends_with(',')) inner.remove_suffix(1);
    }
    std::vector<int64_t> sizes;
    for (const std::string_view part : split(inner, "xX,;")) {
        for (std::string_view word : split(trim(part), " ")) {
            // Spreadsheets and data frames write 3 as 3.0.
            const size_t point = word.find_last_not_of('0');
            if (point != std::string_view::npos && word[point] == '.') word = word.substr(0, point);
            const char* end = word.data() + word.size();
            const auto [stop, error] = std::from_chars(word.data(), end, sizes.emplace_back());
            if (error == std::errc{} && stop == end) continue;
            throw BadInput(fmt::format("{} ({}) must be whole numbers, such as {}", key,
                                       excerpt(text), key == "input" ? "1x64x56x56" : "3 or 3x5"));
        }
    }
    return fmt::format("[{}]", fmt::join(sizes, ","));
}

std::string value_json(const std::string& key, const std::string& text) {
    if (std::ranges::find(kListKeys, key) != kListKeys.end()) return list_json(key, text);
    if (std::ranges::find(kTextKeys, key) != kTextKeys.end()) return string_json(key, text);
    const std::string word = lower(text);
    if (word == "true" || word == "yes") return "true";
    if (word == "false" || word == "no") return "false";
    if (nlohmann::json::accept(text)) return text;
    double number = 0;  // JSON has no ".5" or "064"
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    if (error == std::errc{} && stop == end && std::isfinite(number)) {
        return fmt::format("{}", number);
    }
    return string_json(key, text);
}

}  // namespace

std::string problem_json(const Cells& cells) {
    std::vector<std::string> members;
    for (const auto& [key, text] : cells) {
        members.push_back(string_json("a key", key) + ":" + value_json(key, text));
    }
    return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace profiler::readers
