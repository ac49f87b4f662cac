// Which rows each instruction set has, and those of the 8-bit types.
#include "cpu/families/catalog.hpp"

#include "cpu/families/catalog_rows.hpp"
#include "cpu/families/conv/igemm_conv.hpp"
#include "cpu/families/generic.hpp"
#include "cpu/families/int8/depthwise_conv.hpp"
#include "cpu/families/int8/long_conv.hpp"
#include "cpu/families/int8/pool.hpp"
#include "generic/jobs.hpp"

namespace convops::cpu {
namespace {

// The switch has no default, so that the compiler asks for the families of a new kind.
void add_floats(const Rows& rows, const Tables& tables) {
    // An extension for bf16 or for integers has only the kernels of plain convolutions.
    const bool has_reals = rows.isa.native_dtype == rows.isa.real_dtype();
    switch (rows.kind) {
        case Kind::kConvFwd:
        case Kind::kConvBwdData:
            return add_conv(rows, tables);
        case Kind::kConvBwdWeight:
            return add_wgrad(rows, tables);
        case Kind::kDeformConvFwd:
        case Kind::kDeformConvBwdData:
        case Kind::kDeformConvBwdWeight:
            if (has_reals) add_deformable(rows, tables);
            return;
        case Kind::kMaxPoolFwd:
        case Kind::kMaxPoolBwd:
        case Kind::kAvgPoolFwd:
        case Kind::kAvgPoolBwd:
            if (has_reals) add_pool(rows, tables);
            return;
        case Kind::kMaxUnpoolFwd:
        case Kind::kMaxUnpoolBwd:
            if (has_reals) add_unpool(rows);
            return;
        case Kind::kLpPoolFwd:
        case Kind::kLpPoolBwd:
            return add_lp_pool(rows, tables.pool);
    }
}

void add_int8(const Rows& rows, const Int8Kernels& kernels) {
    if (kernels.dense.empty()) return;
    if (rows.kind == Kind::kMaxPoolFwd || rows.kind == Kind::kAvgPoolFwd) {
        if (kernels.max_pool) rows.add<Int8Pool>("interleaved", {rows.isa, kernels});
        return;
    }
    for (const auto& kernel : kernels.narrow) {
        rows.add<IgemmConv>("narrow", kernel.shape,
                            {IgemmConv::for_narrow_groups, {kernel, LaneLayout::kGroupsOfCodes}});
    }
    for (const auto& kernel : kernels.dense) {
        rows.add<IgemmConv>("dense", kernel.shape, {IgemmConv::for_any_layer, {kernel}});
        rows.add<IgemmConv>("padded", kernel.shape,
                            {IgemmConv::for_small_images, {kernel}, PassOrder::kPadded});
        rows.add<Int8LongConv>("long", kernel.shape, {IgemmConv::for_any_layer, {kernel}});
    }
    if (rows.kind != Kind::kConvFwd) return;
    for (const auto& kernel : kernels.depthwise) {
        rows.add<Int8DepthwiseConv>("depthwise", kernel.shape, {kernels, kernel});
    }
}

// The stages widen fp8, for the kernels of f32.
void add_fp8(const Rows& rows, const Tables& tables) {
    if (rows.kind == Kind::kMaxPoolFwd || rows.kind == Kind::kAvgPoolFwd) {
        return add_pooling_by_axes(rows, tables.pool);
    }
    for (const auto& kernel : tables.igemm.broadcast) {
        if (kernel.types.b != DType::kF32) continue;
        rows.add<IgemmConv>("dense", kernel.shape, {IgemmConv::for_any_layer, {kernel}});
    }
    add_thin_groups(rows, tables);
}

}  // namespace

void add_generic_instances(Catalog& catalog) {
    generic::for_each_generic_job([&](Kind kind, DType dtype) {
        catalog.add<Generic>(
            {Backend::kCpu, "baseline", kind, dtype, Layout::kDefault, "generic", true},
            Generic::Config{});
    });
}

void add_tuned_instances(Catalog& catalog, const Tables& tables) {
    const DType native = tables.isa.native_dtype;
    for (size_t kind = 0; kind < kNames<Kind>.size(); ++kind) {
        Rows rows{catalog, tables.isa, static_cast<Kind>(kind)};
        if (native == DType::kBF16 || native == DType::kF64) rows.dtypes = {native};
        add_floats(rows, tables);
        add_amx(rows, tables.amx);
    }
    for (const Kind kind : kQuantizedKinds) {
        const Rows rows = Rows{catalog, tables.isa, kind}.only({DType::kU8, DType::kS8});
        if (native == DType::kF32) {
            add_fp8(rows.only({kFp8Dtypes.begin(), kFp8Dtypes.end()}), tables);
        }
        add_int8(rows, tables.int8);
        add_amx(rows, tables.amx);
    }
}

}  // namespace convops::cpu
