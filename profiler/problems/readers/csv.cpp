// CSV with the problem keys as columns, as spreadsheets and data frames save it.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr int kMaxTitleLines = 10;
constexpr std::array kTellingKeys = {"op", "input", "kernel", "out_channels", "output_size"};

using Row = std::vector<std::string>;

// The row that starts on the current line. A quoted cell may take further lines, and keeps the
// spaces inside its quotes.
Row take_row(Lines& lines, char separator) {
    Row row(1);
    size_t bytes = 0;
    size_t quoted_bytes = 0;  // of the last cell
    const auto end_cell = [&] {
        std::string& cell = row.back();
        cell = cell.substr(0, quoted_bytes) + std::string(trim(cell.substr(quoted_bytes)));
        quoted_bytes = 0;
    };
    for (bool in_quotes = false;;) {
        const std::string_view line = lines.text();
        check_length(bytes += line.size() + 1);
        for (size_t i = 0; i < line.size(); ++i) {
            if (line[i] == separator && !in_quotes) {
                end_cell();
                row.emplace_back();
            } else if (in_quotes && line.substr(i).starts_with("\"\"")) {
                row.back() += line[i++];
            } else if (line[i] == '"' && (in_quotes || trim(row.back()).empty())) {
                if (!in_quotes) row.back().clear();
                quoted_bytes = row.back().size();
                in_quotes = !in_quotes;
            } else {
                row.back() += line[i];
            }
        }
        if (!in_quotes) break;
        if (!lines.next()) throw BadInput("a quoted cell is not closed");
        row.back() += '\n';
    }
    end_cell();
    return row;
}

// "Out Channels" is out_channels.
Row as_keys(Row row) {
    for (std::string& cell : row) {
        cell = lower(trim(cell));
        std::ranges::replace_if(cell, [](char c) { return c == ' ' || c == '-'; }, '_');
    }
    return row;
}

bool is_header(const Row& row) {
    return std::ranges::count_if(as_keys(row), [](const std::string& key) {
               return std::ranges::find(kTellingKeys, key) != kTellingKeys.end();
           }) >= 2;
}

// Leaves `lines` on the header, and returns its separator.
std::optional<char> find_header(Lines& lines) {
    for (int skipped = 0; skipped <= kMaxTitleLines && lines.next_filled(); ++skipped) {
        for (const char separator : {',', ';', '\t', '|'}) {
            Lines alone(lines.text());
            alone.next();
            try {
                if (is_header(take_row(alone, separator))) return separator;
            } catch (const BadInput&) {
                continue;
            }
        }
    }
    return std::nullopt;
}

// Where commas do not separate cells, they may be decimal commas, and points may mark thousands.
void read_local_number(const std::string& key, std::string& cell) {
    if (key == "alpha" || key == "beta") {
        std::ranges::replace(cell, ',', '.');
        return;
    }
    const std::string whole = cell.substr(0, cell.find_first_not_of("-0123456789"));
    const bool is_padding = key.find("pad") != std::string::npos;
    if (is_padding && cell == whole + ",0") {
        throw BadInput(fmt::format("{0} ({1}) could be one number or two: write {2} or {2}x0", key,
                                   excerpt(cell), whole));
    }
    if (key != "name" && cell == whole + ".000") {
        throw BadInput(fmt::format("{0} ({1}) could be {2} or {2}000", key, excerpt(cell), whole));
    }
}

Cells pair_up(const Row& keys, Row row, char separator) {
    Cells cells;
    for (size_t i = 0; i < row.size(); ++i) {
        std::string& cell = row[i];
        if (i >= keys.size() || keys[i] != "name" || trim(cell).empty()) {
            cell = std::string(trim(cell));
        }
        const bool is_row_label = i == 0 && keys[0].empty();  // of a data frame
        if (cell.empty() || is_row_label) continue;
        if (i >= keys.size() || keys[i].empty()) {
            throw BadInput(
                fmt::format("cell {} ({}) has no column in the header{}", i + 1, excerpt(cell),
                            separator == ',' ? "; a list with commas needs quotes" : ""));
        }
        // This is how --csv keeps a spreadsheet from running a cell as a formula.
        if (cell.starts_with('\'') && looks_like_formula(cell)) cell.erase(0, 1);
        if (separator != ',') read_local_number(keys[i], cell);
        if (!cells.emplace(keys[i], cell).second) {
            throw BadInput(fmt::format("column {} is given twice", excerpt(keys[i])));
        }
    }
    return cells;
}

}  // namespace

bool is_csv(std::string_view text) {
    Lines lines(text);
    return find_header(lines).has_value();
}

void read_csv(std::string_view text, const Sink& sink) {
    Lines lines(text);
    const char separator = find_header(lines).value_or(',');
    Row keys = as_keys(take_row(lines, separator));
    while (lines.next_filled()) {
        Entry entry{.line = lines.number(), .json = {}};
        try {
            const Row row = take_row(lines, separator);
            if (is_header(row)) {  // of a file that was appended
                keys = as_keys(row);
            } else if (const Cells cells = pair_up(keys, row, separator); !cells.empty()) {
                entry.json = problem_json(cells);
            }
        } catch (const BadInput& fault) {
            sink.reject(entry.line, fault.what());
        }
        if (!entry.json.empty()) sink.take(entry);
    }
}

}  // namespace profiler::readers
