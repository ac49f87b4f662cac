// The page's headline figures and tables.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "output/html/report_data.hpp"

namespace profiler::html {
namespace {

constexpr const char* kStyle =
#include "style.inc"
    ;

using Other = Alternative LayerResult::*;

// The other's total time over ours, on the layers that have both; 0 if none has.
double total_ratio(const ReportData& data, Other other) {
    double ours = 0;
    double theirs = 0;
    for (const LayerResult& layer : data.layers) {
        if ((layer.*other).ms == 0) continue;
        ours += layer.count * layer.ms;
        theirs += layer.count * (layer.*other).ms;
    }
    return ours == 0 ? 0 : theirs / ours;
}

double total_ms(const ReportData& data) {
    double total = 0;
    for (const LayerResult& layer : data.layers) total += layer.count * layer.ms;
    return total;
}

std::string tiles(const ReportData& data) {
    const double ms = total_ms(data);
    double flops = 0;
    double percent = 0;
    for (const LayerResult& layer : data.layers) {
        flops += layer.count * layer.flops;
        percent += layer.count * layer.ms * layer.percent_of_peak / ms;
    }
    std::string markup;
    const auto tile = [&](const std::string& value, const std::string& meaning) {
        markup += fmt::format("<div><b>{}</b>{}</div>", value, escaped(meaning));
    };
    for (const NetworkResult& network : data.networks) {
        tile(figure(network.ms) + " ms", "for a run of " + network.name);
    }
    if (data.networks.empty()) tile(figure(ms) + " ms", "in all, weighted by count");
    if (flops > 0) {
        tile(figure(flops / ms / 1e6) + " GFLOP/s", fmt::format("{:.0f}% of the peak", percent));
    }
    if (const double gain = total_ratio(data, &LayerResult::untuned); gain > 0) {
        tile(fmt::format("{:.2f}&times;", gain), "as fast as without tuning");
    }
    if (const double ratio = total_ratio(data, &LayerResult::peer); ratio > 0) {
        tile(fmt::format("{:.2f}&times;", ratio), "as fast as " + data.peer_name);
    }
    return "<div class=\"tiles\">" + markup + "</div>\n";
}

std::string section(const std::string& title, const std::string& explanation,
                    const std::string& body = "") {
    return fmt::format("<h2>{}</h2>\n<p>{}</p>\n<div class=\"scroll\">{}</div>\n", escaped(title),
                       explanation, body);
}

std::string numbers(const char* tag, std::initializer_list<std::string> cells) {
    std::string markup;
    for (const std::string& cell : cells) {
        markup += fmt::format(R"(<{0} class="number">{1}</{0}>)", tag, cell);
    }
    return markup;
}

bool has_one_setting(const ReportData& data) {
    return std::ranges::all_of(data.layers, [&](const LayerResult& layer) {
        return layer.setting == data.layers.front().setting;
    });
}

// A setting that all layers share stands once, under the title.
std::string start_of_row(const LayerResult& layer, bool with_setting) {
    return fmt::format(R"(<tr><td title="{0}">{0}</td><td class="faint">{1}{2}</td>)",
                       escaped(layer.name), escaped(layer.shape),
                       with_setting ? "<small>" + escaped(layer.setting) + "</small>" : "");
}

// Of an instance's name, the last part tells it from the others for the same layer.
std::string kernel_cell(const std::string& name, bool is_instance) {
    const std::string shown = is_instance ? name.substr(name.rfind('.') + 1) : name;
    return fmt::format(R"(<td class="faint" title="{}">{}</td>)", escaped(name), escaped(shown));
}

std::string bar_cell(double percent) {
    return fmt::format(R"(<td><div class="track"><i style="width:{:.1f}%"></i></div></td>)",
                       percent);
}

std::string kind_section(const NetworkResult& network) {
    std::string markup = "<table><tr><th>Kind</th>" + numbers("th", {"Steps", "ms", "Share"}) +
                         "<th class=\"chart\"></th></tr>\n";
    for (const KindResult& kind : network.kinds) {
        markup += "<tr><td>" + escaped(kind.name) + "</td>" +
                  numbers("td", {std::to_string(kind.steps), figure(kind.ms),
                                 fmt::format("{:.1f}%", kind.percent_of_time)}) +
                  bar_cell(kind.percent_of_time) + "</tr>\n";
    }
    return section(
        "Where the time goes in " + network.name,
        "On " + escaped(network.shape) +
            ". Each step is timed inside the network, with the nodes that are fused into it.",
        markup + "</table>");
}

std::string time_section(const ReportData& data) {
    const double total = std::max(total_ms(data), 1e-12);
    double longest = 1e-12;
    for (const LayerResult& layer : data.layers) {
        longest = std::max(longest, layer.count * layer.ms);
    }
    const bool with_setting = !has_one_setting(data);
    std::string markup = "<table><tr><th>Layer</th><th>Problem</th>" +
                         numbers("th", {"Count", "ms", "Share"}) + "<th class=\"chart\"></th>" +
                         numbers("th", {"GFLOP/s", "Of peak", "GB/s"}) + "<th>Instance</th></tr>\n";
    for (const LayerResult& layer : data.layers) {
        const double weighted = layer.count * layer.ms;
        const bool multiplies = layer.flops > 0;
        markup += start_of_row(layer, with_setting);
        markup += numbers("td", {fmt::format("{:.0f}", layer.count), figure(layer.ms),
                                 fmt::format("{:.1f}%", 100 * weighted / total)});
        markup += bar_cell(100 * weighted / longest);
        markup += numbers("td", {multiplies ? figure(layer.gflops()) : "",
                                 multiplies ? fmt::format("{:.0f}%", layer.percent_of_peak) : "",
                                 figure(layer.bytes / layer.ms / 1e6)});
        markup += kernel_cell(layer.instance, true) + "</tr>\n";
    }
    return section("Time per layer", "A bar is the time of one run, multiplied by the count.",
                   markup + "</table>");
}

// Bars grow from the middle on a logarithmic scale, so that 2x and 0.5x look alike.
std::string comparison_table(const ReportData& data, Other other, const std::string& heading) {
    const auto octaves = [&](const LayerResult& layer) {
        return std::log2((layer.*other).ms / layer.ms);
    };
    double widest = 0.5;
    for (const LayerResult& layer : data.layers) {
        if ((layer.*other).ms > 0) widest = std::max(widest, std::abs(octaves(layer)));
    }
    const bool with_setting = !has_one_setting(data);
    std::string markup = "<table><tr><th>Layer</th><th>Problem</th>" +
                         numbers("th", {"ms", heading + " ms", "Ratio"}) +
                         "<th class=\"chart\"></th><th>" + heading + " kernel</th></tr>\n";
    for (const LayerResult& layer : data.layers) {
        const Alternative& theirs = layer.*other;
        markup += start_of_row(layer, with_setting);
        if (theirs.ms == 0) {
            markup += numbers("td", {figure(layer.ms), "", "", ""});
        } else {
            const double reach = 50 * octaves(layer) / widest;
            markup += numbers("td", {figure(layer.ms), figure(theirs.ms),
                                     fmt::format("{:.2f}&times;", theirs.ms / layer.ms)});
            markup +=
                fmt::format(R"(<td><div class="track centred"><i class="{}" )"
                            R"(style="left:{:.1f}%;width:{:.1f}%"></i></div></td>)",
                            reach < 0 ? "loss" : "win", 50 + std::min(reach, 0.0), std::abs(reach));
        }
        markup += kernel_cell(theirs.kernel, other == &LayerResult::untuned) + "</tr>\n";
    }
    return markup + "</table>";
}

std::string roofline_section(const ReportData& data) {
    const std::string plot = render_roofline(data);
    if (plot.empty()) return section("Roofline", "No layer has multiply-adds to plot.");
    return section("Roofline",
                   "A dot's area grows with the layer's share of the time. Both roofs were "
                   "measured in this run. A layer can pass the sloping one when its operands stay "
                   "in a cache, and the flat one when its kernel skips multiplications.",
                   plot);
}

std::string tuning_section(const ReportData& data) {
    if (total_ratio(data, &LayerResult::untuned) == 0) {
        return section("Gain from tuning",
                       "No layer's instance came from the tuning db. Run "
                       "<code>convops-profiler tune</code> on them first.");
    }
    return section("Gain from tuning",
                   "The time of the cost model's own choice over that of the tuned instance.",
                   comparison_table(data, &LayerResult::untuned, "Untuned"));
}

std::string peer_section(const ReportData& data) {
    if (!data.networks.empty()) return "";  // peers race single layers
    if (data.peer_name.empty()) {
        return section("Against a peer",
                       "No peer was raced. <code>convops-profiler bench --against onednn</code>, "
                       "or <code>cudnn</code>, adds one.");
    }
    return section("Against " + data.peer_name,
                   "The peer's time over that of libconvops. Bars to the right are wins.",
                   comparison_table(data, &LayerResult::peer, "Peer"));
}

}  // namespace

std::string render(const ReportData& data) {
    std::string markup = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>libconvops profile</title>
<style>
{}</style>
</head>
<body>
<h1>libconvops profile</h1>
<p>{}</p>
)",
                                     kStyle, escaped(data.setting));
    if (!data.layers.empty() && has_one_setting(data)) {
        markup += "<p>" + escaped(data.layers.front().setting) + "</p>\n";
    }
    if (!data.caveat.empty()) markup += "<p class=\"caveat\">" + escaped(data.caveat) + "</p>\n";
    markup += tiles(data);
    for (const NetworkResult& network : data.networks) markup += kind_section(network);
    return markup + time_section(data) + roofline_section(data) + tuning_section(data) +
           peer_section(data) + "</body>\n</html>\n";
}

}  // namespace profiler::html
