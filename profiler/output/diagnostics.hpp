// How the profiler tells of trouble.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace profiler {

// With the control characters replaced, so that a file's text cannot drive the terminal.
std::string printable(std::string_view text);

// A fault in what the user gave. It ends the program with ExitStatus::kBadInput.
class BadInput : public std::runtime_error {
public:
    // A file's NUL would cut the message short.
    explicit BadInput(std::string_view message) : std::runtime_error(printable(message)) {}
};

// One line on standard error.
void warn(const std::string& message);

// The start of a user's text, in quotes.
std::string excerpt(std::string_view text);

}  // namespace profiler
