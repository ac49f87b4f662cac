// Which families serve the convolutions of floats, with which kernels.
#include "cpu/families/catalog_rows.hpp"
#include "cpu/families/conv/depthwise_conv.hpp"
#include "cpu/families/conv/folded_gradient.hpp"
#include "cpu/families/conv/igemm_conv.hpp"
#include "cpu/families/conv/overlap_add.hpp"
#include "cpu/families/conv/planar_conv.hpp"
#include "cpu/families/conv/planar_overlap_add.hpp"
#include "cpu/families/deform/deform_conv.hpp"
#include "cpu/families/deform/deform_data_gradient.hpp"
#include "cpu/families/deform/deform_weight_gradient.hpp"
#include "cpu/families/deform/sampleable_input.hpp"
#include "cpu/families/fast/fast_conv.hpp"
#include "cpu/families/fast/winograd_gradient.hpp"
#include "cpu/families/fft/fft_conv.hpp"
#include "cpu/families/fft/fft_gradient.hpp"
#include "cpu/families/stencil/stencil_conv.hpp"
#include "cpu/families/stencil/stencil_gradient.hpp"
#include "cpu/families/wgrad/instances.hpp"

namespace convops::cpu {
namespace {

// Each is named for the results that its points give to three taps.
constexpr std::pair<const char*, TilePoints> kWinogradFamilies[] = {
    {"winograd2", {4, 4}}, {"winograd2x4", {6, 4}}, {"winograd4", {6, 6}}, {"winograd6", {8, 8}}};

// A suffix tells apart the instances of one tile.
void add_large_layers(const Rows& rows, const Kernel<IgemmArgs>& kernel, const std::string& suffix,
                      double block_scale = 1) {
    const auto add = [&](const char* family, IgemmConv::Scope scope, PassOrder order) {
        rows.add<IgemmConv>(tile_name(family, kernel.shape.mr, kernel.shape.nr) + suffix,
                            {scope, {kernel}, order, block_scale});
    };
    add("dense", IgemmConv::for_dense, PassOrder::kByRegion);
    add("pointwise", IgemmConv::for_pointwise, PassOrder::kByRegion);
    if (kernel.vectors() > 1) add("by_tap", IgemmConv::for_dense, PassOrder::kByTap);
}

void add_winograd(const Rows& rows, FastConv::Config config, const std::string& suffix) {
    const KernelShape& shape = config.kernel.shape;
    for (const auto& [family, points] : kWinogradFamilies) {
        config.points = points;
        rows.add<FastConv>(tile_name(family, shape.mr, shape.nr) + suffix, config);
    }
}

void add_broadcast(const Rows& rows, const Tables& tables) {
    if (tables.igemm.broadcast.empty()) return;
    for (const auto& kernel : tables.igemm.broadcast) {
        const DType weights = kernel.types.b;
        if (weights != kernel.types.a) {
            add_large_layers(rows.only({DType::kF32, weights}), kernel,
                             fmt::format("_{}", name_of(weights)));
            continue;
        }
        add_large_layers(rows, kernel, "");
        rows.add<IgemmConv>("few_inputs", kernel.shape, {IgemmConv::for_few_inputs, {kernel}});
        if (kernel.types.a != rows.isa.real_dtype()) continue;
        rows.add<IgemmConv>("padded", kernel.shape,
                            {IgemmConv::for_small_images, {kernel}, PassOrder::kPadded});
        if (kernel.vectors() == 1) continue;
        rows.only(Layout::kChannelsFirst)
            .add<PlanarConv>("planar", kernel.shape, {kernel, tables.igemm.broadcast});
        if (kernel.types.a == DType::kF32) add_winograd(rows, {tables.fast, {}, kernel}, "");
    }
    // The first tile is the one that most layers take, so tuning may try other blockings of it.
    add_large_layers(rows, tables.igemm.broadcast.front(), "_small_blocks", 0.5);
    add_large_layers(rows, tables.igemm.broadcast.front(), "_large_blocks", 2);
}

void add_backward_only(const Rows& rows, const Tables& tables) {
    for (const auto& kernel : tables.igemm.broadcast) {
        if (kernel.types.b != rows.isa.real_dtype()) continue;
        rows.add<FoldedGradient<IgemmConv>>("folded", kernel.shape,
                                            {IgemmConv::for_any_layer, {kernel}});
        if (kernel.types.b != DType::kF32) continue;
        rows.add<OverlapAdd>("overlap_add", kernel.shape, kernel);
        if (kernel.vectors() > 1) {
            rows.only(Layout::kChannelsFirst)
                .add<PlanarOverlapAdd>("planar_overlap_add", kernel.shape,
                                       {kernel, tables.igemm.broadcast});
        }
    }
    for (const auto& kernel : tables.depthwise.data) {
        rows.add<FoldedGradient<DepthwiseConv>>("folded_depthwise", kernel.shape, kernel);
    }
    for (const auto& kernel : tables.flat.stencil) {
        rows.add<FoldedGradient<StencilConv>>("folded_stencil", kernel.shape, kernel);
    }
}

void add_add_pipes(const Rows& rows, const FastKernels& fast, Kernels<IgemmArgs> kernels,
                   Broadcasts broadcasts) {
    if (rows.isa.native_dtype != DType::kF32) return;  // an extension only borrows the transforms
    for (const auto& kernel : kernels) {
        rows.add<FastConv>("add_pipe", kernel.shape, {fast, {}, kernel, broadcasts});
        add_winograd(rows, {fast, {}, kernel, broadcasts}, "_add_pipe");
    }
}

// Larger blocks waste less on their overlap, and smaller ones less past the end of the image.
void add_fft(const Rows& rows, const FftKernels& fft) {
    if (fft.product.isa != &rows.isa) return;
    for (const int64_t scale : {2, 4, 8, 16, 32}) {
        const std::string variant = fmt::format("fft_{}x", scale);
        const FftConfig config{fft.product, &fft, scale};
        if (rows.kind == Kind::kConvBwdWeight) {
            rows.add<WeightGradient<FftGradient>>(variant, config);
            continue;
        }
        rows.add<FftConv>(variant, config);
        if (rows.kind == Kind::kConvBwdData) {
            rows.add<FoldedGradient<FftConv>>("folded_" + variant, config);
        }
    }
}

}  // namespace

void add_thin_groups(const Rows& rows, const Tables& tables) {
    for (const auto& kernel : tables.igemm.dot) {
        rows.add<IgemmConv>("few_outputs", kernel.shape,
                            {IgemmConv::for_few_outputs, {kernel, LaneLayout::kSourceChannels}});
    }
    for (const auto& kernel : tables.igemm.butterfly) {
        rows.add<IgemmConv>(tile_name("narrow", kernel.shape.mr, kernel.shape.kr),
                            {IgemmConv::for_narrow_groups, {kernel, LaneLayout::kGroups}});
    }
    for (const auto& kernel : tables.depthwise.data) {
        rows.add<DepthwiseConv>("depthwise", kernel.shape, kernel);
    }
}

void add_conv(const Rows& rows, const Tables& tables) {
    if (rows.kind == Kind::kConvBwdData) add_backward_only(rows, tables);
    for (const auto& kernel : tables.flat.stencil) {
        rows.add<StencilConv>("stencil", kernel.shape, kernel);
    }
    add_broadcast(rows, tables);
    for (const auto& kernel : tables.fixed16) {
        add_large_layers(rows, kernel, "_fixed16");
        add_winograd(rows, {tables.fast, {}, kernel}, "_fixed16");
    }
    add_add_pipes(rows, tables.fast, tables.fast.add_pipe, Broadcasts::kToRegisters);
    add_add_pipes(rows, tables.fast, tables.fast.embedded_add_pipe, Broadcasts::kEmbedded);
    add_fft(rows, tables.fast.fft);
    add_thin_groups(rows, tables);
}

void add_wgrad(const Rows& rows, const Tables& tables) {
    for (const auto& kernel : tables.flat.stencil_gradient) {
        rows.add<WeightGradient<StencilGradient>>("stencil", kernel.shape, kernel);
    }
    for (const auto& kernel : tables.wgrad.outer) {
        rows.add_gradient(dense_gradient, "dense", kernel);
        rows.add_gradient(few_inputs_gradient, "few_inputs", kernel);
        if (kernel.types.a != DType::kF32 || kernel.vectors() % 2 != 0 || kernel.shape.mr < 4) {
            continue;
        }
        for (const auto& [family, points] : kWinogradFamilies) {
            if (points.outer != points.inner) continue;  // it has no weights to read
            rows.add<WeightGradient<WinogradGradient>>(family, kernel.shape,
                                                       {kernel, &tables.fast, points});
        }
    }
    add_fft(rows, tables.fast.fft);
    for (const auto& kernel : tables.wgrad.correlate) {
        rows.add_made(narrow_gradient, tile_name("narrow", kernel.shape.mr, kernel.shape.kr),
                      kernel);
    }
    for (const auto& kernel : tables.depthwise.wgrad) {
        rows.add_gradient(depthwise_gradient, "depthwise", kernel);
    }
}

// Each of a border's passes takes whole tiles, so staging the padding may pay at any size.
void add_amx(const Rows& rows, Kernels<IgemmArgs> kernels) {
    for (const auto& kernel : kernels) {
        if (is_int8(kernel.types.b) != is_int8(rows.dtypes.front())) continue;
        if (rows.kind == Kind::kConvBwdWeight) {
            rows.add_gradient(im2col_gradient, "dense", kernel);
        } else if (rows.kind == Kind::kConvFwd || rows.kind == Kind::kConvBwdData) {
            rows.add<IgemmConv>("dense", kernel.shape, {IgemmConv::for_any_layer, {kernel}});
            rows.add<IgemmConv>("padded", kernel.shape,
                                {IgemmConv::for_several_taps, {kernel}, PassOrder::kPadded});
        }
    }
}

void add_deformable(const Rows& rows, const Tables& tables) {
    if (rows.kind == Kind::kDeformConvBwdWeight) {
        for (const auto& kernel : tables.wgrad.outer) {
            rows.add<WithSampleableInput<WeightGradient<DeformWeightGradient>>>(
                "sampled", kernel.shape, {kernel, &tables.sampling});
        }
        return;
    }
    for (const auto& kernel : tables.igemm.broadcast) {
        if (kernel.types.b != rows.isa.real_dtype()) continue;
        const SampledPanels::Config config{{kernel}, &tables.sampling};
        if (rows.kind == Kind::kDeformConvFwd) {
            rows.add<WithSampleableInput<DeformConv>>("sampled", kernel.shape, config);
        } else {
            rows.add<DeformDataGradient>("sampled", kernel.shape, config);
        }
    }
}

}  // namespace convops::cpu
