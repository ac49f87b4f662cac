// Lists the instances that take a layer, tunes it, and lets a second process find the winner in
// the tuning db. Usage: tune_and_reuse [DEVICE]
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <convops/convops.hpp>
#include <cstdio>
#include <optional>

static const char* const kLayer = R"({"op": "conv", "input": [1, 32, 14, 14], "out_channels": 32,
    "kernel": 3, "pad": 1, "dtype": "f16", "layout": "channels_last"})";

// Returns the winner, or nothing if it was not stored.
static std::optional<std::string> tune(const convops::Context& context,
                                       const convops::Problem& problem) {
    for (const std::string& name : convops::instances("*.conv_fwd.f16.channels_last.*")) {
        convops_error why;
        const bool refuses =
            convops_instance_check(context.get(), name.c_str(), problem.get(), nullptr, &why) != 0;
        std::printf("%-64s %s\n", name.c_str(), refuses ? why.message : "applies");
    }
    const convops::Ranking ranking(context, problem);  // stores the winner
    for (int64_t i = 0; i < ranking.size() && ranking[i].outcome == CONVOPS_CANDIDATE_TIMED; ++i) {
        std::printf("%-64s %8.1f us\n", ranking[i].instance, ranking[i].seconds * 1e6);
    }
    if (context.info().emulated != 0) {
        std::puts("an emulator's timings are not stored");
        return std::nullopt;
    }
    // On a busy machine the call succeeds too, but the winner then has a detail.
    if (ranking[0].detail[0] != '\0') {
        std::printf("the tuning was disturbed, so no winner is stored: %s\n", ranking[0].detail);
        return std::nullopt;
    }
    return ranking[0].instance;
}

int main(int argc, char** argv) try {
    const char* device = argc > 1 ? argv[1] : "cpu";
    const convops::Context context(device);
    const convops::Problem problem(kLayer);
    if (argc < 3) {
        const std::optional<std::string> winner = tune(context, problem);
        if (!winner) return 0;
        std::fflush(stdout);
        const char* arguments[] = {argv[0], device, winner->c_str(), nullptr};
        pid_t child = 0;
        int status = 1;
        if (posix_spawnp(&child, argv[0], nullptr, nullptr, const_cast<char**>(arguments),
                         environ) == 0) {
            waitpid(child, &status, 0);
        }
        return status == 0 ? 0 : 1;
    }

    // The second process has tuned nothing. An ordinary plan gets the winner.
    const convops::Plan plan(context, problem);
    std::printf("chosen by %s: %s\n", plan.info().source, plan.info().instance);
    const bool reused = plan.info().source == std::string("db");
    if (reused && plan.info().instance == std::string(argv[2])) return 0;
    std::fprintf(stderr, "the tuning db did not give the winner, %s\n", argv[2]);
    return 1;
} catch (const convops::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
