// A command's results on standard output. JSON and CSV rows are printed as they come; a table waits
// for its end, to be aligned.
#pragma once

#include "jobs.hpp"

namespace profiler {

struct Column {
    const char* key;
    const char* heading;
    const char* number_format = nullptr;  // for a column of numbers, which is aligned right
};

class Report {
public:
    Report(Format format, std::vector<Column> columns);

    // JSON prints the whole row; the other formats, its keys that have a column.
    void add(const Json& row);

    // A row that only the table shows, such as a total.
    void annotate(const Json& row);

    // Lines for a person: above and below the table, and left out of the other formats.
    void preface(const std::string& line) const;
    void finish(const std::string& closing_line = "");

private:
    Format format_;
    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> table_;
};

// The columns that tune and bench share, and the keys that fill them.
std::vector<Column> timing_columns();

// Builds timing rows, and sums them by source, weighted by count.
class Timings {
public:
    Timings(const convops::Context& context, const Settings& settings);

    Json row(const Job& job, const std::string& instance, const std::string& source,
             double seconds);

    // The total of the rows since the last one.
    Json total(const std::string& source);

private:
    static void add_rates(Json& row, double flops, double seconds, double seconds_at_peak);
    double peak(int32_t dtype);

    convops::Context context_;
    int64_t threads_;
    std::map<int32_t, double> peaks_;
    double seconds_ = 0;
    double flops_ = 0;
    double seconds_at_peak_ = 0;
};

// Whether jobs[index] is the last from its source.
bool ends_source(const std::vector<Job>& jobs, size_t index);

}  // namespace profiler
