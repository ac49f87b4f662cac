// The rows that tune and bench print: times, rates and their totals.
#pragma once

#include "output/row_printer.hpp"

namespace profiler {

// The columns that tune and bench share, and the keys that fill them.
std::vector<Column> timing_columns();

// Builds timing rows, and sums them by source, weighted by count.
class TimingRows {
public:
    explicit TimingRows(convops::Context context) : context_(std::move(context)) {}

    Json row(const LayerCase& layer, const std::string& instance, const std::string& source,
             double seconds);

    // The total of the rows since the last one.
    Json total(const std::string& source);

    static void add_rates(Json& row, double flops, double seconds, double seconds_at_peak);

    // In FLOP/s, measured once.
    double peak(int32_t dtype, int64_t threads);

private:
    convops::Context context_;
    std::map<std::pair<int32_t, int64_t>, double> peaks_;  // by dtype and threads
    double seconds_ = 0;
    double flops_ = 0;
    double seconds_at_peak_ = 0;
};

// Whether layers[index] is the last from its source.
bool ends_source(const std::vector<LayerCase>& layers, size_t index);

}  // namespace profiler
