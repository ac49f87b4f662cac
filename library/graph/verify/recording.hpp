// A run of a graph that keeps every tensor. The plan as a caller gets it runs first. The same plan
// then runs once more with no memory used twice, and must give the same bits.
#pragma once

#include <unordered_map>

#include "core/verify/guarded_buffer.hpp"
#include "graph/run/graph_plan.hpp"
#include "graph/verify/recorded_tensor.hpp"

namespace convops::graph {

class Recording {
public:
    // An input has the data that `options` gives it, or else random values.
    Recording(const Context& context, const Network& prepared, GraphOptions options);

    const Ports& ports() const { return plan_.ports(); }

    // The inputs, then the named results of the plan's nodes in the order in which they run.
    std::span<const RecordedTensor> tensors() const { return tensors_; }

    // Null unless the plan has such a tensor.
    const RecordedTensor* find(const std::string& name) const;

    // Whether it is an output in which the two runs differ.
    bool is_unstable(const std::string& name) const { return unstable_outputs_.contains(name); }

private:
    void fill_ports(const Device& device, std::span<const TensorDesc> given);
    GuardedBuffer run(const Device& device, const GraphPlan& plan) const;
    std::vector<std::vector<std::byte>> take_outputs() const;
    void list_tensors(const Network& network, const Schedule& schedule, const GraphPlan& plan);

    GraphPlan plan_;
    std::vector<GuardedBuffer> ports_;
    std::optional<GuardedBuffer> workspace_;
    std::vector<std::shared_ptr<void>> constants_;  // of which a tensor may be a view
    std::vector<RecordedBuffer> buffers_;           // those of the schedule
    std::vector<RecordedTensor> tensors_;
    std::unordered_map<std::string, size_t> positions_;  // in tensors_
    std::set<std::string> unstable_outputs_;
};

}  // namespace convops::graph
