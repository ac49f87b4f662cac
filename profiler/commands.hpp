// The profiler's commands. Each validates all of its input before it runs or stores anything.
#pragma once

#include "jobs.hpp"

namespace profiler {

ExitStatus tune(const Settings& settings);
ExitStatus verify(const Settings& settings);
ExitStatus bench(const Settings& settings);
ExitStatus show(const Settings& settings);
ExitStatus list(const Settings& settings);
ExitStatus db_show(const Settings& settings);
ExitStatus db_merge(const Settings& settings);
ExitStatus db_prune(const Settings& settings);

// A plan for the job. A request that no instance takes is BadInput, under the job's name.
convops::Plan plan_job(const convops::Context& context, const Job& job, const Settings& settings);

}  // namespace profiler
