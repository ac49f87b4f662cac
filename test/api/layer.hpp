// A problem with host buffers, for tests that see only the public API.
#pragma once

#include <array>
#include <convops/convops.hpp>

#include "testing.hpp"

namespace convops::test {

inline constexpr const char* kConv = R"({"op":"conv","input":[1,32,20,20],"out_channels":48,
                                         "kernel":3,"pad":1,"layout":"channels_last"})";

// "status: message" of a C call, which is given all but its last argument.
template <class Function, class... Args>
std::string outcome(Function function, Args... args) {
    convops_error error{};
    const convops_status status = function(args..., &error);
    return convops_status_name(status) +
           (status == CONVOPS_OK ? "" : ": " + std::string(error.message));
}

inline convops_plan_options with_threads(int64_t threads) {
    auto options = make<convops_plan_options>();
    options.threads = threads;
    return options;
}

inline Context with_db_text(const std::string& text) {
    auto desc = make<convops_context_desc>();
    desc.db_text = text.c_str();
    return Context(desc);
}

// Every operand is f32 and starts as ones.
struct Layer {
    explicit Layer(const std::string& json = kConv,
                   const convops_plan_options& options = with_threads(2),
                   const Context& context = Context())
        : problem(json), plan(context, problem, options), workspace(plan.info().workspace_bytes) {
        for (size_t role = 0; role < data.size(); ++role) {
            const convops_operand_info info = problem.operand(static_cast<int64_t>(role));
            if (info.access != CONVOPS_UNUSED) data[role].assign(info.bytes / 4, 1.0F);
            buffers[role] = data[role].data();
        }
    }

    std::string run() {
        return outcome(convops_plan_run, plan.get(), buffers.data(), std::ssize(buffers),
                       workspace.data(), std::ssize(workspace), nullptr);
    }

    // Runs kConv. Of its 60 x 60 pairs of a position and a tap, 58 x 58 are off the padding.
    bool runs_right() {
        std::ranges::fill(data[CONVOPS_OUTPUT], 0.0F);
        if (run() != "ok") return false;
        double total = 0;
        for (const float value : data[CONVOPS_OUTPUT]) total += value;
        return total == 58 * 58 * 32 * 48;
    }

    Problem problem;
    Plan plan;
    std::vector<char> workspace;
    std::array<std::vector<float>, CONVOPS_GRAD_BIAS + 1> data;
    std::array<void*, CONVOPS_GRAD_BIAS + 1> buffers{};
};

}  // namespace convops::test
