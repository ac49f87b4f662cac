// How the emulator reports a kernel that would misbehave on a GPU.
#pragma once

#include <fmt/core.h>

namespace convops::emulator {

[[noreturn]] void abandon_launch(fmt::string_view format, fmt::format_args args);

// Ends the launch, which fails with a device error that names the block and the thread.
template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, Args... args) {
    abandon_launch(format, fmt::make_format_args(args...));
}

}  // namespace convops::emulator
