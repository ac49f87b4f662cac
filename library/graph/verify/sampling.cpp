#include "graph/verify/sampling.hpp"

#include <numeric>

#include "core/verify/reference_check.hpp"

namespace convops::graph {
namespace {

constexpr int64_t kWholeSize = 1024;
constexpr size_t kMostNonFinite = 16;
constexpr int64_t kLeastSamples = 128;
constexpr int64_t kMostRandomSamples = 2048;
// An activation hides a fault from some elements, so each position is crossed several times.
constexpr int64_t kDiagonals = 4;

// In elements that are read for one tensor: the diagonals stop at the first, and the rest earlier.
constexpr int64_t kMostWork = 1 << 21;
constexpr int64_t kUsualWork = 1 << 16;

std::vector<int64_t> non_finite_elements(const RecordedTensor& tensor) {
    std::vector<int64_t> found;
    if (tensor.is_finite()) return found;
    for (int64_t i = 0, size = tensor.view.size(); i < size && found.size() < kMostNonFinite; ++i) {
        const std::optional<Held> held = tensor.at(i, false);
        if (held && !std::isfinite(held->high - held->low)) found.push_back(i);
    }
    return found;
}

// One that visits every position, and is spread evenly even if it is cut short.
int64_t diagonal_step(int64_t size, size_t axis) {
    constexpr std::array<double, kMaxRank> kShares = {0.618, 0.414, 0.732, 0.236, 0.646, 0.317};
    auto step = static_cast<int64_t>(kShares[axis] * static_cast<double>(size));
    while (std::gcd(step, size) != 1) ++step;
    return step;
}

}  // namespace

Sampler::Sampler(const RecordedTensor& tensor)
    : dims_(tensor.view.dims), size_(tensor.view.size()) {
    if (size_ <= kWholeSize) return;
    first_ = non_finite_elements(tensor);
    std::set<int64_t> corners;
    for (unsigned sides = 0; sides < 1U << dims_.size(); ++sides) {
        Shape position(dims_.size());
        for (size_t i = 0; i < dims_.size(); ++i) position[i] = (sides >> i & 1) * (dims_[i] - 1);
        corners.insert(index_of(position, dims_));
    }
    first_.insert(first_.end(), corners.begin(), corners.end());
    for (size_t i = 0; i < dims_.size(); ++i) diagonal_steps_.push_back(diagonal_step(dims_[i], i));
    longest_axis_ = std::ranges::max(dims_);
}

std::optional<int64_t> Sampler::next(int64_t work) {
    const int64_t turn = count_++;
    if (size_ <= kWholeSize) return turn < size_ ? std::optional(turn) : std::nullopt;
    if (turn < std::ssize(first_)) return first_[turn];

    const int64_t along = turn - std::ssize(first_);
    const int64_t diagonal = along / longest_axis_;
    const bool is_random = diagonal >= kDiagonals;
    const bool is_enough =
        is_random ? work >= kUsualWork || along >= kMostRandomSamples : work >= kMostWork;
    if (is_enough && along >= kLeastSamples) return std::nullopt;

    Shape position(dims_.size());
    for (size_t i = 0; i < dims_.size(); ++i) {
        const uint64_t bits = mix_bits(kMaxRank * (is_random ? along : diagonal) + i);
        const auto start = static_cast<int64_t>(bits >> 1) % dims_[i];
        position[i] = is_random ? sample_position(dims_[i], bits)
                                : (start + along * diagonal_steps_[i]) % dims_[i];
    }
    return index_of(position, dims_);
}

}  // namespace convops::graph
