// Prints what a plan and a run cost on problems too small for their arithmetic to count.
//
//     call_costs [DEVICE]
#include <algorithm>
#include <array>
#include <chrono>
#include <convops/convops.hpp>
#include <cstdio>

namespace {

constexpr std::array<std::pair<const char*, const char*>, 3> kProblems = {{
    {"dense", R"({"input":[1,16,2,2],"out_channels":16,"kernel":1,"layout":"channels_last"})"},
    {"depthwise", R"({"input":[1,16,3,3],"out_channels":16,"groups":16,"kernel":3,
                      "layout":"channels_last"})"},
    {"pooling", R"({"op":"max_pool","input":[1,16,2,2],"kernel":2,"layout":"channels_last"})"},
}};

// The median of several rounds.
template <class Call>
double microseconds_for(Call call) {
    constexpr int kCalls = 1000;
    std::array<double, 15> rounds{};
    for (double& round : rounds) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < kCalls; ++i) call();
        const std::chrono::duration<double, std::micro> all =
            std::chrono::steady_clock::now() - start;
        round = all.count() / kCalls;
    }
    std::ranges::sort(rounds);
    return rounds[rounds.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
    const convops::Context context(argc > 1 ? argv[1] : "cpu");
    auto options = convops::make<convops_plan_options>();
    options.packed_weights = 1;
    const convops::Memory input(context, std::vector<float>(4096));
    const convops::Memory output(context, input.bytes());
    for (const auto& [name, json] : kProblems) {
        const convops::Problem problem(json);
        const convops::Plan plan(context, problem, options);
        const convops::Memory workspace(context, plan.info().workspace_bytes);
        const convops::Memory packed(context, plan.info().packed_weights_bytes);
        if (packed.bytes() > 0) plan.pack_weights(input.data(), packed.data(), packed.bytes());
        const double planning = microseconds_for([&] { convops::Plan(context, problem, options); });
        const double running = microseconds_for([&] {
            plan.run({{CONVOPS_INPUT, input.data()},
                      {CONVOPS_PACKED_WEIGHTS, packed.data()},
                      {CONVOPS_OUTPUT, output.data()}},
                     workspace);
        });
        std::printf("%-10s plan %6.1f us   run %5.2f us\n", name, planning, running);
    }
} catch (const convops::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
