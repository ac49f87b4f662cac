#include "plan_cache.hpp"

namespace convops::onnx {
namespace {

// Plans share their packed weights, so each costs only some 5 KB for each of its steps.
constexpr int64_t kMaxSharedBytes = 64 << 20;

// However much the other caches hold.
constexpr size_t kLeastPlans = 4;

}  // namespace

std::shared_ptr<const Planned> PlanCache::find(const Shapes& input_shapes) {
    const std::lock_guard lock(mutex_);
    const auto found = by_shapes_.find(input_shapes);
    if (found == by_shapes_.end()) return nullptr;
    plans_.splice(plans_.begin(), plans_, found->second);
    return plans_.front();
}

void PlanCache::add(const std::shared_ptr<const Planned>& planned) {
    Plans evicted;  // destroyed after the lock is released
    Plans added = {planned};
    const std::lock_guard lock(mutex_);
    if (const auto old = by_shapes_.find(planned->input_shapes); old != by_shapes_.end()) {
        evict(old->second, evicted);
    }
    by_shapes_.emplace(planned->input_shapes, added.begin());
    plans_.splice(plans_.begin(), added);
    shared_bytes_ += planned->plan.info().plan_bytes;
    while (shared_bytes_ > kMaxSharedBytes && plans_.size() > kLeastPlans) {
        evict(std::prev(plans_.end()), evicted);
    }
}

void PlanCache::evict(Plans::iterator plan, Plans& evicted) {
    shared_bytes_ -= (*plan)->plan.info().plan_bytes;
    by_shapes_.erase((*plan)->input_shapes);
    evicted.splice(evicted.end(), plans_, plan);
}

}  // namespace convops::onnx
