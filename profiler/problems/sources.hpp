// What an argument in the place of PROBLEMS stands for.
#pragma once

#include <string>
#include <vector>

namespace profiler {

struct Source {
    std::string label;  // the file or suite, "stdin" or "inline"
    std::string bytes;
};

// Throws BadInput if it cannot be read, or is too large.
Source read_file(const std::string& path);

// A file takes precedence over a suite of the same name.
Source read_source(const std::string& argument);

// Or an ONNX model. By its extension or its start. Only a regular file is looked at: a pipe can be
// read but once.
bool is_graph_file(const std::string& argument);

// "convnext_tiny, dcgan, ..."
std::string suite_names();

}  // namespace profiler
