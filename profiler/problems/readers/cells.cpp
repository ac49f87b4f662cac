// Putting a problem's cells together, and turning their text into the JSON that each key takes.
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
    check_no_thousands_mark(key, text);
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

void set_operand_value(Cells& cells, const char* role, const char* key,
                       const nlohmann::json& value) {
    std::string& text = cells.try_emplace("operands", "{}").first->second;
    nlohmann::json operands = nlohmann::json::parse(text);
    operands[role][key] = value;
    text = operands.dump();
}

}  // namespace

std::vector<Cells> combinations(const CellLists& lists) {
    constexpr size_t kMaxCombinations = 1000;
    std::vector<Cells> all(1);
    for (const auto& [name, values] : lists) {
        if (all.size() * values.size() > kMaxCombinations) {
            throw BadInput(
                fmt::format("the options' lists make over {} combinations", kMaxCombinations));
        }
        std::vector<Cells> extended;
        for (const Cells& cells : all) {
            for (const std::string& value : values) extended.emplace_back(cells)[name] = value;
        }
        all = std::move(extended);
    }
    return all;
}

bool is_dense(const std::vector<int64_t>& dims, const std::vector<int64_t>& strides,
              std::string_view layout) {
    constexpr std::array<size_t, 5> kChannelsFirst = {4, 3, 2, 1, 0};  // from the innermost
    constexpr std::array<size_t, 5> kChannelsLast = {1, 4, 3, 2, 0};
    double step = 1;
    for (const size_t i : layout == "channels_last" ? kChannelsLast : kChannelsFirst) {
        if (i >= dims.size()) continue;
        if (dims[i] > 1 && static_cast<double>(strides[i]) != step) return false;
        step *= static_cast<double>(dims[i]);
    }
    return true;
}

void set_operand(Cells& cells, const char* role, const char* key, const std::string& name) {
    set_operand_value(cells, role, key, name);
}

void set_operand_strides(Cells& cells, const char* role, const std::vector<int64_t>& strides) {
    set_operand_value(cells, role, "strides", strides);
}

std::string problem_json(const Cells& cells) {
    std::vector<std::string> members;
    for (const auto& [key, text] : cells) {
        members.push_back(string_json("a key", key) + ":" + value_json(key, text));
    }
    return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace profiler::readers
