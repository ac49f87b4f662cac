// The reader of each format. One that takes a single line throws BadInput for a fault in it.
#pragma once

#include <vector>

#include "problems/readers/reader.hpp"
#include "problems/readers/text.hpp"

namespace profiler::readers {

// Objects one after another, on any number of lines each, or arrays of them.
void read_json(std::string_view text, const Sink& sink);

// Whether one of the first lines is a header of problem keys.
bool is_csv(std::string_view text);
void read_csv(std::string_view text, const Sink& sink);

// Whether some line is one that read_log knows.
bool is_log(std::string_view text);
void read_log(std::string_view text, const Sink& sink);

// A batch file of benchdnn: descriptors, with or without options between them.
void read_benchdnn(std::string_view text, const Sink& sink);

// A line of a log, cut at the mark that tells which tool it comes from.
struct LogLine {
    std::string before;  // in lower case, the mark included
    std::string after;
    Lines& lines;  // for a record of several lines
    const Sink& sink;
};

// What a record of a log holds.
struct LogRecord {
    std::vector<std::string> problems{};
    Cells plan_flags{};
    std::vector<std::string> notes{};
    bool is_run = true;  // a search for an algorithm is not, and adds nothing to the count
};

LogRecord parse_benchdnn_command(const LogLine& line);
LogRecord parse_ckprofiler_command(const LogLine& line);
LogRecord parse_cudnn_dump(const LogLine& line);
LogRecord parse_miopen_command(const LogLine& line);
LogRecord parse_onednn_verbose(const LogLine& line);

// Whether the text can be the arguments of that program.
bool is_benchdnn_command(std::string_view arguments);
bool is_ckprofiler_command(std::string_view arguments);
bool is_miopen_command(std::string_view arguments);

// Whether the strides are those of "channels_first" or "channels_last", as `layout` says.
bool is_dense(const std::vector<int64_t>& dims, const std::vector<int64_t>& strides,
              std::string_view layout);

// Gives one operand a dtype or a layout of its own, or strides.
void set_operand(Cells& cells, const char* role, const char* key, const std::string& name);
void set_operand_strides(Cells& cells, const char* role, const std::vector<int64_t>& strides);

}  // namespace profiler::readers
