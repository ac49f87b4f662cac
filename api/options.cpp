// Validation of the options that plans, checks and tuning share.
#include "boundary.hpp"
#include "core/problem/names.hpp"

namespace convops::core {

DType checked_float_dtype(int32_t dtype) {
    const auto checked = checked_enum<DType>(dtype, "dtype");
    require(checked != DType::kI64, "dtype (i64) must be f32, f16 or bf16");
    return checked == DType::kDefault ? DType::kF32 : checked;
}

int64_t checked_threads(int64_t threads, const Device* device) {
    require(threads >= 0 && threads <= kMaxThreads, "threads ({}) must be between 0 and {}",
            threads, kMaxThreads);
    if (device && (threads == 0 || !device->is_cpu())) return device->info().threads;
    return std::max<int64_t>(threads, 1);
}

Options read_options(const convops_plan_options* given, const Problem& problem,
                     const Device* device) {
    const convops_plan_options raw = read_struct(given, "options");
    require(raw.math >= 0 && raw.math <= CONVOPS_MATH_FAST, "math ({}) must be between 0 and {}",
            raw.math, int{CONVOPS_MATH_FAST});
    require(raw.workspace_limit >= 0, "workspace_limit ({}) must be at least 0",
            raw.workspace_limit);
    require(raw.workspace_limit_given != 0 || raw.workspace_limit == 0,
            "workspace_limit ({}) needs workspace_limit_given", raw.workspace_limit);
    require(raw.packed_weights != 0 || raw.packed_format == 0,
            "packed_format ({}) needs packed_weights", raw.packed_format);
    require(raw.alignment >= 0 && (raw.alignment & (raw.alignment - 1)) == 0,
            "alignment ({}) must be a power of two", raw.alignment);

    Options options;
    if (raw.instance) options.instance = raw.instance;
    if (raw.workspace_limit_given != 0) options.workspace_limit = raw.workspace_limit;
    if (problem.reads_weights()) {
        options.packed_weights = raw.packed_weights != 0;
        options.packed_format = raw.packed_format;
    }
    if (problem.is_conv()) options.math = raw.math;
    options.threads = checked_threads(raw.threads, device);
    if (raw.alignment != 0 && !(device && device->is_cpu())) {
        options.alignment = std::clamp(raw.alignment, size_of(problem.dtype()), kDefaultAlignment);
    }
    return options;
}

}  // namespace convops::core
