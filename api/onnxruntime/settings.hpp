#pragma once

#include <convops/convops.h>

#include <filesystem>
#include <string>
#include <unordered_map>

namespace convops::onnx {

constexpr const char* kProviderName = "ConvopsExecutionProvider";

// What a session asks of the provider.
struct Settings {
    int64_t math = CONVOPS_MATH_STRICT;
    int32_t compute_dtype = CONVOPS_F32;
    int64_t threads = 0;                 // 0 to count the session's
    std::filesystem::path graph_folder;  // where to write graph files, unless it is empty
    std::filesystem::path summary_file;  // likewise, for what was claimed and left
    bool saves_context = false;          // as an EPContext model, which cannot hold a group
    bool exact_sums = false;             // ONNX Runtime's own 8-bit sums must not saturate
    bool claim_all = false;              // the session has no CPU provider to fall back on
};

// Throws std::invalid_argument for an option of the provider that is unknown or has a bad value.
Settings read_settings(const std::unordered_map<std::string, std::string>& session_config);

}  // namespace convops::onnx
