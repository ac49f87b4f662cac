// Each layer's speed against its arithmetic intensity, under the device's two limits.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "output/html/report_data.hpp"

namespace profiler::html {
namespace {

constexpr double kWidth = 1100;
constexpr double kHeight = 440;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 16;
constexpr double kTop = 28;  // the legend is above
constexpr double kBottom = kHeight - 48;
constexpr size_t kMaxLabels = 12;

// From values to pixels, logarithmically.
struct Scale {
    double least;
    double most;
    double from;
    double to;

    double operator()(double value) const {
        return from + (to - from) * std::log(value / least) / std::log(most / least);
    }

    std::vector<double> ticks() const {
        std::vector<double> values;
        const auto first = static_cast<int>(std::floor(std::log10(least)));
        for (int power = first; std::pow(10, power) <= most; ++power) {
            for (const int step : {1, 2, 5}) {
                const double value = step * std::pow(10, power);
                const bool fits = step == 1 || most / least < 1e4;
                if (fits && value >= least && value <= most) values.push_back(value);
            }
        }
        return values;
    }
};

struct Dot {
    const LayerResult* layer;
    double x;
    double y;
    double radius;
};

struct Box {
    double left, top, right, bottom;

    bool meets(const Box& other) const {
        return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
    }
};

double intensity(const LayerResult& layer) { return layer.flops / layer.bytes; }

std::string text(double x, double y, const char* anchor, const std::string& words,
                 const std::string& attributes = "") {
    return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", x, y,
                       anchor, attributes, escaped(words));
}

std::string turned(double degrees, double x, double y) {
    return fmt::format(" transform=\"rotate({:.1f} {:.1f} {:.1f})\"", degrees, x, y);
}

std::string axes(const Scale& x, const Scale& y) {
    std::string svg;
    for (const double tick : x.ticks()) {
        svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", x(tick), kTop, kBottom);
        svg += text(x(tick), kBottom + 18, "middle", fmt::format("{:g}", tick));
    }
    for (const double tick : y.ticks()) {
        svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y(tick), kRight);
        svg += text(kLeft - 8, y(tick) + 4, "end", fmt::format("{:g}", tick));
    }
    const double middle = (kTop + kBottom) / 2;
    return svg + text((kLeft + kRight) / 2, kHeight - 6, "middle", "FLOP per byte of operands") +
           text(12, middle, "middle", "GFLOP/s", turned(-90, 12, middle));
}

// The sloping roof runs from the box's lower left corner to its upper right, and the flat one on.
std::string roofs(const Box& slope, double peak, double bandwidth) {
    return fmt::format(R"(<path class="roof" d="M{:.1f} {:.1f}L{:.1f} {:.1f}H{}"/>)", slope.left,
                       slope.bottom, slope.right, slope.top, kRight) +
           text(kRight, kTop - 10, "end",
                fmt::format("Roofs: memory, {} GB/s; peak, {} GFLOP/s", figure(bandwidth),
                            figure(peak)),
                " class=\"strong\"");
}

// Boxes that cover both roofs.
std::vector<Box> roof_cover(const Box& slope) {
    constexpr int kPieces = 64;
    constexpr double kHalfStroke = 2;
    const double run = (slope.right - slope.left) / kPieces;
    const double rise = (slope.bottom - slope.top) / kPieces;
    std::vector<Box> boxes = {
        {slope.right, slope.top - kHalfStroke, kRight, slope.top + kHalfStroke}};
    for (int i = 0; i < kPieces; ++i) {
        boxes.push_back({slope.left + i * run, slope.bottom - (i + 1) * rise - kHalfStroke,
                         slope.left + (i + 1) * run, slope.bottom - i * rise + kHalfStroke});
    }
    return boxes;
}

// Names for the largest dots, where one fits without covering anything.
std::string labels(const std::vector<Dot>& dots, std::vector<Box> taken) {
    constexpr double kLetter = 7.4;  // pixels of the monospaced font; a wider letter has more bytes
    constexpr double kLine = 15;
    for (const auto& [layer, x, y, r] : dots) taken.push_back({x - r, y - r, x + r, y + r});
    std::string svg;
    for (size_t i = 0; i < std::min(dots.size(), kMaxLabels); ++i) {
        const auto& [layer, x, y, r] = dots[i];
        const double width = kLetter * static_cast<double>(layer->name.size());
        for (const auto& [left, top] : {std::pair{x + r + 3, y - kLine / 2},
                                        {x - r - 3 - width, y - kLine / 2},
                                        {x - width / 2, y + r + 1},
                                        {x - width / 2, y - r - 1 - kLine}}) {
            const Box box{left, top, left + width, top + kLine};
            if (box.left < kLeft || box.right > kRight || box.top < kTop || box.bottom > kBottom ||
                std::ranges::any_of(taken, [&](const Box& other) { return box.meets(other); })) {
                continue;
            }
            taken.push_back(box);
            svg +=
                text(left + width / 2, box.bottom - 3.5, "middle", layer->name, " class=\"label\"");
            break;
        }
    }
    return svg;
}

}  // namespace

std::string render_roofline(const ReportData& data) {
    std::vector<const LayerResult*> layers;
    double peak = 0;  // the highest, where dtypes or thread counts differ
    for (const LayerResult& layer : data.layers) {
        if (layer.flops == 0 || layer.percent_of_peak == 0) continue;
        layers.push_back(&layer);
        peak = std::max(peak, layer.gflops() * 100 / layer.percent_of_peak);
    }
    if (layers.empty()) return "";
    const auto weight = [](const LayerResult* layer) { return layer->count * layer->ms; };
    std::ranges::stable_sort(layers, std::greater(), weight);

    const double bandwidth = data.bandwidth / 1e9;
    Scale x{peak / bandwidth / 4, peak / bandwidth * 4, kLeft, kRight};
    Scale y{peak / 4, peak * 1.3, kBottom, kTop};
    for (const LayerResult* layer : layers) {
        x.least = std::min(x.least, intensity(*layer) / 1.5);
        x.most = std::max(x.most, intensity(*layer) * 1.5);
        y.least = std::min(y.least, layer->gflops() / 1.5);
        y.most = std::max(y.most, layer->gflops() * 1.3);
    }

    std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Roofline">)",
                                  kWidth, kHeight);
    const double start = std::max(x.least, y.least / bandwidth);
    const Box slope{x(start), y(peak), x(peak / bandwidth), y(start * bandwidth)};
    svg += axes(x, y) + roofs(slope, peak, bandwidth);
    std::vector<Dot> dots;
    for (const LayerResult* layer : layers) {
        const double share = weight(layer) / std::max(weight(layers.front()), 1e-12);
        dots.push_back({layer, x(intensity(*layer)), y(layer->gflops()), 3 + 7 * std::sqrt(share)});
        svg += fmt::format(
            "<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{:.1f}\"><title>{}: {}, {} GFLOP/s</title>"
            "</circle>\n",
            dots.back().x, dots.back().y, dots.back().radius, escaped(layer->name),
            escaped(layer->shape + ", " + layer->setting), figure(layer->gflops()));
    }
    return svg + labels(dots, roof_cover(slope)) + "</svg>";
}

}  // namespace profiler::html
