// Turns a table of tiles into kernels.
#pragma once

#include "gpu/params/tiled_kernel.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

template <template <class, auto> class Body, class T, auto... kTiles, class Entry>
void add_tiles_of(std::vector<Entry>& kernels) {
    if constexpr (is_built(kDTypeOf<T>)) {
        (kernels.push_back({kDTypeOf<T>, kTiles, kernel_of<Body<T, kTiles>>()}), ...);
    }
}

// Adds Body<T, tile> for each tile, and each element type that the build has.
template <template <class, auto> class Body, auto... kTiles, class Entry>
void add_tiles(std::vector<Entry>& kernels) {
    add_tiles_of<Body, float, kTiles...>(kernels);
    add_tiles_of<Body, Half, kTiles...>(kernels);
    add_tiles_of<Body, BFloat16, kTiles...>(kernels);
}

// Adds Body<uint8_t, tile>, which takes codes of either sign, for u8 and for s8.
template <template <class, auto> class Body, auto... kTiles, class Entry>
void add_int8_tiles(std::vector<Entry>& kernels) {
    if constexpr (is_built(DType::kU8)) {
        for (const DType dtype : {DType::kU8, DType::kS8}) {
            (kernels.push_back({dtype, kTiles, kernel_of<Body<uint8_t, kTiles>>()}), ...);
        }
    }
}

}  // namespace convops::gpu
