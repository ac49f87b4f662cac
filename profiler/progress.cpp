#include "progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace profiler {
namespace {

std::atomic<bool> interrupt_seen = false;

}  // namespace

void catch_interrupts() {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupt_seen = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return interrupt_seen; }

void show_progress(const std::string& text) {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return;
    std::string line = text.substr(0, size.ws_col > 0 ? size.ws_col - 1 : 79);
    std::ranges::replace_if(line, [](char c) { return c < ' ' || c > '~'; }, '?');
    fmt::print(stderr, "\r{}\x1b[K", line);
}

}  // namespace profiler
