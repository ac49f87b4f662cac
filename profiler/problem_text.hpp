// Finding the problems in a file's bytes, each with the line that it starts on.
#pragma once

#include <string>
#include <vector>

namespace profiler {

struct ProblemText {
    std::string json;
    int line;
};

// Takes JSON objects one after another, on any number of lines each, or one array of them. Byte
// order marks, UTF-16, any line ending, and comments after # or // are accepted.
std::vector<ProblemText> split_problems(std::string bytes, const std::string& source);

}  // namespace profiler
