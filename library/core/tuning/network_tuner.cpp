// 1. Each distinct problem is verified and timed alone, which leaves a few challengers.
// 2. Network k has every problem's challenger k. These and the present network take turns, with
//    each step timed, so a handful of networks tries every challenger of every layer.
// 3. The network of all winners takes turns with the present one, timed as a whole.
#include "core/tuning/network_tuner.hpp"

#include <chrono>

#include "core/base/error.hpp"
#include "core/tuning/disturbance.hpp"
#include "core/tuning/samples.hpp"

namespace convops::core {
namespace {

constexpr size_t kMaxChallengers = 3;
constexpr double kChallengerMargin = 1.4;  // times the best time alone
constexpr int kMaxNetworkRounds = 36;
constexpr std::chrono::seconds kTurnsTime{4};  // no round beyond kMinRounds starts after this

// The steps that share a record, and so must share an instance.
struct Group {
    const NetworkLayer* layer;
    std::vector<int64_t> steps{};
    std::vector<std::string> instances{};  // the present one, then the challengers
    std::vector<Samples> samples{};        // of all the steps together, by instance
    size_t winner = 0;
};

std::vector<Group> group_layers(const DeviceInfo& device, const TunableNetwork& network) {
    std::vector<Group> groups;
    std::map<std::string, size_t> positions;
    for (const NetworkLayer& layer : network.layers) {
        const Problem& problem = layer.resolved->problem;
        const std::string key = layer_key(device.model, device.isa, problem, layer.options) +
                                variant_key(problem, layer.options);
        const auto [position, is_new] = positions.try_emplace(key, groups.size());
        if (is_new) groups.push_back({.layer = &layer, .instances = {layer.instance}});
        groups[position->second].steps.push_back(layer.step);
    }
    return groups;
}

class NetworkTuner {
public:
    NetworkTuner(const Context& context, const TunableNetwork& network, const TuneOptions& options)
        : context_(context),
          network_(network),
          options_(options),
          groups_(group_layers(context.device->info(), network)),
          filter_(context, network.threads) {}

    NetworkTuning tune() {
        NetworkTuning disturbed{.records = {}, .is_disturbed = true};
        const NetworkRun present = network_.plan({});
        for (Group& group : groups_) {
            if (!find_challengers(group)) return disturbed;
        }
        time_steps(present);
        if (filter_.has_given_up()) return disturbed;
        for (Group& group : groups_) group.winner = pick_winner(group.samples);
        NetworkTuning tuning = confirm_winners(present);
        if (filter_.has_given_up()) return disturbed;

        for (const Group& group : groups_) {
            const double seconds =
                median(group.samples[group.winner]) / static_cast<double>(group.steps.size());
            tuning.records.push_back(make_record(context_.device->info(), *group.layer->resolved,
                                                 group.layer->options,
                                                 group.instances[group.winner], seconds));
            tuning.changed_steps += group.winner == 0 ? 0 : std::ssize(group.steps);
        }
        return tuning;
    }

private:
    // The stages are the groups, then the two timings of the network.
    bool is_cancelled(int64_t stage, const std::string& instance) const {
        return options_.progress && options_.progress(stage, std::ssize(groups_) + 2, instance);
    }

    // Says whether the timing was undisturbed.
    bool find_challengers(Group& group) const {
        TuneOptions alone = options_;
        alone.progress = [&](int64_t, int64_t, const std::string& instance) {
            return is_cancelled(&group - groups_.data(), instance);
        };
        const Ranking ranking =
            core::tune(context_, group.layer->resolved, group.layer->options, alone);
        for (const Result& result : ranking) {
            const std::string& name = result.candidate.instance->name();
            if (result.outcome == Outcome::kWrong) {
                fail(Status::kWrongResult, "step {}: {}: {}", group.layer->step, name,
                     result.detail);
            }
            if (result.outcome == Outcome::kTimed && name != group.instances.front() &&
                group.instances.size() <= kMaxChallengers &&
                result.seconds <= kChallengerMargin * ranking.front().seconds) {
                group.instances.push_back(name);
            }
        }
        group.samples.resize(group.instances.size());
        return !ranking.front().is_disturbed;
    }

    // `choose` gives a position among a group's instances.
    NetworkRun plan(const std::function<size_t(const Group&)>& choose) const {
        std::vector<std::string> instances(network_.step_count);
        for (const Group& group : groups_) {
            for (const int64_t step : group.steps) instances[step] = group.instances[choose(group)];
        }
        return network_.plan(instances);
    }

    void repeat_rounds(int64_t stage, const std::function<void()>& take_turns) const {
        const auto deadline = std::chrono::steady_clock::now() + kTurnsTime;
        for (int round = 0; round < kMaxNetworkRounds && !filter_.has_given_up(); ++round) {
            if (round >= kMinRounds && std::chrono::steady_clock::now() > deadline) return;
            if (is_cancelled(stage, "")) {
                fail(Status::kCancelled, "cancelled by the progress callback");
            }
            take_turns();
        }
    }

    // The warm-up leaves the caches as this network's own last run would.
    double sample(const NetworkRun& run, double* step_seconds) {
        double seconds = 0;
        filter_.repeat_until_quiet([&] { run(nullptr); }, [&] { seconds = run(step_seconds); });
        return seconds;
    }

    void time_steps(const NetworkRun& present) {
        std::vector<NetworkRun> runs = {present};
        const auto has_more = [&](const Group& group) {
            return runs.size() < group.instances.size();
        };
        while (std::ranges::any_of(groups_, has_more)) {
            runs.push_back(
                plan([&](const Group& group) { return has_more(group) ? runs.size() : 0; }));
        }
        std::vector<double> step_seconds(network_.step_count);
        repeat_rounds(std::ssize(groups_), [&] {
            for (size_t k = 0; k < runs.size(); ++k) {
                sample(runs[k], step_seconds.data());
                for (Group& group : groups_) {
                    if (k >= group.samples.size()) continue;
                    double& sum = group.samples[k].emplace_back();
                    for (const int64_t step : group.steps) sum += step_seconds[step];
                }
            }
        });
    }

    // A step can gain at the cost of the next, as by leaving it colder caches.
    NetworkTuning confirm_winners(const NetworkRun& present) {
        std::vector<NetworkRun> runs = {present};
        if (std::ranges::any_of(groups_, &Group::winner)) runs.push_back(plan(&Group::winner));
        std::vector<Samples> samples(runs.size());
        repeat_rounds(std::ssize(groups_) + 1, [&] {
            for (size_t k = 0; k < runs.size(); ++k) samples[k].push_back(sample(runs[k], nullptr));
        });
        const double before = median(samples.front());
        const double after = median(samples.back());
        if (after >= before || median_ratio(samples.back(), samples.front()) >= 1) {
            for (Group& group : groups_) group.winner = 0;
            return {.records = {}, .seconds_before = before, .seconds_after = before};
        }
        return {.records = {}, .seconds_before = before, .seconds_after = after};
    }

    const Context& context_;
    const TunableNetwork& network_;
    const TuneOptions& options_;
    std::vector<Group> groups_;
    DisturbanceFilter filter_;
};

}  // namespace

NetworkTuning tune_network(const Context& context, const TunableNetwork& network,
                           const TuneOptions& tune_options) {
    return NetworkTuner(context, network, tune_options).tune();
}

}  // namespace convops::core
