// Pooling by cuDNN's dedicated calls. They take the output's size from its descriptor, which covers
// ceil_mode, and their backward pass finds each maximum again from the input and the output.
#include "peers/cudnn.hpp"

namespace profiler::cudnn {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

std::vector<int> narrowed(const std::vector<int64_t>& values) {
    if (std::ranges::max(values) > INT32_MAX) throw NotComparable("cuDNN pools with 32-bit sizes");
    return {values.begin(), values.end()};
}

std::shared_ptr<cudnnTensorStruct> describe_tensor(const Operand& operand) {
    cudnnTensorDescriptor_t made = nullptr;
    check(cudnnCreateTensorDescriptor(&made));
    std::shared_ptr<cudnnTensorStruct> tensor(made, cudnnDestroyTensorDescriptor);
    check(cudnnSetTensorNdDescriptor(made, operand.type, static_cast<int>(operand.dims.size()),
                                     narrowed(operand.dims).data(),
                                     narrowed(operand.strides).data()));
    return tensor;
}

std::shared_ptr<cudnnPoolingStruct> describe_windows(Json problem, cudnnPoolingMode_t mode) {
    make_windows_plain(problem);
    if (std::ranges::max(spatial(problem["dilation"], 1)) > 1) {
        throw NotComparable("cuDNN has no dilated pooling");
    }
    cudnnPoolingDescriptor_t made = nullptr;
    check(cudnnCreatePoolingDescriptor(&made));
    std::shared_ptr<cudnnPoolingStruct> windows(made, cudnnDestroyPoolingDescriptor);
    const std::vector<int> kernel = narrowed(spatial(problem["kernel"], 1));
    check(cudnnSetPoolingNdDescriptor(made, mode, CUDNN_PROPAGATE_NAN,
                                      static_cast<int>(kernel.size()), kernel.data(),
                                      narrowed(spatial(problem["pad"], 0)).data(),
                                      narrowed(spatial(problem["stride"], 1)).data()));
    return windows;
}

Run make_run(const Handle& handle, const LayerCase& layer, const Workload& workload,
             cudnnPoolingMode_t mode) {
    const auto windows = describe_windows(layer.full(), mode);
    const auto x = describe_tensor({layer.problem, CONVOPS_INPUT});
    const auto y = describe_tensor({layer.problem, CONVOPS_OUTPUT});
    if (layer.full()["direction"] == "fwd") {
        return [=, &workload](void* stream, int64_t set) {
            check(cudnnSetStream(handle.get(), static_cast<cudaStream_t>(stream)));
            check(cudnnPoolingForward(handle.get(), windows.get(), &kOne, x.get(),
                                      workload.data(CONVOPS_INPUT, set), &kZero, y.get(),
                                      workload.data(CONVOPS_OUTPUT, set)));
        };
    }
    const auto dx = describe_tensor({layer.problem, CONVOPS_GRAD_INPUT});
    const auto dy = describe_tensor({layer.problem, CONVOPS_GRAD_OUTPUT});
    return [=, &workload](void* stream, int64_t set) {
        void* grad_input = workload.data(CONVOPS_GRAD_INPUT, set);
        void* grad_output = workload.data(CONVOPS_GRAD_OUTPUT, set);
        // An average's backward has no use for the forward operands, but must be given some.
        const bool has_forward = workload.data(CONVOPS_INPUT) != nullptr;
        check(cudnnSetStream(handle.get(), static_cast<cudaStream_t>(stream)));
        check(cudnnPoolingBackward(handle.get(), windows.get(), &kOne, y.get(),
                                   has_forward ? workload.data(CONVOPS_OUTPUT, set) : grad_output,
                                   dy.get(), grad_output, x.get(),
                                   has_forward ? workload.data(CONVOPS_INPUT, set) : grad_input,
                                   &kZero, dx.get(), grad_input));
    };
}

}  // namespace

std::vector<PeerKernel> pool_kernels(const Handle& handle, const LayerCase& layer,
                                     const Workload& workload) {
    const Json problem = layer.full();
    if (problem["activation"] != "none") throw NotComparable("cuDNN's pooling has no activation");
    if (problem.contains("indices")) {
        return {{"max", make_run(handle, layer, workload, CUDNN_POOLING_MAX)},
                {"deterministic max",
                 make_run(handle, layer, workload, CUDNN_POOLING_MAX_DETERMINISTIC)}};
    }
    return {{"average", make_run(handle, layer, workload,
                                 problem.value("count_include_pad", true)
                                     ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                     : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING)}};
}

}  // namespace profiler::cudnn
