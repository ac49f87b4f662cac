// The HTML page of --report, filled from the rows of tune or bench.
#pragma once

#include "output/html/report_data.hpp"
#include "problems/layer_case.hpp"

namespace profiler {

// Does nothing without --report.
class Page {
public:
    // Throws BadInput if the file cannot be written, before any time is spent.
    Page(convops::Context context, const Settings& settings);

    // For a layer that was tuned, this also times the cost model's choice.
    void add(const Job& job, const Json& row);

    void write(const std::string& peer_name = "");

private:
    void compare_with_untuned(const Job& job, page::Layer& layer) const;

    convops::Context context_;
    convops::Context without_db_;
    const Settings& settings_;
    page::Sheet sheet_;
};

}  // namespace profiler
