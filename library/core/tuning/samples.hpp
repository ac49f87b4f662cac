// Comparing timings that were taken in turns, so that a slow spell of the machine falls on all.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace convops::core {

// Seconds, one for each round.
using Samples = std::vector<double>;

// Fewer rounds than this cannot show a win.
inline constexpr int kMinRounds = 4;

// Of an even number, the lower of the middle two: noise only ever adds time.
inline double median(Samples samples) {
    const auto middle = samples.begin() + (std::ssize(samples) - 1) / 2;
    std::ranges::nth_element(samples, middle);
    return *middle;
}

// The median, over the rounds, of the challenger's time over the incumbent's.
inline double median_ratio(Samples challenger, const Samples& incumbent) {
    for (size_t round = 0; round < challenger.size(); ++round) {
        challenger[round] /= incumbent[round];
    }
    return median(std::move(challenger));
}

// A sign test: the challenger must win two standard deviations more rounds than a coin would, which
// is 4 of 4, 8 of 9 or 12 of 16. Its lead must also be more than buffers at other addresses give.
inline bool wins_beyond_noise(const Samples& challenger, const Samples& incumbent) {
    constexpr double kLeastGain = 0.03;  // of the incumbent's time
    const auto rounds = static_cast<double>(challenger.size());
    double wins = 0;
    for (size_t round = 0; round < challenger.size(); ++round) {
        wins += challenger[round] < incumbent[round] ? 1 : 0;
    }
    return rounds >= kMinRounds && wins >= rounds / 2 + std::sqrt(rounds) &&
           median_ratio(challenger, incumbent) <= 1 - kLeastGain;
}

// The fastest of those that win over the first, the incumbent; else 0.
inline size_t pick_winner(const std::vector<Samples>& samples) {
    size_t winner = 0;
    for (size_t i = 1; i < samples.size(); ++i) {
        const bool is_fastest = median(samples[i]) < median(samples[winner]);
        if (is_fastest && wins_beyond_noise(samples[i], samples.front())) winner = i;
    }
    return winner;
}

}  // namespace convops::core
