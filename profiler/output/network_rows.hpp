// Where a network's time goes: the rows that tune and bench print for a graph.
#pragma once

#include "output/timing_rows.hpp"
#include "problems/network_case.hpp"

namespace profiler {

// Medians over the rounds, in seconds.
struct NetworkTimes {
    double whole = 0;  // of a run with no step timed
    std::vector<double> steps;
};

// The network's heading and time, with its "steps", and their sums as "kinds", the largest first.
Json network_row(const NetworkCase& network, const convops::GraphPlan& plan,
                 const NetworkTimes& times, TimingRows& timings);

// JSON has a line for each network, and CSV for each step. The table has the sums too.
class NetworkPrinter {
public:
    NetworkPrinter(Format format, const std::string& preface);

    void add(const Json& network);
    void finish(const std::string& closing_line = "") { printer_.finish(closing_line); }

private:
    Format format_;
    RowPrinter printer_;
    bool has_rows_ = false;
};

}  // namespace profiler
