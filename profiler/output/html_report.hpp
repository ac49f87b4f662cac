// The HTML page of --report, filled from the rows of tune or bench.
#pragma once

#include "output/html/report_data.hpp"
#include "problems/layer_case.hpp"

namespace profiler {

// Does nothing without --report.
class HtmlReport {
public:
    // Throws BadInput if the file cannot be written, before any time is spent.
    HtmlReport(convops::Context context, const Settings& settings);

    // For a layer that was tuned, this also times the cost model's choice.
    void add(const LayerCase& layer, const Json& row);

    // Takes what network_row made.
    void add_network(const Json& row);

    void write(const std::string& peer_name = "");

private:
    void compare_with_untuned(const LayerCase& layer, html::LayerResult& result) const;

    convops::Context context_;
    convops::Context without_db_;
    const Settings& settings_;
    html::ReportData data_;
};

}  // namespace profiler
