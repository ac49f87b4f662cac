// For workers that share out one plane of an unpooling's output: which part of y each must go
// through. A first pass finds the least and the greatest index in each slab of y.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

class IndexBounds {
public:
    explicit IndexBounds(const Tensor& indices) : indices_(indices) {
        constexpr int64_t kMostSlabs = 256;  // of an image
        while (dim_ < kW && indices.dims[dim_] == 1) dim_ = static_cast<Dim>(dim_ + 1);
        slabs_ = std::min(indices.dims[dim_], kMostSlabs);
    }

    int64_t workspace_bytes() const { return indices_.dims[kN] * slabs_ * int64_t{sizeof(Bounds)}; }

    void find(const void* indices, std::byte* workspace, const ThreadPool& pool, Team team) const {
        const View view = View::of(indices_, indices);
        parallel_items(pool, team, indices_.dims[kN] * slabs_, [&](int64_t item) {
            const Range slab{item % slabs_, item % slabs_ + 1};
            reinterpret_cast<Bounds*>(workspace)[item] =
                bounds_of(view, box_of(item / slabs_, slab));
        });
    }

    // A box of one image of y that has all its indices within `wanted`, in any channel.
    Box covering(int64_t image, Range wanted, const std::byte* workspace) const {
        const Bounds* bounds = reinterpret_cast<const Bounds*>(workspace) + image * slabs_;
        const auto misses = [&](int64_t slab) {
            return bounds[slab].most < wanted.begin || bounds[slab].least >= wanted.end;
        };
        Range slabs{0, slabs_};
        while (!slabs.empty() && misses(slabs.begin)) ++slabs.begin;
        while (!slabs.empty() && misses(slabs.end - 1)) --slabs.end;
        return box_of(image, slabs);
    }

private:
    struct Bounds {
        int64_t least = INT64_MAX;
        int64_t most = INT64_MIN;
    };

    Box box_of(int64_t image, Range slabs) const {
        const auto start = [&](int64_t slab) {
            return even_share(indices_.dims[dim_], slabs_, slab).begin;
        };
        return Box::whole(indices_.dims)
            .with(kN, {image, image + 1})
            .with(dim_, {start(slabs.begin), start(slabs.end)});
    }

    static Bounds bounds_of(const View& view, const Box& box) {
        Bounds bounds;
        const auto scan = [&](const int64_t* first, int64_t count, int64_t step) {
            Bounds own = bounds;  // a copy, which the loads cannot alias
            for (int64_t i = 0; i < count; ++i) {
                own = {std::min(own.least, first[i * step]), std::max(own.most, first[i * step])};
            }
            bounds = own;
        };
        const int64_t channels = box[kC].size();
        for_each_pixel_run(view, view, box, [&](const Coord& at, int64_t pixels, Dim dim) {
            const auto* first = static_cast<const int64_t*>(view.address(at));
            if (view.strides[dim] == channels * view.strides[kC]) {
                return scan(first, pixels * channels, view.strides[kC]);
            }
            for (int64_t c = 0; c < channels; ++c) {
                scan(first + c * view.strides[kC], pixels, view.strides[dim]);
            }
        });
        return bounds;
    }

    const Tensor& indices_;
    Dim dim_ = kD;  // the outermost that has several positions
    int64_t slabs_;
};

}  // namespace convops::cpu
