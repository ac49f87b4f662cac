// A graph's plans for the input shapes that it has met lately.
#pragma once

#include <convops/convops.hpp>
#include <list>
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
    // Null if there is none.
    std::shared_ptr<const Planned> find(const Shapes& input_shapes);

    // It may evict the plans that were used longest ago.
    void add(const std::shared_ptr<const Planned>& planned);

private:
    std::mutex mutex_;
    std::list<std::shared_ptr<const Planned>> plans_;  // the most recently used first
};

}  // namespace convops::onnx
