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

bool is_benchdnn_descriptor(std::string_view line);
void read_benchdnn(std::string_view text, const Sink& sink);

// The shape in a descriptor such as mb1ic3ih224oc64kh7sh2ph3, for one of the library's `op` names.
Cells parse_benchdnn_descriptor(std::string_view descriptor, const std::string& op);

// What one line of a log holds.
struct LogLine {
    std::vector<std::string> problems{};
    Cells plan_flags{};
    std::string note{};
};

// These take the rest of the line, after "MIOpenDriver" and after "onednn_verbose,".
LogLine parse_miopen_command(std::string_view arguments);
LogLine parse_onednn_verbose(std::string_view record);

}  // namespace profiler::readers
