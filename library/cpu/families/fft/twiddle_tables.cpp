#include "cpu/families/fft/twiddle_tables.hpp"

#include <bit>
#include <cmath>
#include <numbers>

namespace convops::cpu {
namespace {

// The root's factor is the square root of i. A child's is that of its parent's, or of its negative.
double twiddle_angle(int64_t node) {
    if (node == 1) return std::numbers::pi / 4;
    return (twiddle_angle(node / 2) + (node % 2 == 0 ? 0 : std::numbers::pi)) / 2;
}

void write_twiddle(int64_t node, float& re, float& im) {
    const double angle = twiddle_angle(node);
    re = static_cast<float>(std::cos(angle));
    im = static_cast<float>(std::sin(angle));
}

}  // namespace

TwiddleTables::TwiddleTables(int64_t size, int64_t lanes)
    : nodes_(size / lanes), leaves_(size / 2 / kMaxLanes) {
    const int64_t vectors = size / point_floats(lanes);
    for (int64_t node = 1; node < vectors; ++node) {
        write_twiddle(node, nodes_[2 * node], nodes_[2 * node + 1]);
    }
    const auto leaf_float = [&](int64_t i) -> float& {
        return leaves_[i / kMaxLanes].floats[i % kMaxLanes];
    };
    for (int64_t i = 0; i < vectors; ++i) {
        for (int64_t entry = 0; entry < lanes / 2; ++entry) {
            const int64_t descendant = std::max<int64_t>(2 * entry, 1);
            const auto level_nodes =
                static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(descendant)));
            const int64_t at = (i / lanes * (lanes / 2) + entry) * point_floats(lanes) + i % lanes;
            write_twiddle((vectors + i - 1) * level_nodes + descendant, leaf_float(at),
                          leaf_float(at + lanes));
        }
    }
}

}  // namespace convops::cpu
