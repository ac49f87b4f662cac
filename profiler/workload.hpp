// A job's operands, filled with random data, and a plan that is ready to run on them.
#pragma once

#include "jobs.hpp"

namespace profiler {

class Workload {
public:
    Workload(const convops::Context& context, const Job& job, convops::Plan plan);

    void run() const;

    // Null for a role that the problem does not use.
    void* data(int64_t role) const { return buffers_.at(role); }

    const convops::Problem& problem() const { return problem_; }

private:
    void add_operand(int64_t role, bool random);
    void find_indices(const Job& job);

    convops::Context context_;
    convops::Problem problem_;
    convops::Plan plan_;
    convops::Memory workspace_;
    std::vector<convops::Memory> memory_;
    std::array<void*, CONVOPS_GRAD_BIAS + 1> buffers_{};
};

}  // namespace profiler
