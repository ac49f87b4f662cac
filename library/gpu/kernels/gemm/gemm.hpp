// The implicit GEMM: a pipeline brings each step's operands to shared memory, the warps multiply
// them, and the sums leave through the epilogue. All three directions and every matrix unit run it.
//
// A Warp holds a warp's accumulators:
//     static constexpr Feed kFeed;
//     void multiply(int stage);               // adds the product of the stage at that offset
//     static constexpr int kBands;            // of its sums; see TileStore
//     void stash(int band, Band<Shape> to) const;
//     static int row(int band, int band_row), first_column(int band);    // within the tile
// With Feed::kAsyncReads, `multiply` leaves its own product in flight, and there are also
//     static void publish();                  // lets the unit see the thread's copies
//     void drain();
#pragma once

#include <vector>

#include "gpu/kernels/gemm/operands.hpp"
#include "gpu/kernels/gemm/store.hpp"

namespace convops::gpu {

enum class Feed {
    kRegisters,    // loads wait in registers during the step before their own
    kAsyncCopies,  // cp.async, several steps ahead
    kAsyncReads,   // the same, for a unit that is still reading a stage during the next step
};

template <class Shape, class Warp>
struct Gemm {
    using Params = GemmParams;
    static constexpr int kThreads = Shape::kWarps * Shape::kLanes;

    CONVOPS_DEVICE static void run(const Params& p) {
        const GemmPhase& phase = p.phases[Shape::kGradient ? 0 : block_index(1)];
        const GemmTask<Shape> task(p, phase, block_index());
        if (!Shape::kGradient && task.row >= phase.pixel_count) return;  // of a smaller phase
        Loader loader(p, phase, task);
        Warp warp;
        if constexpr (Warp::kFeed == Feed::kRegisters) {
            feed_through_registers(loader, warp, task.steps);
        } else {
            feed_by_copies(loader, warp, task.steps);
        }
        barrier();
        TileStore<Shape, Warp>(p, phase, task, 0).store(warp);
    }

private:
    using Loader = StepLoader<Shape>;

    CONVOPS_DEVICE static int next_stage(int stage) {
        return stage == (Shape::kStages - 1) * Shape::kStageBytes ? 0 : stage + Shape::kStageBytes;
    }

    CONVOPS_DEVICE static void feed_by_copies(Loader& loader, Warp& warp, int steps) {
        constexpr bool kReadsLate = Warp::kFeed == Feed::kAsyncReads;
        constexpr int kAhead = Shape::kStages - (kReadsLate ? 2 : 1);
        static_assert(kAhead >= 1, "the pipeline needs a stage to fill");
        int filled = 0;
        const auto copy_step = [&](int step) {
            if (step < steps) {
                loader.advance();
                CONVOPS_UNROLL
                for (int i = 0; i < Loader::kPieces; ++i) {
                    const auto piece = loader.piece(i);
                    copy_async<Shape::kLoadBytes>(filled + Loader::place(i), piece.data,
                                                  piece.valid);
                }
            }
            commit_copies();
            filled = next_stage(filled);
        };
        CONVOPS_ROLLED
        for (int step = 0; step < kAhead; ++step) copy_step(step);
        CONVOPS_ROLLED
        for (int step = 0, stage = 0; step < steps; ++step, stage = next_stage(stage)) {
            wait_copies<kAhead - 1>();
            if constexpr (kReadsLate) Warp::publish();
            barrier();
            copy_step(step + kAhead);
            warp.multiply(stage);
        }
        if constexpr (kReadsLate) warp.drain();
    }

    CONVOPS_DEVICE static void feed_through_registers(Loader& loader, Warp& warp, int steps) {
        static_assert(Shape::kStages == 2, "one stage is read while the other is written");
        using Words = Vector<uint32_t, Shape::kLoadBytes / 4>;
        std::array<Words, Loader::kPieces> held{};
        CONVOPS_ROLLED
        for (int step = -1, stage = 0; step < steps; ++step) {
            if (step + 1 < steps) {
                loader.advance();
                CONVOPS_UNROLL
                for (int i = 0; i < Loader::kPieces; ++i) {
                    const auto piece = loader.piece(i);
                    held[i] = piece.valid ? load_global<Words>(piece.data) : Words{};
                }
            }
            if (step >= 0) warp.multiply(stage);
            if (step + 1 == steps) break;
            stage = next_stage(stage);
            CONVOPS_UNROLL
            for (int i = 0; i < Loader::kPieces; ++i) {
                store_shared(stage + Loader::place(i), held[i]);
            }
            barrier();
        }
    }
};

template <template <class, class> class Body, template <class> class Warp, class T, GemmTile kTile>
GemmKernel gemm_kernel() {
    using Gather = GemmShape<T, kTile, false>;
    using Gradient = GemmShape<T, kTile, true>;
    return {kDTypeOf<T>, kTile, kernel_of<Body<Gather, Warp<Gather>>>().entry,
            kernel_of<Body<Gradient, Warp<Gradient>>>().entry};
}

// Adds each tile's kernels for T, if the build has that type.
template <template <class, class> class Body, template <class> class Warp, class T,
          GemmTile... kTiles>
void add_gemms(std::vector<GemmKernel>& kernels) {
    if constexpr (is_built(kDTypeOf<T>)) {
        (kernels.push_back(gemm_kernel<Body, Warp, T, kTiles>()), ...);
    }
}

// The same for both 16-bit types.
template <template <class, class> class Body, template <class> class Warp, GemmTile... kTiles>
void add_16_bit_gemms(std::vector<GemmKernel>& kernels) {
    add_gemms<Body, Warp, Half, kTiles...>(kernels);
    add_gemms<Body, Warp, BFloat16, kTiles...>(kernels);
}

}  // namespace convops::gpu
