// The steps of a graph that are no convolution or pooling, on a GPU.
#pragma once

#include "core/graph/node_launch.hpp"
#include "gpu/params/graph.hpp"

namespace convops::gpu {

// It loads the kernel, so that a run can be captured.
std::unique_ptr<NodeLaunch> prepare_node(const GraphKernels& kernels, const GpuHardware& gpu,
                                         const NodeProblem& problem);

}  // namespace convops::gpu
