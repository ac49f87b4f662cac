// What the files of the cuDNN peer share.
#pragma once

#include <cudnn.h>

#include "peers/peer.hpp"

namespace profiler::cudnn {

using Handle = std::shared_ptr<cudnnContext>;

// Throws NotComparable, with cuDNN's own explanation.
void check(cudnnStatus_t status);

// One value for each spatial dimension. cuDNN has no 1-D operations, so those get a leading `unit`.
std::vector<int64_t> spatial(const Json& values, int64_t unit);

// An operand as cuDNN takes it, with at least two spatial dimensions.
struct Operand {
    Operand(const convops::Problem& problem, int64_t role);

    cudnnDataType_t type;
    std::vector<int64_t> dims;
    std::vector<int64_t> strides;
};

// These write to the workload's own outputs, and leave PeerKernel::difference to the caller.
std::vector<PeerKernel> conv_kernels(const Handle& handle, const LayerCase& layer,
                                     const Workload& workload, bool allow_tf32);
std::vector<PeerKernel> pool_kernels(const Handle& handle, const LayerCase& layer,
                                     const Workload& workload);

}  // namespace profiler::cudnn
