#include "cpu/families/int8/catalog.hpp"

#include "cpu/families/int8/depthwise_conv.hpp"
#include "cpu/families/int8/long_conv.hpp"
#include "cpu/families/int8/pool.hpp"

namespace convops::cpu {

void add_int8_instances(Catalog& catalog, const Int8Kernels& kernels) {
    for (const DType dtype : {DType::kU8, DType::kS8}) {
        const auto id = [&](Kind kind, std::string variant) {
            return InstanceId{Backend::kCpu, kernels.isa->name, kind,
                              dtype,         Layout::kDefault,  std::move(variant)};
        };
        const auto name = [](const char* family, const KernelShape& shape) {
            return fmt::format("{}_{}x{}", family, shape.mr, shape.nr);
        };
        for (const Kind kind : {Kind::kConvFwd, Kind::kConvBwdData}) {
            for (const auto& kernel : kernels.narrow) {
                catalog.add<Int8DenseConv>(id(kind, name("narrow", kernel.shape)),
                                           Int8ConvConfig{kernels, kernel, true});
            }
            for (const auto& kernel : kernels.dense) {
                catalog.add<Int8DenseConv>(id(kind, name("dense", kernel.shape)),
                                           Int8ConvConfig{kernels, kernel});
                catalog.add<Int8LongConv>(id(kind, name("long", kernel.shape)),
                                          Int8ConvConfig{kernels, kernel});
            }
        }
        for (const auto& kernel : kernels.depthwise) {
            catalog.add<Int8DepthwiseConv>(id(Kind::kConvFwd, name("depthwise", kernel.shape)),
                                           Int8ConvConfig{kernels, kernel});
        }
        for (const Kind kind : {Kind::kMaxPoolFwd, Kind::kAvgPoolFwd}) {
            catalog.add<Int8Pool>(id(kind, "interleaved"), &kernels);
        }
    }
}

}  // namespace convops::cpu
