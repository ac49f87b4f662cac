// cuDNN as a peer. It runs on the workload's own buffers, so both sides meet the same caches.
#include "peers/cudnn.hpp"

#include <fmt/format.h>

#include "timing/values.hpp"

namespace profiler {
namespace cudnn {

void check(cudnnStatus_t status) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    std::array<char, 256> detail{};
    cudnnGetLastErrorString(detail.data(), detail.size());
    throw NotComparable(fmt::format("{} {}", cudnnGetErrorString(status), detail.data()));
}

std::vector<int64_t> spatial(const Json& values, int64_t unit) {
    std::vector<int64_t> result = values;
    if (result.size() == 1) result.insert(result.begin(), unit);
    return result;
}

Operand::Operand(const convops::Problem& problem, int64_t role) {
    const convops_operand_info info = problem.operand(role);
    const cudnnDataType_t narrow =
        info.dtype == CONVOPS_F16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
    type = info.dtype == CONVOPS_F32 ? CUDNN_DATA_FLOAT : narrow;
    dims.assign(info.dims, info.dims + info.rank);
    strides.assign(info.strides, info.strides + info.rank);
    if (std::ranges::min(strides) <= 0 || dims[0] == 0) {
        throw NotComparable("cuDNN needs positive strides and sizes");
    }
    if (info.rank == 3) {
        strides.insert(strides.begin() + 2, dims[2] * strides[2]);
        dims.insert(dims.begin() + 2, 1);
    }
}

}  // namespace cudnn
namespace {

// Where a window's maximum is tied, each library may send the gradient to another element. With
// the workload's bf16 data, about one window in a hundred is.
constexpr double kTiedShare = 0.05;

std::vector<PeerKernel> find_kernels(const cudnn::Handle& handle, const LayerCase& layer,
                                     const Workload& workload, bool allow_tf32) {
    const Json problem = layer.full();
    if (problem["addend"] == true || problem["alpha"] != 1 || problem.contains("divisor")) {
        throw NotComparable("alpha, an addend and a divisor are not mapped to cuDNN");
    }
    if (layer.is_quantized()) throw NotComparable("quantized problems are not mapped to cuDNN");
    std::vector<PeerKernel> kernels = problem.contains("groups")
                                          ? cudnn::conv_kernels(handle, layer, workload, allow_tf32)
                                          : cudnn::pool_kernels(handle, layer, workload);
    const bool has_ties = layer.problem.operand(CONVOPS_INDICES).access == CONVOPS_READ;
    for (PeerKernel& kernel : kernels) {
        kernel.difference = [&workload, run = kernel.run, has_ties] {
            const std::vector<float> ours = workload.result_sample();
            workload.erase_result_sample();
            run(nullptr, 0);
            return relative_difference(ours, workload.result_sample(), 1,
                                       has_ties ? kTiedShare : 0);
        };
    }
    return kernels;
}

}  // namespace

Peer open_cudnn(bool allow_tf32) {
    cudnnHandle_t made = nullptr;
    if (const cudnnStatus_t status = cudnnCreate(&made); status != CUDNN_STATUS_SUCCESS) {
        throw std::runtime_error(
            fmt::format("cuDNN did not start: {}", cudnnGetErrorString(status)));
    }
    const size_t version = cudnnGetVersion();
    return {fmt::format("cuDNN {}.{}.{}", version / 10000, version / 100 % 100, version % 100),
            [handle = cudnn::Handle(made, cudnnDestroy), allow_tf32](const LayerCase& layer,
                                                                     const Workload& workload) {
                return find_kernels(handle, layer, workload, allow_tf32);
            },
            allow_tf32};
}

}  // namespace profiler
