#include "gpu/runtime/node_launch.hpp"

#include "gpu/runtime/launch.hpp"

namespace convops::gpu {
namespace {

template <class Problem>
class KernelLaunch final : public NodeLaunch {
public:
    KernelLaunch(const Kernel<NodeParams<Problem>>& kernel, const GpuHardware& gpu,
                 const Problem& problem, const Dims& items, int64_t threads_per_item)
        : kernel_(kernel),
          ordinal_(gpu.ordinal),
          problem_(problem),
          items_(items),
          blocks_(blocks_for(items_.count, kernel.threads / threads_per_item, gpu)) {
        const DeviceScope scope(ordinal_);
        runtime::load(kernel.entry, 0);
    }

    void run(const NodeBuffers& buffers, std::byte*, const Queue& queue) const override {
        const DeviceScope scope(ordinal_);
        launch(kernel_, {blocks_}, {problem_, items_, buffers}, queue);
    }

private:
    Kernel<NodeParams<Problem>> kernel_;
    int32_t ordinal_;
    Problem problem_;
    IndexSplitter items_;
    int64_t blocks_;
};

}  // namespace

std::unique_ptr<NodeLaunch> prepare_node(const GraphKernels& kernels, const GpuHardware& gpu,
                                         const NodeProblem& problem) {
    if (const auto* chain = std::get_if<ElementwiseProblem>(&problem.kind)) {
        return std::make_unique<KernelLaunch<ElementwiseProblem>>(kernels.elementwise, gpu, *chain,
                                                                  chain->dims, 1);
    }
    if (const auto* norm = std::get_if<LayerNormProblem>(&problem.kind)) {
        Dims rows = norm->dims;
        rows.back() = 1;
        return std::make_unique<KernelLaunch<LayerNormProblem>>(kernels.layer_norm, gpu, *norm,
                                                                rows, gpu.warp_size);
    }
    const auto& upsample = std::get<UpsampleProblem>(problem.kind);
    const Dims items = {
        upsample.batch, upsample.height.out, upsample.width.out, upsample.channels, 1, 1};
    return std::make_unique<KernelLaunch<UpsampleProblem>>(kernels.upsample, gpu, upsample, items,
                                                           1);
}

}  // namespace convops::gpu
