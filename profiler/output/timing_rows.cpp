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

double Timings::peak(const Job& job) {
    const std::pair key(job.problem.operand(CONVOPS_INPUT).dtype, job.options.threads);
    if (!peaks_.contains(key)) peaks_[key] = context_.measure_peak(key.first, key.second);
    return peaks_[key];
}

void Timings::add_rates(Json& row, double flops, double seconds, double seconds_at_peak) {
    row["ms"] = seconds * 1e3;
    if (flops == 0 || seconds == 0) return;
    row["gflops"] = flops / seconds / 1e9;
    row["percent_of_peak"] = 100 * seconds_at_peak / seconds;
}

Json Timings::row(const Job& job, const std::string& instance, const std::string& source,
                  double seconds) {
    Json row = {{"name", job.name},
                {"shape", job.summary()},
                {"count", job.count},
                {"instance", instance},
                {"source", source}};
    const double flops = job.flops();
    const double at_peak = flops == 0 ? 0 : flops / peak(job);
    add_rates(row, flops, seconds, at_peak);
    const auto count = static_cast<double>(job.count);
    seconds_ += count * seconds;
    flops_ += count * flops;
    seconds_at_peak_ += count * at_peak;
    return row;
}

Json Timings::total(const std::string& source) {
    Json row = {{"name", "total"}, {"shape", source + ", weighted by count"}};
    add_rates(row, flops_, seconds_, seconds_at_peak_);
    seconds_ = flops_ = seconds_at_peak_ = 0;
    return row;
}

bool ends_source(const std::vector<Job>& jobs, size_t index) {
    return index + 1 == jobs.size() || jobs[index + 1].source != jobs[index].source;
}

}  // namespace profiler
