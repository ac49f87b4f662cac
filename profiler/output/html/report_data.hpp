// What the page shows, and its drawing as HTML with no script and no outside file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace profiler::html {

// Another way to run a layer. Its time is 0 if it was not measured.
struct Alternative {
    std::string kernel;
    double ms = 0;
};

struct LayerResult {
    std::string name;
    std::string shape;
    std::string setting;  // the dtype, layout and math
    std::string instance;
    double count = 1;
    double ms = 0;
    double flops = 0;
    double bytes = 0;
    double percent_of_peak = 0;
    Alternative untuned{};
    Alternative peer{};

    double gflops() const { return flops / ms / 1e6; }
};

// The steps of one kind in a network.
struct KindResult {
    std::string name;
    int64_t steps = 0;
    double ms = 0;
    double percent_of_time = 0;
};

// Its steps are among the layers.
struct NetworkResult {
    std::string name;
    std::string shape;
    double ms = 0;  // of a whole run
    std::vector<KindResult> kinds{};
};

struct ReportData {
    std::string setting;  // the device and the version
    std::string caveat;
    std::string peer_name;
    double bandwidth = 0;  // bytes per second
    std::vector<LayerResult> layers;
    std::vector<NetworkResult> networks;
};

std::string render(const ReportData& data);

// An SVG element, or nothing if no layer multiplies.
std::string render_roofline(const ReportData& data);

// Text that stays text, in an element or an attribute.
std::string escaped(std::string_view text);

// With three significant digits, or all of those before the point.
std::string figure(double value);

}  // namespace profiler::html
