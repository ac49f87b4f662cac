// How a box lies in a worker's scratch memory.
#pragma once

#include "cpu/data/view.hpp"

namespace convops::cpu {

struct LocalLayout {
    Dim lanes = kC;  // the dimension whose elements are adjacent: kC, or kW for dense planes
    DType dtype = DType::kF32;
    int64_t channel_multiple = 1;  // each pixel has room for a multiple of this many channels
    int64_t group_channels = 0;    // of fixed16, each group of which has blocks of its own

    // For a kernel with channels in its lanes that reads f16 and bf16 too where they lie.
    // Without masks, it would read a ragged vector of 16-bit values one by one.
    static LocalLayout as_stored(const Tensor& tensor, const Isa& isa) {
        const bool reads_vectors = isa.masks_tails || tensor.channels() % isa.lanes == 0;
        const bool stays = reads_vectors && is_contiguous(tensor, kC) && !is_fp8(tensor.dtype);
        return {.dtype = stays ? tensor.dtype : isa.real_dtype()};
    }

    // Where a group that starts at `channel` is, along a view's channels.
    int64_t stored_channel(int64_t channel) const {
        if (group_channels == 0) return channel;
        return channel / group_channels * stored_terms(dtype, group_channels);
    }

    View view(void* data, const Box& box) const {
        if (lanes == kW) return View::planar({data, dtype}, box);
        const Range channels{stored_channel(box[kC].begin), stored_channel(box[kC].end)};
        const int64_t pitch = friendly_pitch(round_up(channels.size(), channel_multiple), dtype);
        return View::interleaved(data, box.with(kC, channels), pitch, dtype);
    }

    // Enough for any box within these sizes. A narrower one may have the wider pitch.
    int64_t bytes(Coord sizes) const {
        int64_t pixel_bytes =
            round_up(stored_channel(sizes[kC]), channel_multiple) * size_of(dtype);
        if (lanes == kC && pixel_bytes >= kConflictBytes) pixel_bytes += kCacheLineBytes;
        return pixel_count(sizes) * pixel_bytes;
    }
};

}  // namespace convops::cpu
