// A command's results on standard output. JSON and CSV rows are printed as they come; a table waits
// for its end, to be aligned.
#pragma once

#include "problems/layer_case.hpp"

namespace profiler {

struct Column {
    const char* key;
    const char* heading;
    const char* number_format = nullptr;  // for a column of numbers, which is aligned right
};

// Adds a column after the shape for each override that is swept.
std::vector<Column> with_swept_columns(std::vector<Column> columns, const Settings& settings);

// Prints nothing before the first row or the end, so that a refusal leaves the output empty.
class RowPrinter {
public:
    RowPrinter(Format format, std::vector<Column> columns);

    // JSON prints the whole row; the other formats, its keys that have a column.
    void add(const Json& row);

    // A row that only the table shows, such as a total.
    void annotate(const Json& row);

    // Lines for a person: above and below the table, and left out of the other formats.
    void preface(const std::string& line) { preface_ = line; }
    void finish(const std::string& closing_line = "");

private:
    void start();

    bool has_started_ = false;
    std::string preface_;
    Format format_;
    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> table_;
};

}  // namespace profiler
