// The commands and flags of convops-profiler.
#pragma once

#include "cli/settings.hpp"

namespace profiler {

using Command = ExitStatus (*)(const Settings&);

// Fills `settings` and returns the command. After --help or --version, that is null.
Command parse_command_line(std::vector<std::string> arguments, Settings& settings);

}  // namespace profiler
