// The implicit GEMM fed by Hopper's TMA. A block stays for many tiles. One thread of its
// last warpgroup starts every copy, and runs on into the next tile while the others store theirs.
//
// Each stage has two barriers: `full` completes when its bytes have landed, and `empty` when every
// multiplying warp is done with it.
#pragma once

#include "gpu/kernels/gemm/warp_wgmma.hpp"

namespace convops::gpu {

template <class Shape, class Warp>
struct PersistentGemm {
    using Params = TmaGemmParams;
    static constexpr int kThreads = (Shape::kWarps + 4) * Shape::kLanes;
    static constexpr int kMinBlocks = Shape::kWarps == 4 ? 2 : 1;
    // Threads start with 128 or 168 registers. The producers hand most of theirs to the consumers.
    static constexpr int kProducerRegisters = 40;
    static constexpr int kConsumerRegisters = Shape::kWarps == 4 ? 216 : 232;
    static_assert(Shape::kK == kTensorCopyChannels, "a step is one line, or one square, of copies");

    CONVOPS_DEVICE static void run(const Params& p) {
        if (thread_index() == 0) {
            for (Ring ring; ring.parity == 0; ring.advance()) {
                init_barrier(ring.full(), 1);
                init_barrier(ring.empty(), Shape::kWarps);
            }
            fence_async_proxy();
        }
        barrier();
        if (Shape::warp() < Shape::kWarps) {
            take_registers<kConsumerRegisters>();
            consume(p);
        } else {
            yield_registers<kProducerRegisters>();
            if (thread_index() == Shape::kWarps * Shape::kLanes) produce(p);
        }
    }

private:
    using Task = GemmTask<Shape>;
    static constexpr int kBandsStart = Shape::kStages * Shape::kStageBytes;
    static constexpr int kBarriersStart = kBandsStart + Shape::kWarps * Shape::kBandBytes;

    struct Ring {
        CONVOPS_DEVICE int stage() const { return index * Shape::kStageBytes; }
        CONVOPS_DEVICE int full() const { return kBarriersStart + 16 * index; }
        CONVOPS_DEVICE int empty() const { return full() + 8; }

        CONVOPS_DEVICE void advance() {
            if (++index < Shape::kStages) return;
            index = 0;
            parity ^= 1;
        }

        int index = 0;
        int parity = 0;
    };

    CONVOPS_DEVICE static void consume(const Params& p) {
        Ring ring;
        CONVOPS_ROLLED
        for (int index = block_index(); index < p.tasks; index += block_count()) {
            const Task task(p.gemm, p.gemm.phases[0], index);
            Warp warp;
            int held = 0;
            CONVOPS_ROLLED
            for (int step = 0; step < task.steps; ++step, ring.advance()) {
                wait_barrier(ring.full(), ring.parity);
                warp.multiply(ring.stage());
                if (step > 0 && Shape::lane() == 0) arrive(held);
                held = ring.empty();
            }
            warp.drain();
            if (task.steps > 0 && Shape::lane() == 0) arrive(held);
            TileStore<Shape, Warp>(p.gemm, p.gemm.phases[0], task, kBandsStart).store(warp);
        }
    }

    CONVOPS_DEVICE static void produce(const Params& p) {
        Ring ring;
        CONVOPS_ROLLED
        for (int index = block_index(); index < p.tasks; index += block_count()) {
            const Task task(p.gemm, p.gemm.phases[0], index);
            CONVOPS_ROLLED
            for (int step = 0; step < task.steps; ++step, ring.advance()) {
                wait_barrier(ring.empty(), ring.parity ^ 1);  // a new barrier lets this pass
                arrive_expecting(ring.full(), Shape::kStageBytes);
                const int k = task.first_k + step * Shape::kK;
                Shape::kGradient ? copy_gradient_step(p, task, k, ring)
                                 : copy_gather_step(p, task, k, ring);
            }
        }
    }

    CONVOPS_DEVICE static void copy_gather_step(const Params& p, const Task& task, int k,
                                                const Ring& ring) {
        copy_im2col_tile(p, task.group, task.row, k, ring.stage(), ring.full());
        const auto [tap, channel] = p.gemm.tap_channels.split(k);
        const Raster::Point at = p.gemm.phases[0].taps.point(tap);
        const int weight_tap = p.weight_tap_first + at.d * p.weight_tap_step[0] +
                               at.h * p.weight_tap_step[1] + at.w * p.weight_tap_step[2];
        copy_tiled(ring.stage() + Shape::B::kStart, p.matrix, ring.full(),
                   {channel, weight_tap, task.group * p.gemm.matrix_channels + task.column});
    }

    CONVOPS_DEVICE static void copy_gradient_step(const Params& p, const Task& task, int k,
                                                  const Ring& ring) {
        CONVOPS_UNROLL
        for (int row = 0; row < Shape::kM; row += kTensorCopyChannels) {
            copy_tiled(ring.stage() + Shape::A::at(row, 0), p.matrix, ring.full(),
                       {task.group * p.gemm.matrix_channels + task.row + row, 0, k});
        }
        CONVOPS_UNROLL
        for (int column = 0; column < Shape::kN; column += kTensorCopyChannels) {
            copy_im2col_tile(p, task.group, k, task.column + column,
                             ring.stage() + Shape::B::at(column, 0), ring.full());
        }
    }

    // Columns past the last tap wrap round to the first. Their sums are not stored.
    CONVOPS_DEVICE static void copy_im2col_tile(const Params& p, int group, int pixel, int column,
                                                int to, int full) {
        const GemmParams& g = p.gemm;
        const GemmPhase& phase = g.phases[0];
        const auto [tap, own_channel] = g.tap_channels.split(column);
        const int channel = group * g.group_channels + own_channel;
        if (p.im2col_rank == 0) return copy_tiled(to, p.im2col, full, {channel, 0, pixel});
        const Raster::Point at = phase.pixels.point(pixel);
        const Raster::Point shift = phase.taps.point(tap);
        copy_im2col(to, p.im2col, full,
                    {.rank = p.im2col_rank,
                     .channel = channel,
                     .origin = {phase.source_first[2] + at.w * g.source_step[2],
                                phase.source_first[1] + at.h * g.source_step[1],
                                phase.source_first[0] + at.d * g.source_step[0]},
                     .image = at.outer,
                     .offsets = {shift.w * g.tap_step[2], shift.h * g.tap_step[1],
                                 shift.d * g.tap_step[0]}});
    }
};

}  // namespace convops::gpu
