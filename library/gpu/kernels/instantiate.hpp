// Turns a table of tiles into kernels.
#pragma once

#include "gpu/params/tiled_kernel.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

// In a sample, f16 has all the tiles of a table that several float types share, and the others have
// only its first; see CONVOPS_GPU_SAMPLE.
inline constexpr bool kIsSample = CONVOPS_GPU_SAMPLE != 0;

template <template <class, auto> class Body, class T, auto... kTiles, class Entry>
void add_tiles_of(std::vector<Entry>& kernels) {
    if constexpr (is_built(kDTypeOf<T>)) {
        (kernels.push_back({kDTypeOf<T>, kTiles, kernel_of<Body<T, kTiles>>()}), ...);
    }
}

// Adds Body<T, tile> for each tile, and each element type that the build has.
template <template <class, auto> class Body, auto kFirst, auto... kOthers, class Entry>
void add_tiles(std::vector<Entry>& kernels) {
    add_tiles_of<Body, float, kFirst>(kernels);
    if constexpr (!kIsSample) add_tiles_of<Body, float, kOthers...>(kernels);
    add_tiles_of<Body, Half, kFirst, kOthers...>(kernels);
    add_tiles_of<Body, BFloat16, kFirst>(kernels);
    if constexpr (!kIsSample) add_tiles_of<Body, BFloat16, kOthers...>(kernels);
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
