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
               bool meets_needs = true, const Repeats& repeats = {});

    const LocalLayout& layout() const { return layout_; }
    bool in_place() const { return in_place_; }
    double cycles(double elements) const { return elements * element_cycles_; }

    void reserve(Scratch& scratch, const Coord& largest);

    View fetch(const View& operand, const Box& box, std::byte* scratch) const {
        return in_place_ ? operand : fetch_padded(operand, box, box, 0, scratch);
    }

    // Stages `inside` within `reach`, the rest of which holds the zero point, or else 0.
    View fetch_padded(const View& operand, const Box& reach, const Box& inside, int32_t zero_point,
                      std::byte* scratch) const;

private:
    void convert(const View& operand, const View& local, const Box& box, std::byte* scratch) const;

    const Isa& isa_;
    LocalLayout layout_;
    Repeats repeats_;
    bool in_place_;
    bool encodes_ = false;
    std::optional<LocalLayout> gathered_layout_;  // of an operand that cannot be encoded as it lies
    double element_cycles_ = 0;
    Scratch::Array<std::byte> staged_;
    Scratch::Array<std::byte> gathered_;
};

// The zero point of a problem's source, as a value of `dtype`. That of floats is 0.
int32_t source_zero_point(const Problem& problem, const Buffers& buffers, DType dtype);

}  // namespace convops::cpu
