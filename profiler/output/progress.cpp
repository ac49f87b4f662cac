#include "output/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace profiler {
namespace {

std::atomic<int> signal_seen = 0;

}  // namespace

void catch_interrupts() {
    struct sigaction action{};
    action.sa_handler = [](int signal) { signal_seen = signal; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return signal_seen != 0; }

int interrupt_status() { return 128 + signal_seen; }

void show_progress(const std::string& text) {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return;
    std::string line = text.substr(0, size.ws_col > 0 ? size.ws_col - 1 : 79);
    std::ranges::replace_if(line, [](char c) { return c < ' ' || c > '~'; }, '?');
    fmt::print(stderr, "\r{}\x1b[K", line);
}

}  // namespace profiler
