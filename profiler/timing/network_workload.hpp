// A graph plan with random inputs, its outputs and its workspace.
#pragma once

#include <convops/convops.hpp>

namespace profiler {

class NetworkWorkload {
public:
    // The inputs depend only on their positions, sizes and dtypes. The outputs start as NaN.
    NetworkWorkload(const convops::Context& context, convops::GraphPlan plan);

    void run(void* stream = nullptr) const;

    // Runs it, and returns the seconds of each step.
    std::vector<double> time_steps() const;

    const convops::GraphPlan& plan() const { return plan_; }

private:
    void run_with(const convops_run_options& options) const;

    convops::Context context_;
    convops::GraphPlan plan_;
    convops::Memory workspace_;
    std::vector<convops::Memory> memories_;
    std::vector<void*> buffers_;
};

}  // namespace profiler
