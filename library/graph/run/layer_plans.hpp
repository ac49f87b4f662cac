// The plans that a graph has lately made for single layers. A network repeats its layers, and after
// a few strides, inputs of different sizes lead to the same problems.
#pragma once

#include <mutex>
#include <unordered_map>

#include "core/runtime/plan.hpp"

namespace convops::graph {

using namespace core;

// Safe to use from many threads.
class LayerPlans {
public:
    // All that decides a layer's plan, apart from the formats that its weights are packed in.
    struct Key {
        uint64_t db_version;  // which also tells contexts apart
        const ProblemDesc& desc;
        const Options& options;
        const Instance* preferred;  // or null
    };

    explicit LayerPlans(size_t node_count);

    // Null if there is none.
    std::shared_ptr<const Plan> find(const Key& key);

    void add(const Key& key, std::shared_ptr<const Plan> plan);

private:
    struct Entry {
        uint64_t db_version;
        const Instance* preferred;
        std::shared_ptr<const Plan> plan;

        bool answers(const Key& key) const;
    };

    // By fingerprint. Of two keys that have one in common, the later stays.
    using Generation = std::unordered_map<uint64_t, Entry>;

    size_t generation_size_;
    std::mutex mutex_;
    Generation recent_;  // once it is full, it replaces the older
    Generation older_;
};

}  // namespace convops::graph
