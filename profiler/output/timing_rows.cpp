#include "output/timing_rows.hpp"

namespace profiler {

std::vector<Column> timing_columns() {
    return {{"name", "name"},
            {"shape", "problem"},
            {"count", "count", "{:.0f}"},
            {"instance", "instance"},
            {"source", "source"},
            {"ms", "ms", "{:.4f}"},
            {"gflops", "GFLOP/s", "{:.1f}"},
            {"percent_of_peak", "of peak", "{:.0f}%"}};
}

double TimingRows::peak(int32_t dtype, int64_t threads) {
    const std::pair key(dtype, threads);
    if (!peaks_.contains(key)) peaks_[key] = context_.measure_peak(dtype, threads);
    return peaks_[key];
}

void TimingRows::add_rates(Json& row, double flops, double seconds, double seconds_at_peak) {
    row["ms"] = seconds * 1e3;
    if (flops == 0 || seconds == 0) return;
    row["gflops"] = flops / seconds / 1e9;
    row["percent_of_peak"] = 100 * seconds_at_peak / seconds;
}

Json TimingRows::row(const LayerCase& layer, const std::string& instance, const std::string& source,
                     double seconds) {
    Json row = layer.heading();
    row.update({{"count", layer.count}, {"instance", instance}, {"source", source}});
    const double flops = layer.flops();
    const double at_peak = flops == 0 ? 0 : flops / peak(layer.dtype(), layer.options.threads);
    add_rates(row, flops, seconds, at_peak);
    const auto count = static_cast<double>(layer.count);
    seconds_ += count * seconds;
    flops_ += count * flops;
    seconds_at_peak_ += count * at_peak;
    return row;
}

Json TimingRows::total(const std::string& source) {
    Json row = {{"name", "total"}, {"shape", source + ", weighted by count"}};
    add_rates(row, flops_, seconds_, seconds_at_peak_);
    seconds_ = flops_ = seconds_at_peak_ = 0;
    return row;
}

bool ends_source(const std::vector<LayerCase>& layers, size_t index) {
    return index + 1 == layers.size() || layers[index + 1].source != layers[index].source;
}

}  // namespace profiler
