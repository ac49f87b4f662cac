// A line of progress on a terminal, and Ctrl-C.
#pragma once

#include <string>

namespace profiler {

// From now on the first SIGINT or SIGTERM only sets a flag. A second one ends the process.
void catch_interrupts();
bool interrupted();

// What a shell reports for a program that this signal ended.
int interrupt_status();

// Rewrites the last line of standard error, if that is a terminal. An empty text clears it.
void show_progress(const std::string& text);

}  // namespace profiler
