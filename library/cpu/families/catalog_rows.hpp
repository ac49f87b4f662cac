// The rows of the catalog. Each is an instance for each of its kernels' tiles, in each dtype and
// layout.
#pragma once

#include "core/problem/names.hpp"
#include "cpu/families/catalog.hpp"

namespace convops::cpu {

inline std::string tile_name(const std::string& family, int64_t rows, int64_t columns) {
    return fmt::format("{}_{}x{}", family, rows, columns);
}

struct Rows {
    Catalog& catalog;
    const Isa& isa;
    Kind kind;
    Layout layout = Layout::kDefault;  // both
    std::vector<DType> dtypes{kMixableFloats.begin(), kMixableFloats.end()};

    Rows only(Layout one) const { return {catalog, isa, kind, one, dtypes}; }
    Rows only(std::vector<DType> some) const {
        return {catalog, isa, kind, layout, std::move(some)};
    }

    // make(id, config) gives one instance.
    template <class Make, class Config>
    void add_made(Make make, const std::string& variant, const Config& config) const {
        for (const DType dtype : dtypes) {
            if (is_scaled(dtype)) {  // one instance takes any layout
                catalog.add(make({Backend::kCpu, isa.name, kind, dtype, layout, variant}, config));
                continue;
            }
            for (const Layout each : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
                if (layout != Layout::kDefault && each != layout) continue;
                catalog.add(
                    make({Backend::kCpu, isa.name, kind, dtype, each, variant, true}, config));
            }
        }
    }

    template <class Args>
    void add_gradient(std::unique_ptr<Instance> (*make)(InstanceId, const Kernel<Args>&),
                      const std::string& family, const Kernel<Args>& kernel) const {
        add_made(make, tile_name(family, kernel.shape.mr, kernel.shape.nr), kernel);
    }

    template <class Family>
    void add(const std::string& variant, const typename Family::Config& config) const {
        using Config = typename Family::Config;
        const auto make = [](InstanceId id, const Config& given) {
            return std::make_unique<InstanceOf<Family, Config>>(std::move(id), given);
        };
        add_made(make, variant, config);
    }

    // "dense_6x64": a family, then its tile in elements.
    template <class Family>
    void add(const std::string& family, const KernelShape& shape,
             const typename Family::Config& config) const {
        add<Family>(tile_name(family, shape.mr, shape.nr), config);
    }
};

// In conv_rows.cpp.
void add_conv(const Rows& rows, const Tables& tables);
void add_thin_groups(const Rows& rows, const Tables& tables);
void add_wgrad(const Rows& rows, const Tables& tables);
void add_amx(const Rows& rows, Kernels<IgemmArgs> kernels);
void add_deformable(const Rows& rows, const Tables& tables);

// In pool_rows.cpp.
void add_pool(const Rows& rows, const Tables& tables);
void add_pooling_by_axes(const Rows& rows, const PoolKernels& kernels);
void add_lp_pool(const Rows& rows, const PoolKernels& kernels);
void add_unpool(const Rows& rows);

}  // namespace convops::cpu
