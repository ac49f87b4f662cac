// The loops of unpooling, which copy values of any type to and from the places that indices name.
#pragma once

#include "cpu/data/view.hpp"

namespace convops::cpu {

// A stretch of the pixels of some planes of x, and the box of y that goes with it.
struct IndexedPlanes {
    void* x;  // the first pixel of the stretch. Its channels are adjacent
    Range stretch;
    int64_t pixel_step;
    Box pooled;
    const View& y;
    const View& indices;
};

// Writes the whole stretch. Indices outside it are ignored.
void scatter_to_planes(const IndexedPlanes& planes);

// Writes the box of y. An index outside the stretch gives zero.
void gather_from_planes(const IndexedPlanes& planes);

}  // namespace convops::cpu
