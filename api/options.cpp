// Validation of the options that plans, checks and tuning share.
#include "boundary.hpp"
#include "core/problem/names.hpp"

namespace convops::core {

DType checked_float_dtype(int32_t dtype) {
    const auto checked = checked_enum<DType>(dtype, "dtype");
    if (checked == DType::kDefault) return DType::kF32;
    require(is_mixable_float(checked), "dtype ({}) must be f32, f16 or bf16", name_of(checked));
    return checked;
}

int64_t checked_threads(int64_t threads, const Device* device) {
    require(threads >= 0 && threads <= kMaxThreads, "threads ({}) must be between 0 and {}",
            threads, kMaxThreads);
    if (device && (threads == 0 || !device->is_cpu())) return device->info().threads;
    return std::max<int64_t>(threads, 1);
}

int64_t checked_math(int64_t math) {
    require(convops_math_name(math) != nullptr, "math ({}) must be between 0 and {}", math,
            kMathNames.size() - 1);
    return math;
}

int64_t checked_alignment(int64_t alignment, const Device* device) {
    require(alignment >= 0 && (alignment & (alignment - 1)) == 0,
            "alignment ({}) must be a power of two", alignment);
    if (alignment == 0 || (device && device->is_cpu())) return kDefaultAlignment;
    return std::min(alignment, kDefaultAlignment);
}

Options read_options(const convops_plan_options* given, const Problem& problem,
                     const Device* device) {
    const convops_plan_options raw = read_struct(given, "options");
    const int64_t math = checked_math(raw.math);
    require(raw.workspace_limit >= 0, "workspace_limit ({}) must be at least 0",
            raw.workspace_limit);
    require(raw.workspace_limit_given != 0 || raw.workspace_limit == 0,
            "workspace_limit ({}) needs workspace_limit_given", raw.workspace_limit);
    require(raw.packed_weights != 0 || raw.packed_format == 0,
            "packed_format ({}) needs packed_weights", raw.packed_format);

    Options options;
    if (raw.instance) options.instance = raw.instance;
    if (raw.workspace_limit_given != 0) options.workspace_limit = raw.workspace_limit;
    if (problem.reads_weights()) {
        options.packed_weights = raw.packed_weights != 0;
        options.packed_format = raw.packed_format;
    }
    if (problem.is_conv() && !problem.is_deformable()) options.math = math;
    options.threads = checked_threads(raw.threads, device);
    options.alignment =
        std::max(checked_alignment(raw.alignment, device), size_of(problem.dtype()));
    return options;
}

}  // namespace convops::core
