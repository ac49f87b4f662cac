// The profiler's commands. Each validates all of its input before it runs or stores anything.
#pragma once

#include "cli/settings.hpp"

namespace profiler {

ExitStatus tune(const Settings& settings);
ExitStatus verify(const Settings& settings);
ExitStatus bench(const Settings& settings);
ExitStatus show(const Settings& settings);
ExitStatus list(const Settings& settings);
ExitStatus db_show(const Settings& settings);
ExitStatus db_merge(const Settings& settings);
ExitStatus db_prune(const Settings& settings);

// What tune, verify and bench become when their sources are graph files.
ExitStatus tune_networks(const Settings& settings);
ExitStatus verify_networks(const Settings& settings);
ExitStatus bench_networks(const Settings& settings);

// Whether tuning on this context will store its winners. If not, it warns.
bool check_db_stores(const convops::Context& context);

}  // namespace profiler
