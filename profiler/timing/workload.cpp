#include "timing/workload.hpp"

#include <bit>
#include <cmath>
#include <random>

namespace profiler {
namespace {

constexpr int64_t kMaxSets = 1000;
constexpr int64_t kSetAlignment = 256;
// The random data repeats after a prime number of f32 values, which no shape falls into step with.
constexpr int64_t kRandomBytes = int64_t{262139} * 4;
constexpr int64_t kStretches = 16;
constexpr int64_t kStretchBytes = 64 << 10;

// Numbers of either sign between 1/4 and 1, made from bits so that no conversion is needed.
std::vector<uint16_t> random_words(int32_t dtype, int64_t bytes, int64_t seed) {
    std::minstd_rand random(seed + 1);
    std::vector<uint16_t> words(bytes / 2);
    for (size_t i = 0; i < words.size(); ++i) {
        const auto bits = static_cast<uint16_t>(random() >> 8);
        if (dtype == CONVOPS_F16) {
            words[i] = (bits & 0x8000) | (0x3400 + (bits & 0x7ff));
        } else if (dtype == CONVOPS_BF16 || i % 2 == 1) {  // the upper half of an f32 is a bf16
            words[i] = (bits & 0x8000) | (0x3e80 + (bits & 0xff));
        } else {
            words[i] = bits;
        }
    }
    return words;
}

float from_f16(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const float finite = std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 1024),
                                    std::max(exponent, 1) - 25);
    const float special = fraction == 0 ? INFINITY : NAN;
    return std::copysign(exponent == 31 ? special : finite, (bits & 0x8000) != 0 ? -1.0F : 1.0F);
}

void append_floats(const std::vector<uint16_t>& words, int32_t dtype, std::vector<float>& values) {
    for (size_t i = 0; i < words.size(); ++i) {
        uint32_t bits = dtype == CONVOPS_F32 ? words[i++] : 0;
        bits |= uint32_t{words[i]} << 16;
        values.push_back(dtype == CONVOPS_F16 ? from_f16(words[i]) : std::bit_cast<float>(bits));
    }
}

int64_t count_sets(const convops::Problem& problem, int64_t rotation_bytes) {
    int64_t bytes = 1;
    for (int64_t role = 0; role <= CONVOPS_GRAD_BIAS; ++role) {
        const convops_operand_info info = problem.operand(role);
        if (info.access != CONVOPS_UNUSED) bytes += info.bytes;
    }
    return std::min(rotation_bytes / bytes + 1, kMaxSets);
}

}  // namespace

Workload::Workload(const convops::Context& context, const LayerCase& layer, convops::Plan plan,
                   int64_t rotation_bytes)
    : context_(context),
      problem_(layer.problem),
      plan_(std::move(plan)),
      workspace_(context, plan_.info().workspace_bytes),
      sets_(count_sets(problem_, rotation_bytes)) {
    for (int64_t role = 0; role <= CONVOPS_GRAD_BIAS; ++role) {
        const int32_t access = problem_.operand(role).access;
        if (access == CONVOPS_UNUSED) continue;
        add_operand(role, access == CONVOPS_READ && role != CONVOPS_INDICES);
    }
    if (problem_.operand(CONVOPS_INDICES).access == CONVOPS_READ) find_indices(layer);
    if (const int64_t bytes = plan_.info().packed_weights_bytes; bytes > 0) {
        add_slab(CONVOPS_PACKED_WEIGHTS, bytes, 0);
        plan_.pack_weights(data(CONVOPS_WEIGHTS), data(CONVOPS_PACKED_WEIGHTS), bytes);
    }
    for (const Slab& slab : slabs_) repeat_start(slab.memory, slab.set_bytes, slab.memory.bytes());
}

// Fills `bytes` by doubling, so that the data is made on the device.
void Workload::repeat_start(const convops::Memory& memory, int64_t start_bytes,
                            int64_t bytes) const {
    auto* start = static_cast<char*>(memory.data());
    for (int64_t done = start_bytes; done < bytes; done *= 2) {
        context_.copy(start + done, start, std::min(done, bytes - done));
    }
}

const Workload::Slab& Workload::add_slab(int64_t role, int64_t bytes, int64_t offset) {
    const int64_t set_bytes = (bytes + kSetAlignment - 1) / kSetAlignment * kSetAlignment;
    slabs_.push_back({convops::Memory(context_, set_bytes * sets()), set_bytes});
    for (int64_t set = 0; set < sets(); ++set) {
        sets_[set].at(role) =
            static_cast<char*>(slabs_.back().memory.data()) + set * set_bytes + offset;
    }
    return slabs_.back();
}

void Workload::add_operand(int64_t role, bool random) {
    const convops_operand_info info = problem_.operand(role);
    const Slab& slab = add_slab(role, info.bytes, info.offset);
    if (!random) return;
    const int64_t bytes = std::min(info.bytes, kRandomBytes);
    context_.copy(slab.memory.data(), random_words(info.dtype, bytes, role).data(), bytes);
    repeat_start(slab.memory, bytes, info.bytes);
}

// Max pooling's backward reads what a forward pass over a random input wrote.
void Workload::find_indices(const LayerCase& layer) {
    add_operand(CONVOPS_INPUT, true);
    add_operand(CONVOPS_OUTPUT, false);
    Json forward = layer.full();
    forward.update({{"direction", "fwd"}, {"indices", true}, {"addend", false}});
    const convops::Plan plan(context_, convops::Problem(forward.dump()));
    const convops::Memory workspace(context_, plan.info().workspace_bytes);
    plan.run({{CONVOPS_INPUT, data(CONVOPS_INPUT)},
              {CONVOPS_OUTPUT, data(CONVOPS_OUTPUT)},
              {CONVOPS_INDICES, data(CONVOPS_INDICES)}},
             workspace);
}

void Workload::run(void* stream, int64_t set) const {
    plan_.run(sets_[set].data(), std::ssize(sets_[set]), workspace_.data(), workspace_.bytes(),
              stream);
}

std::vector<float> Workload::take_result_sample() const {
    std::vector<float> values;
    for (const int64_t role : {CONVOPS_OUTPUT, CONVOPS_GRAD_INPUT, CONVOPS_GRAD_WEIGHTS}) {
        const convops_operand_info info = problem_.operand(role);
        if (info.access != CONVOPS_WRITTEN) continue;
        char* lowest = static_cast<char*>(data(role)) - info.offset;
        const int64_t spacing = std::max(info.bytes / kStretches / 4 * 4, kStretchBytes);
        for (int64_t at = 0; at < info.bytes; at += spacing) {
            const int64_t bytes = std::min(kStretchBytes, info.bytes - at);
            std::vector<uint16_t> words(bytes / 2);
            context_.copy(words.data(), lowest + at, bytes);
            append_floats(words, info.dtype, values);
            std::ranges::fill(words, 0xffff);
            context_.copy(lowest + at, words.data(), bytes);
        }
    }
    return values;
}

}  // namespace profiler
