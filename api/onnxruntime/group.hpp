#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "onnx/subgraph.hpp"
#include "plan_cache.hpp"
#include "session.hpp"

namespace convops::onnx {

// Claimed nodes that run as one kernel of ONNX Runtime: a graph, and its plans for recent shapes.
// Any number of threads may run it at once.
class Group {
public:
    // `kernel_inputs` names what ONNX Runtime passes. `graph_file` is written unless it is empty.
    Group(Session& session, const Subgraph& subgraph, const std::vector<std::string>& kernel_inputs,
          std::filesystem::path graph_file);

    void run(OrtKernelContext* kernel);

private:
    std::shared_ptr<const Planned> make_plan(const Shapes& input_shapes, int64_t threads);
    void run_plan(const Planned& planned, std::span<void* const> buffers);
    void remember(const std::shared_ptr<const Planned>& planned);

    Session& session_;
    GraphText text_;
    Graph graph_;
    std::vector<size_t> kernel_indices_;  // of the graph's inputs
    std::filesystem::path graph_file_;
    std::mutex file_mutex_;
    PlanCache plans_;
};

}  // namespace convops::onnx
