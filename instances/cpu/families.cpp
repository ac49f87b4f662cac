// Which families serve which operation with which kernels. Every row is an instance for each of its
// kernels' tiles, in each dtype and layout.
#include "cpu/families.hpp"

#include "cpu/families/conv/depthwise_conv.hpp"
#include "cpu/families/conv/igemm_conv.hpp"
#include "cpu/families/conv/planar_conv.hpp"
#include "cpu/families/fast/winograd_conv.hpp"
#include "cpu/families/generic.hpp"
#include "cpu/families/pool/global_pool.hpp"
#include "cpu/families/pool/pool.hpp"
#include "cpu/families/pool/window_pool.hpp"
#include "cpu/families/wgrad/dense_gradient.hpp"
#include "cpu/families/wgrad/depthwise_gradient.hpp"
#include "cpu/families/wgrad/few_inputs_gradient.hpp"
#include "cpu/families/wgrad/narrow_gradient.hpp"

namespace convops::cpu {
namespace {

constexpr std::array kDtypes = {DType::kF32, DType::kF16, DType::kBF16};

struct Rows {
    Catalog& catalog;
    const Isa& isa;
    Kind kind;
    std::span<const DType> dtypes = kDtypes;

    template <class Family>
    void add(const std::string& variant, const typename Family::Config& config,
             Layout only = Layout::kDefault) const {
        for (const DType dtype : dtypes) {
            for (const Layout layout : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
                if (only != Layout::kDefault && layout != only) continue;
                catalog.add<Family>({Backend::kCpu, isa.name, kind, dtype, layout, variant},
                                    config);
            }
        }
    }

    // "dense_6x64": a family, then its tile in elements.
    static std::string name(const char* family, int64_t rows, int64_t columns) {
        return fmt::format("{}_{}x{}", family, rows, columns);
    }

    template <class Call>
    std::string name(const char* family, const Kernel<Call>& kernel) const {
        return name(family, kernel.tile.rows, kernel.tile.vectors * isa.lanes);
    }
};

void add_conv_gather(const Rows& rows, const ConvKernels& kernels) {
    using enum IgemmConv::Family;
    for (const auto& kernel : kernels.broadcast) {
        rows.add<IgemmConv>(rows.name("dense", kernel), {kDense, kernel});
        rows.add<IgemmConv>(rows.name("pointwise", kernel), {kPointwise, kernel});
        rows.add<IgemmConv>(rows.name("few_inputs", kernel), {kFewInputs, kernel});
        if (kernel.tile.vectors == 1) continue;  // the rest are for layers with many weights
        rows.add<PlanarConv>(rows.name("planar", kernel), kernel, Layout::kChannelsFirst);
        rows.add<IgemmConv>(rows.name("by_tap", kernel), {kByTap, kernel});
        for (const auto& transforms : kernels.winograd) {
            const std::string family = fmt::format("winograd{}", transforms.tile.rows);
            rows.add<WinogradConv>(rows.name(family.c_str(), kernel), {transforms, kernel});
        }
    }
    for (const auto& kernel : kernels.dot) {
        rows.add<IgemmConv>(Rows::name("few_outputs", kernel.tile.rows, kernel.tile.vectors),
                            {kFewOutputs, kernel});
    }
    for (const auto& kernel : kernels.butterfly) {
        rows.add<IgemmConv>(Rows::name("narrow", kernel.tile.rows, kernel.tile.vectors),
                            {kNarrow, kernel});
    }
    for (const auto& kernel : kernels.depthwise) {
        rows.add<DepthwiseConv>(rows.name("depthwise", kernel), kernel);
    }
}

void add_conv_pairs(Catalog& catalog, Kind kind, const ConvKernels& kernels) {
    using enum IgemmConv::Family;
    static constexpr std::array kBFloat16 = {DType::kBF16};
    for (const auto& kernel : kernels.pair_broadcast) {
        const Rows rows{catalog, *kernel.isa, kind, kBFloat16};
        rows.add<IgemmConv>(rows.name("dense", kernel), {kDense, kernel, true});
        rows.add<IgemmConv>(rows.name("pointwise", kernel), {kPointwise, kernel, true});
        rows.add<IgemmConv>(rows.name("by_tap", kernel), {kByTap, kernel, true});
    }
}

void add_conv_bwd_weight(const Rows& rows, const ConvKernels& kernels) {
    for (const auto& kernel : kernels.outer) {
        rows.add<WeightGradient<DenseGradient>>(rows.name("dense", kernel), kernel);
        rows.add<WeightGradient<FewInputsGradient>>(rows.name("few_inputs", kernel), kernel);
    }
    for (const auto& kernel : kernels.correlate) {
        rows.add<WeightGradient<NarrowGradient>>(
            Rows::name("narrow", kernel.tile.rows, kernel.tile.vectors), kernel);
    }
    for (const auto& kernel : kernels.depthwise_gradient) {
        rows.add<WeightGradient<DepthwiseGradient>>(rows.name("depthwise", kernel), kernel);
    }
}

void add_pool(const Rows& rows, const PoolKernels& kernels) {
    for (const auto& kernel : kernels.interleaved) {
        rows.add<Pool>(rows.name("interleaved", kernel), {false, kernel});
    }
    for (const auto& kernel : kernels.planar) {
        rows.add<Pool>(rows.name("planar", kernel), {true, kernel}, Layout::kChannelsFirst);
    }
    if (rows.kind == Kind::kMaxPoolFwd || rows.kind == Kind::kAvgPoolFwd) {
        rows.add<GlobalPool>("global", &rows.isa);
        for (const auto& kernel : kernels.window) {
            const int side = kernel.tile.rows;
            rows.add<WindowPool>(Rows::name("window", side, side), {false, kernel},
                                 Layout::kChannelsLast);
            rows.add<WindowPool>(Rows::name("window", side, side), {true, kernel},
                                 Layout::kChannelsFirst);
        }
    }
}

}  // namespace

void add_generic_instances(Catalog& catalog) {
    for (const Kind kind : kKinds) {
        for (const DType dtype : kDtypes) {
            catalog.add<Generic>(
                {Backend::kCpu, "baseline", kind, dtype, Layout::kDefault, "generic", true},
                Generic::Config{});
        }
    }
}

void add_tuned_instances(Catalog& catalog, const Tables& tables) {
    for (const Kind kind : {Kind::kConvFwd, Kind::kConvBwdData}) {
        add_conv_gather({catalog, tables.isa, kind}, tables.conv);
        add_conv_pairs(catalog, kind, tables.conv);
    }
    add_conv_bwd_weight({catalog, tables.isa, Kind::kConvBwdWeight}, tables.conv);
    for (const Kind kind :
         {Kind::kMaxPoolFwd, Kind::kMaxPoolBwd, Kind::kAvgPoolFwd, Kind::kAvgPoolBwd}) {
        add_pool({catalog, tables.isa, kind}, tables.pool);
    }
}

}  // namespace convops::cpu
