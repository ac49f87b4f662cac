// A graph's plans for the input shapes that it has met lately.
#pragma once

#include <atomic>
#include <convops/convops.hpp>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace convops::onnx {

using Shapes = std::vector<std::vector<int64_t>>;

struct Planned {
    Shapes input_shapes;
    int64_t threads;
    Shapes output_shapes;
    int64_t workspace_bytes;
    GraphPlan plan;
};

// Safe to use from many threads.
class PlanCache {
public:
    // `shared_bytes` counts the plans of all the caches that share one bound.
    explicit PlanCache(std::atomic<int64_t>& shared_bytes) : shared_bytes_(shared_bytes) {}

    // Null if there is none.
    std::shared_ptr<const Planned> find(const Shapes& input_shapes);

    // It replaces a plan for the same shapes. Past the bound, it evicts those used longest ago.
    void add(const std::shared_ptr<const Planned>& planned);

private:
    using Plans = std::list<std::shared_ptr<const Planned>>;

    void evict(Plans::iterator plan, Plans& evicted);

    std::atomic<int64_t>& shared_bytes_;
    std::mutex mutex_;
    Plans plans_;  // the most recently used first
    std::map<Shapes, Plans::iterator> by_shapes_;
};

}  // namespace convops::onnx
