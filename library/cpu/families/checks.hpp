// Requirements that several families share.
#pragma once

#include <bit>

#include "core/problem/names.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {

// Below this, channels fill too little of a vector or make too short a reduction.
inline constexpr int64_t kFewChannels = 16;

// Addresses that are a multiple of this apart fall into one set of L1.
inline constexpr int64_t kWayBytes = 4096;

inline constexpr int64_t kLargeWindow = 25;  // taps of a depthwise layer

// What every family but the generic one needs. The limits keep the products of blocking arithmetic
// within 64 bits and the tables of taps small.
inline Verdict check_tileable(const Problem& problem) {
    constexpr int64_t kMaxTaps = 1 << 20;
    constexpr double kMaxReach = 0x1p40;
    if (problem.batch() == 0) return refuse("needs a batch of at least 1");
    if (problem.writes_x() && problem.padding != Padding::kZeros) {
        return refuse("needs padding of zeros, in this direction");
    }
    if (problem.taps() > kMaxTaps) return refuse("needs at most {} taps", kMaxTaps);
    double reach = real(problem.batch()) * real(problem.x.channels());
    for (const Axis& axis : problem.axes) {
        reach *= real(axis.in + axis.extent() + std::abs(axis.pad) + std::abs(axis.overhang()));
    }
    if (reach > kMaxReach) return refuse("needs a padded input of at most 2^40 elements");
    return accept();
}

// For a family that stages padding, which may be absurdly large.
inline Verdict check_staged_bytes(double bytes) {
    constexpr int64_t kMaxStagedBytes = 1 << 28;
    if (bytes <= kMaxStagedBytes) return accept();
    return refuse("needs a window of at most {} bytes, with its padding", kMaxStagedBytes);
}

// For kernels with one group in each lane.
inline Verdict check_depthwise(const Problem& problem) {
    constexpr int64_t kMaxMembers = 3;
    const int64_t members =
        std::min(problem.x_channels_per_group(), problem.y_channels_per_group());
    if (problem.groups == 1) return refuse("needs more than one group");
    if (members > kMaxMembers) {
        return refuse("needs at most {} inputs or outputs per group, not {}", kMaxMembers, members);
    }
    return check_tileable(problem);
}

// Whether a depthwise kernel can read x or y where it lies. The many pixels of a large window would
// evict each other if their pitch mapped them to a few cache sets. That matters where each is read
// many times.
inline bool suits_depthwise(const Problem& problem, const Tensor& tensor, const Isa& isa) {
    constexpr double kManyReadings = 5;
    const int64_t pitch = tensor.strides[kW];
    double readings = real(problem.taps());
    for (const Axis& axis : problem.axes) readings /= real(axis.stride);
    return problem.padding == Padding::kZeros && tensor.channels() == problem.groups &&
           is_contiguous(tensor, kC) && (isa.masks_tails || problem.groups % isa.lanes == 0) &&
           (problem.taps() < kLargeWindow || readings < kManyReadings || pitch == 0 ||
            friendly_pitch(pitch, tensor.dtype) == pitch);
}

// For kernels with several whole groups in a vector, of `least` to `most` channels each.
inline Verdict check_narrow(const Problem& problem, int64_t least, int64_t most) {
    const int64_t size = problem.x_channels_per_group();
    if (size != problem.y_channels_per_group()) {
        return refuse("needs as many outputs as inputs in a group, not {} and {}",
                      problem.y_channels_per_group(), size);
    }
    if (!std::has_single_bit(static_cast<uint64_t>(size)) || size > most) {
        return refuse("needs channels per group ({}) to be a power of two up to {}", size, most);
    }
    if (size < least) return refuse("needs at least {} channels per group, not {}", least, size);
    return check_tileable(problem);
}

// A tile whose last vector would be empty does the work of a narrower one, more slowly.
template <class Args>
Verdict check_fills_tile(int64_t columns, const Kernel<Args>& kernel) {
    const int64_t least = kernel.shape.nr - kernel.isa->lanes + 1;
    if (columns >= least) return accept();
    return refuse("needs at least {} channels across its tile, not {}", least, columns);
}

// A micro-kernel's operand of 16-bit floats takes only its own dtype. The others convert.
inline Verdict check_operand_dtype(const Tensor& tensor, const char* name, DType wanted) {
    if (!is_float(wanted) || wanted == real_dtype(wanted) || tensor.dtype == wanted) {
        return accept();
    }
    return refuse("needs {} in {}", name, name_of(wanted));
}

// Asking affects the whole process, so this comes after the other checks.
inline Verdict check_system_allows(const Isa& isa) {
    if (!isa.request_state || isa.request_state()) return accept();
    return refuse("needs the registers of {}, which the system refuses this process", isa.name);
}

}  // namespace convops::cpu
