#include "graph/run/layer_plans.hpp"

namespace convops::graph {
namespace {

// Of one generation. A plan holds about 9 KB.
constexpr size_t kPlansPerNode = 32;
constexpr size_t kMostPlans = 1024;

// Of what commonly differs between the layers and the plans of one graph.
uint64_t fingerprint(const LayerPlans::Key& key) {
    constexpr uint64_t kOddFactor = 0x9e3779b97f4a7c15;
    uint64_t bits = key.db_version;
    const auto add = [&](auto... values) {
        ((bits = bits * kOddFactor + static_cast<uint64_t>(values)), ...);
    };
    const ProblemDesc& desc = key.desc;
    add(desc.op, desc.batch, desc.in_channels, desc.out_channels, desc.groups, desc.bias,
        desc.addend, desc.epilogue.activation, key.options.threads, key.options.math,
        key.preferred != nullptr);
    for (int64_t i = 0; i < desc.rank; ++i) {
        add(desc.input[i], desc.kernel[i], desc.stride[i], desc.dilation[i], desc.pad[i]);
    }
    for (const Role role : {Role::kInput, Role::kOutput, Role::kAddend}) {
        const OperandDesc& operand = desc.operands[role];
        add(operand.dtype, operand.layout, operand.strides.empty() ? 0 : operand.strides.back());
    }
    return bits;
}

}  // namespace

bool LayerPlans::Entry::answers(const Key& key) const {
    return db_version == key.db_version && preferred == key.preferred &&
           plan->options() == key.options && plan->problem()->desc == key.desc;
}

LayerPlans::LayerPlans(size_t node_count)
    : generation_size_(std::min(kPlansPerNode * node_count, kMostPlans)) {}

std::shared_ptr<const Plan> LayerPlans::find(const Key& key) {
    const uint64_t bits = fingerprint(key);
    const std::scoped_lock lock(mutex_);
    for (Generation* generation : {&recent_, &older_}) {
        const auto found = generation->find(bits);
        if (found == generation->end() || !found->second.answers(key)) continue;
        std::shared_ptr<const Plan> plan = found->second.plan;
        if (generation == &older_ && recent_.size() < generation_size_) {
            recent_.insert(older_.extract(found));
        }
        return plan;
    }
    return nullptr;
}

void LayerPlans::add(const Key& key, std::shared_ptr<const Plan> plan) {
    Generation dropped;  // destroyed after the lock is released
    const std::scoped_lock lock(mutex_);
    if (recent_.size() >= generation_size_) {
        dropped.swap(older_);
        older_.swap(recent_);
    }
    recent_.insert_or_assign(fingerprint(key),
                             Entry{key.db_version, key.preferred, std::move(plan)});
}

}  // namespace convops::graph
