#include "output/row_printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "problems/readers/text.hpp"

namespace profiler {
namespace {

std::string csv_cell(const Json& value) {
    if (value.is_null()) return "";
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_string() && readers::looks_like_formula(text)) text.insert(0, "'");
    const bool is_plain = text.find_first_of(",;\"\r\n") == std::string::npos &&
                          !readers::is_comment(text) && readers::trim(text) == text;
    if (is_plain) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

std::string table_cell(const Json& value, const Column& column) {
    if (value.is_null()) return "";
    if (value.is_number() && column.number_format) {
        return fmt::format(fmt::runtime(column.number_format), value.get<double>());
    }
    return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

size_t characters(const std::string& utf8) {
    return std::ranges::count_if(utf8, [](char c) { return (c & 0xc0) != 0x80; });
}

void print_line(const std::string& line) {
    std::fwrite(line.data(), 1, line.size(), stdout);
    if (std::fputc('\n', stdout) == EOF || std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
}

}  // namespace

std::vector<Column> with_swept_columns(std::vector<Column> columns, const Settings& settings) {
    const auto is_shape = [](const Column& column) { return std::string(column.key) == "shape"; };
    for (const Column column : {Column{"threads", "threads", "{:.0f}"},
                                {"layout", "layout"},
                                {"dtype", "dtype"},
                                {"direction", "direction"},
                                {"batch", "batch", "{:.0f}"}}) {
        if (!settings.sweeps(column.key)) continue;
        columns.insert(std::ranges::find_if(columns, is_shape) + 1, column);
    }
    return columns;
}

RowPrinter::RowPrinter(Format format, std::vector<Column> columns)
    : format_(format), columns_(std::move(columns)) {
    std::vector<std::string>& headings = table_.emplace_back();
    for (const Column& column : columns_) {
        headings.emplace_back(format_ == Format::kCsv ? column.key : column.heading);
    }
}

void RowPrinter::start() {
    if (std::exchange(has_started_, true)) return;
    if (format_ == Format::kCsv) print_line(fmt::format("{}", fmt::join(table_.front(), ",")));
    if (format_ == Format::kTable && !preface_.empty()) print_line(preface_ + "\n");
}

void RowPrinter::add(const Json& row) {
    start();
    if (format_ == Format::kJson) {
        print_line(row.dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    if (format_ == Format::kCsv) {
        std::vector<std::string> cells;
        cells.reserve(columns_.size());
        for (const Column& column : columns_) {
            cells.push_back(csv_cell(row.value(column.key, Json())));
        }
        print_line(fmt::format("{}", fmt::join(cells, ",")));
    }
    annotate(row);
}

void RowPrinter::annotate(const Json& row) {
    if (format_ != Format::kTable) return;
    std::vector<std::string>& cells = table_.emplace_back();
    for (const Column& column : columns_) {
        cells.push_back(table_cell(row.value(column.key, Json()), column));
    }
}

void RowPrinter::finish(const std::string& closing_line) {
    start();
    if (format_ != Format::kTable) return;
    // A column that no row fills is left out.
    std::vector<size_t> widths(columns_.size());
    for (size_t i = 0; i < widths.size(); ++i) {
        for (size_t r = 1; r < table_.size(); ++r) {
            widths[i] = std::max(widths[i], characters(table_[r][i]));
        }
        if (widths[i] > 0) widths[i] = std::max(widths[i], characters(table_[0][i]));
    }
    for (size_t r = 0; r < table_.size() && table_.size() > 1; ++r) {
        std::string line;
        for (size_t i = 0; i < widths.size(); ++i) {
            if (widths[i] == 0) continue;
            const std::string& cell = table_[r][i];
            const std::string padding(widths[i] - characters(cell), ' ');
            line += (columns_[i].number_format ? padding + cell : cell + padding) + "  ";
        }
        print_line(line.substr(0, line.find_last_not_of(' ') + 1));
    }
    if (!closing_line.empty()) print_line((table_.size() > 1 ? "\n" : "") + closing_line);
}

}  // namespace profiler
