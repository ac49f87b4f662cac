// Which families serve the pooling of floats, with which kernels.
#include "cpu/families/catalog_rows.hpp"
#include "cpu/families/pool/global_pool.hpp"
#include "cpu/families/pool/lp_pool.hpp"
#include "cpu/families/pool/max_unpool.hpp"
#include "cpu/families/pool/scatter_gradient.hpp"
#include "cpu/families/pool/separable_pool.hpp"
#include "cpu/families/pool/window_pool.hpp"

namespace convops::cpu {

void add_pooling_by_axes(const Rows& rows, const PoolKernels& kernels) {
    for (const auto& kernel : kernels.axis) {
        rows.add<SeparablePool>("interleaved", kernel.shape, {kC, kernel});
        rows.only(Layout::kChannelsFirst)
            .add<SeparablePool>(tile_name("planar", kernel.vectors(), rows.isa.lanes),
                                {kW, kernel});
    }
    if (rows.kind != Kind::kAvgPoolBwd) rows.add<GlobalPool>("global", &rows.isa);
}

void add_pool(const Rows& rows, const Tables& tables) {
    const PoolKernels& kernels = tables.pool;
    if (rows.kind == Kind::kMaxPoolBwd) {
        for (const auto& kernel : kernels.scatter_by_tap) {
            rows.add<ScatterGradient>("interleaved", kernel.shape, {false, kernel});
        }
        for (const auto& kernel : kernels.scatter_by_index) {
            rows.add<ScatterGradient>("scatter", {true, kernel});
        }
        return;
    }
    const Rows planes = rows.only(Layout::kChannelsFirst);
    add_pooling_by_axes(rows, kernels);
    if (rows.kind == Kind::kAvgPoolBwd) return;
    for (const auto& kernel : kernels.window) {
        rows.only(Layout::kChannelsLast).add<WindowPool>("window", kernel.shape, {false, kernel});
        planes.add<WindowPool>("window", kernel.shape, {true, kernel});
    }
}

void add_lp_pool(const Rows& rows, const PoolKernels& kernels) {
    for (const auto& kernel : kernels.axis) {
        rows.add<LpPool>("interleaved", kernel.shape, {{kC, kernel}, kernels.apply_powers});
        rows.only(Layout::kChannelsFirst)
            .add<LpPool>(tile_name("planar", kernel.vectors(), rows.isa.lanes),
                         {{kW, kernel}, kernels.apply_powers});
    }
}

void add_unpool(const Rows& rows) { rows.add<MaxUnpool>("indexed", &rows.isa); }

}  // namespace convops::cpu
