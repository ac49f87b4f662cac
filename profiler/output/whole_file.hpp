// Writing an output file so that a failure leaves the old one whole.
#pragma once

#include <string>

namespace profiler {

// Empty if replace_file can be expected to work; else the cause.
std::string obstacle_to_replacing(const std::string& path);

// Writes a new file beside the old one and renames it, keeping links and permissions. A device or
// a pipe is written in place. Throws std::system_error.
void replace_file(const std::string& path, const std::string& text);

}  // namespace profiler
