// Words and numbers, as the page shows them.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "output/diagnostics.hpp"
#include "output/html/report_data.hpp"

namespace profiler::html {

std::string escaped(std::string_view text) {
    std::string markup;
    for (const char c : printable(text)) {
        const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
        markup += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
    return markup;
}

std::string figure(double value) {
    const double magnitude = value > 0 ? std::floor(std::log10(value)) : 2;
    return fmt::format("{:.{}f}", value, static_cast<int>(std::clamp(2 - magnitude, 0.0, 9.0)));
}

}  // namespace profiler::html
