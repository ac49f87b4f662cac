#include "report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace profiler {
namespace {

std::string csv_cell(const Json& value) {
    if (value.is_null()) return "";
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    // A spreadsheet would run text that begins like a formula.
    if (value.is_string() && text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
    if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

std::string table_cell(const Json& value, const Column& column) {
    if (value.is_null()) return "";
    if (value.is_number() && column.number_format) {
        return fmt::format(fmt::runtime(column.number_format), value.get<double>());
    }
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return text;
}

size_t characters(const std::string& utf8) {
    return std::ranges::count_if(utf8, [](char c) { return (c & 0xc0) != 0x80; });
}

void print_line(const std::string& line) {
    fmt::print("{}\n", line);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
}

}  // namespace

Report::Report(Format format, std::vector<Column> columns)
    : format_(format), columns_(std::move(columns)) {
    std::vector<std::string>& headings = table_.emplace_back();
    for (const Column& column : columns_) {
        headings.emplace_back(format_ == Format::kCsv ? column.key : column.heading);
    }
    if (format_ == Format::kCsv) print_line(fmt::format("{}", fmt::join(headings, ",")));
}

void Report::add(const Json& row) {
    if (format_ == Format::kJson)
        print_line(row.dump(-1, ' ', false, Json::error_handler_t::replace));
    if (format_ == Format::kCsv) {
        std::vector<std::string> cells;
        cells.reserve(columns_.size());
        for (const Column& column : columns_)
            cells.push_back(csv_cell(row.value(column.key, Json())));
        print_line(fmt::format("{}", fmt::join(cells, ",")));
    }
    annotate(row);
}

void Report::annotate(const Json& row) {
    if (format_ != Format::kTable) return;
    std::vector<std::string>& cells = table_.emplace_back();
    for (const Column& column : columns_) {
        cells.push_back(table_cell(row.value(column.key, Json()), column));
    }
}

void Report::preface(const std::string& line) const {
    if (format_ == Format::kTable) print_line(line + "\n");
}

void Report::finish(const std::string& closing_line) {
    if (format_ != Format::kTable) return;
    // A column that no row fills is left out.
    std::vector<size_t> widths(columns_.size());
    for (size_t i = 0; i < widths.size(); ++i) {
        for (size_t r = 1; r < table_.size(); ++r)
            widths[i] = std::max(widths[i], characters(table_[r][i]));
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

std::vector<Column> timing_columns() {
    return {{"name", "name"},
            {"shape", "problem"},
            {"count", "count", "{:.0f}"},
            {"instance", "instance"},
            {"source", "source"},
            {"ms", "ms", "{:.4f}"},
            {"gflops", "GFLOP/s", "{:.1f}"},
            {"percent_of_peak", "of peak", "{:.0f}%"}};
}

Timings::Timings(const convops::Context& context, const Settings& settings)
    : context_(context), threads_(settings.threads) {}

double Timings::peak(int32_t dtype) {
    if (!peaks_.contains(dtype)) peaks_[dtype] = context_.measure_peak(dtype, threads_);
    return peaks_[dtype];
}

void Timings::add_rates(Json& row, double flops, double seconds, double seconds_at_peak) {
    row["ms"] = seconds * 1e3;
    if (flops == 0 || seconds == 0) return;
    row["gflops"] = flops / seconds / 1e9;
    row["percent_of_peak"] = 100 * seconds_at_peak / seconds;
}

Json Timings::row(const Job& job, const std::string& instance, const std::string& source,
                  double seconds) {
    Json row = {{"name", job.name},
                {"shape", job.summary()},
                {"count", job.count},
                {"instance", instance},
                {"source", source}};
    const double flops = job.flops();
    const double at_peak = flops == 0 ? 0 : flops / peak(job.problem.operand(CONVOPS_INPUT).dtype);
    add_rates(row, flops, seconds, at_peak);
    const auto count = static_cast<double>(job.count);
    seconds_ += count * seconds;
    flops_ += count * flops;
    seconds_at_peak_ += count * at_peak;
    return row;
}

Json Timings::total(const std::string& source) {
    Json row = {{"name", "total"}, {"shape", source + ", weighted by count"}};
    add_rates(row, flops_, seconds_, seconds_at_peak_);
    seconds_ = flops_ = seconds_at_peak_ = 0;
    return row;
}

bool ends_source(const std::vector<Job>& jobs, size_t index) {
    return index + 1 == jobs.size() || jobs[index + 1].source != jobs[index].source;
}

}  // namespace profiler
