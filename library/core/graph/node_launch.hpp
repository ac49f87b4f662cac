// The contract between a graph plan and the kernel of one of its steps.
#pragma once

#include <cstddef>
#include <variant>

#include "core/graph/node_problems.hpp"
#include "core/runtime/device.hpp"

namespace convops::core {

// Its result is never empty.
struct NodeProblem {
    std::variant<ElementwiseProblem, LayerNormProblem, UpsampleProblem> kind;
};

// The first element of the result, then of each input.
using NodeBuffers = std::array<void*, kMaxNodeOperands>;

class NodeLaunch {
public:
    NodeLaunch() = default;
    NodeLaunch(const NodeLaunch&) = delete;
    NodeLaunch& operator=(const NodeLaunch&) = delete;
    virtual ~NodeLaunch() = default;

    virtual int64_t workspace_bytes() const { return 0; }

    // It does not allocate. The workspace is at a multiple of kWorkspaceAlignment.
    virtual void run(const NodeBuffers& buffers, std::byte* workspace,
                     const Queue& queue) const = 0;
};

}  // namespace convops::core
