// The direct families of the weight gradient. Each is an Op of weight_gradient.hpp, in a source
// file of its name.
#pragma once

#include "core/catalog/instance.hpp"
#include "cpu/kernels/args/conv.hpp"

namespace convops::cpu {

std::unique_ptr<Instance> dense_gradient(InstanceId id, const Kernel<WgradArgs>& kernel);
std::unique_ptr<Instance> few_inputs_gradient(InstanceId id, const Kernel<WgradArgs>& kernel);
std::unique_ptr<Instance> narrow_gradient(InstanceId id, const Kernel<CorrelateArgs>& kernel);
std::unique_ptr<Instance> depthwise_gradient(InstanceId id,
                                             const Kernel<DepthwiseWgradArgs>& kernel);
std::unique_ptr<Instance> im2col_gradient(InstanceId id, const Kernel<IgemmArgs>& kernel);

}  // namespace convops::cpu
