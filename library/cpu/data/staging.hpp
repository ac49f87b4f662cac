// Moving boxes between operands and local f32 buffers, and the epilogue on the way out. Every
// family gets its dtypes, layouts and strides from here.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/view.hpp"

namespace convops::cpu {

// Converts `box` of an operand into a local view.
void stage(const Isa& isa, const View& operand, const View& local, const Box& box);

// The same into an interleaved view, for a box that may reach past `dims`, where it gets zeros.
void stage_padded(const Isa& isa, const View& operand, const Coord& dims, const View& local,
                  const Box& box);

// Panels of `width` channels, each an interleaved view of `box` with that pitch.
struct PanelBuffer {
    static int64_t step_for(int64_t pixels, int64_t width) {
        return spread_step(pixels * width + kMaxLanes);
    }

    View panel(int64_t index) const {
        const int64_t first = box[kC].begin + index * width;
        return View::interleaved(data + index * step, box.with(kC, {first, first + width}), width);
    }

    float* data;
    Box box;
    int64_t width;
    int64_t step;
};

// Fills the panels from an operand. Past its last channel they hold anything.
void stage_panels(const Isa& isa, const View& operand, const PanelBuffer& to);

// The reverse of stage, rounding to the operand's type.
void unstage(const Isa& isa, const View& local, const View& operand, const Box& box);

// A problem's result, with what its epilogue reads.
class OutputStage {
public:
    OutputStage(const Isa& isa, const Problem& problem, const Buffers& buffers);

    // Whether kernels with `dim` in their lanes can leave their sums in the result itself.
    static bool takes_sums(const Problem& problem, Dim dim) {
        return is_direct(problem.result(), dim) && !problem.addend.present();
    }

    const View& result() const { return result_; }

    // The same destination under other coordinates: `change` maps each of its views.
    template <class Change>
    OutputStage reindexed(Change change) const {
        OutputStage other = *this;
        for (View* view : {&other.result_, &other.bias_, &other.addend_}) *view = change(*view);
        return other;
    }

    // Applies the epilogue to `box` of `sums` and, unless that is the result itself, stores it.
    void finish(const View& sums, const Box& box) const;

private:
    const Isa* isa_;
    const Epilogue* epilogue_;  // null if there is nothing to apply
    View result_;
    View bias_;
    View addend_;
};

}  // namespace convops::cpu
