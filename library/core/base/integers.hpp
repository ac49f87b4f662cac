// Integer division and half-open ranges, for hosts and devices alike.
#pragma once

#include <algorithm>
#include <cstdint>

namespace convops::core {

using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

// These hold for a numerator of either sign; the divisor is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

struct Range {
    int64_t begin = 0;
    int64_t end = 0;

    constexpr int64_t size() const { return end > begin ? end - begin : 0; }
    constexpr bool empty() const { return end <= begin; }
    constexpr bool contains(int64_t i) const { return begin <= i && i < end; }
    constexpr bool operator==(const Range&) const = default;
};

constexpr Range intersect(Range a, Range b) {
    return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

// The i in `candidates` for which origin + i * step lies in `target`. The step is positive.
constexpr Range landing_in(Range target, int64_t origin, int64_t step, Range candidates) {
    if (step == 1) return intersect(candidates, {target.begin - origin, target.end - origin});
    return intersect(candidates,
                     {ceil_div(target.begin - origin, step), ceil_div(target.end - origin, step)});
}

// Share `index` of `total` items dealt as evenly as can be into `parts`.
constexpr Range even_share(int64_t total, int64_t parts, int64_t index) {
    const int64_t base = total / parts;
    const int64_t extra = total % parts;
    const int64_t begin = index * base + std::min(index, extra);
    return {begin, begin + base + (index < extra ? 1 : 0)};
}

// A bijective scramble (the finaliser of SplitMix64), for ids and reproducible test data.
constexpr uint64_t mix_bits(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

}  // namespace convops::core
