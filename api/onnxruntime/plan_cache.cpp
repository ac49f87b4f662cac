#include "plan_cache.hpp"

#include <algorithm>

namespace convops::onnx {
namespace {

// Plans share their packed weights, so each costs little beyond its list of steps.
constexpr size_t kMaxPlans = 32;

}  // namespace

std::shared_ptr<const Planned> PlanCache::find(const Shapes& input_shapes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(plans_, input_shapes, &Planned::input_shapes);
    if (found == plans_.end()) return nullptr;
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
}

void PlanCache::add(const std::shared_ptr<const Planned>& planned) {
    const std::lock_guard lock(mutex_);
    plans_.push_front(planned);
    if (plans_.size() > kMaxPlans) plans_.pop_back();
}

}  // namespace convops::onnx
