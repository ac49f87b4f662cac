// Moving boxes between operands and local buffers. Every family gets its dtypes, layouts and
// strides from here.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/view.hpp"

namespace convops::cpu {

// Copies `box` of an operand into a local view: of reals, or else of the operand's own dtype. One
// of bf16 gets pairs of channels.
void stage(const Isa& isa, const View& operand, const View& local, const Box& box);

// Makes the integers that a kernel multiplies. Both views have adjacent channels.
void encode(const Isa& isa, const View& operand, const View& local, const Box& box);

// Stages x in an interleaved view. Where the box reaches past x, it gets zeros.
void stage_padded(const Isa& isa, const Problem& problem, const void* x, const View& local,
                  const Box& box);

// Sets `box` of a local view.
void fill(const Isa& isa, float value, const View& local, const Box& box);

// Sets at least what `box` has beyond `inside`, which is to be staged afterwards.
void fill_around(const Isa& isa, float value, const View& local, Box box, const Box& inside);

// Copies `box` of a bf16 operand as pairs along `dim`. `local` gives the place of every other
// element, and its partner follows it there. An odd one out is paired with zero.
void stage_pairs(const Isa& isa, const View& operand, const View& local, const Box& box, Dim dim);

// Panels of `width` channels, each an interleaved view of `box` with that pitch.
struct PanelBuffer {
    static int64_t step_for(int64_t pixels, int64_t width, DType dtype = DType::kF32) {
        return spread_step(pixels * width + kMaxLanes, dtype);
    }

    View panel(int64_t index) const {
        const int64_t first = box[kC].begin + index * width;
        return View::interleaved(data + index * step, box.with(kC, {first, first + width}), width);
    }

    RealArray data;
    Box box;
    int64_t width;
    int64_t step;
};

// Fills the panels from an operand. Past its last channel they hold zeros.
void stage_panels(const Isa& isa, const View& operand, const PanelBuffer& to);

// Turns panels that were filled from bf16 into pairs, each pixel's with the one `pixels` further
// on.
void pair_up_panels(const Isa& isa, const PanelBuffer& panels, int64_t pixels);

// The reverse of stage, rounding to the operand's type.
void unstage(const Isa& isa, const View& local, const View& operand, const Box& box);

}  // namespace convops::cpu
