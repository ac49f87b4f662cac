#include "settings.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <string_view>

namespace profiler {
namespace {

// The library's warnings always show; its plan lines only under CONVOPS_LOG.
void log_line(void*, const char* line) {
    const char* wanted = std::getenv("CONVOPS_LOG");
    const bool verbose = wanted && *wanted != '\0' && std::string_view(wanted) != "0";
    if (verbose || std::string_view(line).starts_with("convops: warning")) {
        fmt::print(stderr, "{}\n", line);
    }
}

}  // namespace

convops_plan_options Settings::plan_options() const {
    auto options = convops::make<convops_plan_options>();
    options.instance = instance.c_str();
    options.workspace_limit = workspace_limit.value_or(0);
    options.workspace_limit_given = workspace_limit ? 1 : 0;
    options.packed_weights = packed_weights ? 1 : 0;
    options.math = math;
    options.threads = threads;
    options.alignment = alignment;
    return options;
}

convops::Context Settings::open_context() const {
    auto desc = convops::make<convops_context_desc>();
    desc.device = device.empty() ? "auto" : device.c_str();
    desc.db_path = db.empty() ? nullptr : db.c_str();
    desc.log = log_line;
    return convops::Context(desc);
}

std::string Settings::describe(const convops::Context& context) const {
    const convops_context_info info = context.info();
    std::string text = fmt::format("{}, {}", info.model, info.isa);
    if (std::string_view(info.device) != "cpu") return text;
    const int64_t count = threads > 0 ? threads : info.threads;
    return fmt::format("{}, {} thread{}", text, count, count == 1 ? "" : "s");
}

void warn(const std::string& message) { fmt::print(stderr, "convops-profiler: {}\n", message); }

}  // namespace profiler
