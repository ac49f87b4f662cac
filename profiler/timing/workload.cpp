#include "timing/workload.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "timing/values.hpp"

namespace profiler {
namespace {

constexpr int64_t kMaxSets = 1000;
constexpr int64_t kSetAlignment = 256;
constexpr int64_t kStretches = 16;
constexpr int64_t kStretchBytes = 64 << 10;

int64_t count_sets(const convops::Problem& problem, int64_t rotation_bytes) {
    int64_t bytes = 1;
    for (int64_t role = 0; role < kRoleCount; ++role) {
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
    for (int64_t role = 0; role < kRoleCount; ++role) {
        const int32_t access = problem_.operand(role).access;
        if (access == CONVOPS_UNUSED) continue;
        add_operand(role, access == CONVOPS_READ && role != CONVOPS_INDICES);
    }
    if (layer.is_quantized() || layer.is_fp8()) set_quantization(layer);
    if (problem_.operand(CONVOPS_INDICES).access == CONVOPS_READ) {
        if (layer.full()["op"] == "max_unpool") {
            spread_indices();
        } else {
            find_indices(layer);
        }
    }
    if (const int64_t bytes = plan_.info().packed_weights_bytes; bytes > 0) {
        add_slab(CONVOPS_PACKED_WEIGHTS, bytes, 0);
        plan_.pack_weights(data(CONVOPS_WEIGHTS), data(CONVOPS_PACKED_WEIGHTS), bytes);
    }
    for (const Slab& slab : slabs_) {
        repeat_start(context_, slab.memory, slab.set_bytes, slab.memory.bytes());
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
    if (random) fill_randomly(context_, slab.memory, info.dtype, info.bytes, role);
}

// As in a network of ReLUs whose runtime has folded its scales, which is the best case of most
// libraries: zero points are 0, and scales 1. That of the sums spreads the results over the codes.
// The weights' zero point stays random, since a problem has one only to ask for its cost.
void Workload::set_quantization(const LayerCase& layer) const {
    constexpr double kProductSpread = 147 * 37;  // of a random u8 times a random s8
    constexpr double kResultSpread = 50;
    const convops_operand_info weights = problem_.operand(CONVOPS_WEIGHTS);
    double sum_scale = 1;
    if (weights.rank > 0 && layer.is_quantized()) {
        double terms = 1 / static_cast<double>(problem_.operand(CONVOPS_BIAS).dims[0]);
        for (int i = 0; i < weights.rank; ++i) terms *= static_cast<double>(weights.dims[i]);
        sum_scale = kResultSpread / (kProductSpread * std::sqrt(terms));
    }
    for (int64_t role = CONVOPS_SCALE; role <= CONVOPS_ADDEND_ZERO_POINT; ++role) {
        const convops_operand_info info = problem_.operand(role);
        if (info.access == CONVOPS_UNUSED || role == CONVOPS_WEIGHTS_ZERO_POINT) continue;
        const double scale = role == CONVOPS_SCALE ? sum_scale : 1;
        const std::vector values(info.dims[0],
                                 info.dtype == CONVOPS_F32 ? static_cast<float>(scale) : 0.0F);
        context_.copy(data(role), values.data(), info.bytes);
    }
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

// Each names a random place in its own share of the plane, as those of a max pooling do.
void Workload::spread_indices() const {
    const convops_operand_info info = problem_.operand(CONVOPS_INDICES);
    const convops_operand_info output = problem_.operand(CONVOPS_OUTPUT);
    std::vector<int64_t> indices(info.bytes / sizeof(int64_t));
    const int64_t first = info.offset / static_cast<int64_t>(sizeof(int64_t));
    const int64_t count =
        std::accumulate(info.dims, info.dims + info.rank, int64_t{1}, std::multiplies());
    std::minstd_rand random(count + 1);
    for (int64_t i = 0; i < count; ++i) {
        int64_t place = first;
        int64_t index = 0;
        for (int64_t d = info.rank - 1, rest = i, step = 1; d >= 0; rest /= info.dims[d--]) {
            const int64_t position = rest % info.dims[d];
            place += position * info.strides[d];
            if (d < 2) continue;
            const int64_t share = std::max<int64_t>(output.dims[d] / info.dims[d], 1);
            const int64_t within = static_cast<int64_t>(random()) % share;
            index += std::min(position * share + within, output.dims[d] - 1) * step;
            step *= output.dims[d];
        }
        indices[place] = index;
    }
    context_.copy(static_cast<char*>(data(CONVOPS_INDICES)) - info.offset, indices.data(),
                  info.bytes);
}

void Workload::run(void* stream, int64_t set) const {
    plan_.run(sets_[set].data(), std::ssize(sets_[set]), workspace_.data(), workspace_.bytes(),
              stream);
}

void Workload::run_instead(const convops::Plan& other) const {
    const convops::Memory workspace(context_, other.info().workspace_bytes);
    other.run(sets_[0].data(), std::ssize(sets_[0]), workspace.data(), workspace.bytes());
    result_sample();  // a GPU must finish before the workspace is freed
}

std::vector<Workload::Stretch> Workload::result_stretches() const {
    std::vector<Stretch> stretches;
    for (const int64_t role : {CONVOPS_OUTPUT, CONVOPS_GRAD_INPUT, CONVOPS_GRAD_WEIGHTS}) {
        const convops_operand_info info = problem_.operand(role);
        if (info.access != CONVOPS_WRITTEN) continue;
        char* lowest = static_cast<char*>(data(role)) - info.offset;
        const int64_t spacing = std::max(info.bytes / kStretches / 4 * 4, kStretchBytes);
        for (int64_t at = 0; at < info.bytes; at += spacing) {
            stretches.push_back(
                {lowest + at, std::min(kStretchBytes, info.bytes - at), info.dtype});
        }
    }
    return stretches;
}

std::vector<float> Workload::result_sample() const {
    std::vector<float> values;
    for (const Stretch& stretch : result_stretches()) {
        download_floats(context_, stretch.data, stretch.dtype, stretch.bytes, values);
    }
    return values;
}

void Workload::erase_result_sample() const {
    const std::vector<uint8_t> nans(kStretchBytes, 0xff);
    for (const Stretch& stretch : result_stretches()) {
        context_.copy(stretch.data, nans.data(), stretch.bytes);
    }
}

}  // namespace profiler
