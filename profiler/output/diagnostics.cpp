#include "output/diagnostics.hpp"

#include <algorithm>
#include <cstdio>

namespace profiler {

void warn(const std::string& message) {
    std::fputs(("convops-profiler: " + printable(message) + "\n").c_str(), stderr);
}

std::string printable(std::string_view text) {
    std::string result(text);
    std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return result;
}

std::string excerpt(std::string_view text) {
    constexpr size_t kMaxBytes = 60;
    std::string result = printable(text.substr(0, kMaxBytes));
    std::ranges::replace_if(result, [](unsigned char c) { return c > 0x7f; }, '?');
    return '"' + result + (text.size() > kMaxBytes ? "...\"" : "\"");
}

}  // namespace profiler
