// Gives a micro-kernel boxes of an operand in the form that it reads: where they lie if they have
// that form, and else converted into the worker's scratch memory.
#pragma once

#include "cpu/data/local_layout.hpp"
#include "cpu/data/repeats.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/model/cost.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

class InputStage {
public:
    // A family that has needs beyond the layout's says whether the operand meets them. One of those
    // is the room for a multiple of channels, if its kernel reads that.
    InputStage(const Isa& isa, const Tensor& tensor, const LocalLayout& layout,
               bool meets_needs = true, const Repeats& repeats = {})
        : isa_(isa),
          layout_(layout),
          repeats_(repeats),
          in_place_(meets_needs && !repeats.present() && tensor.dtype == layout.dtype &&
                    is_contiguous(tensor, layout.lanes)),
          element_cycles_(in_place_ ? 0 : staging_cycles(isa, tensor, layout.lanes)) {}

    bool in_place() const { return in_place_; }
    double cycles(double elements) const { return elements * element_cycles_; }

    void reserve(Scratch& scratch, const Coord& largest) {
        if (!in_place_) staged_ = scratch.reserve<std::byte>(layout_.bytes(largest));
    }

    View fetch(const View& operand, const Box& box, std::byte* scratch) const {
        if (in_place_) return operand;
        const View local = layout_.view(staged_.in(scratch), box);
        repeats_.for_each_part(operand, box, [&](const View& from, const Box& part) {
            if (layout_.dtype == DType::kF32) return stage(isa_, from, local, part);
            stage_pairs(isa_, from, local, part, kC);
        });
        return local;
    }

    // Stages `inside` within `reach`, the rest of which is zeros. The layout must be of f32.
    View fetch_padded(const View& operand, const Box& reach, const Box& inside,
                      std::byte* scratch) const {
        const View local = layout_.view(staged_.in(scratch), reach);
        fill_around(isa_, 0, local, reach, inside);
        stage(isa_, operand, local, inside);
        return local;
    }

private:
    const Isa& isa_;
    LocalLayout layout_;
    Repeats repeats_;
    bool in_place_;
    double element_cycles_;
    Scratch::Array<std::byte> staged_;
};

}  // namespace convops::cpu
