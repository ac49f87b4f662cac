// Where a GEMM's operands lie in global memory.
//
// A piece's place is the sum of a fixed part, which a thread works out once for each tile, and a
// moving part, which it works out at each step. Both count in 32 bits from a base that the block
// shares. A fixed index past the operand's end takes the last one instead: those sums are never
// stored. A piece past the end of the terms, or on padding, is not valid.
#pragma once

#include "gpu/kernels/gemm/addressing/border_test.hpp"
#include "gpu/kernels/gemm/task.hpp"

namespace convops::gpu {

struct Piece {
    const void* base;
    uint32_t index;  // it leads nowhere unless the piece is valid
    bool valid;
};

// The base is the first image that the task reads.
template <class Shape>
class Im2colOperand {
    using Border = BorderTest<!Shape::kGradient>;

public:
    struct Fixed {
        uint32_t offset;
        Border border;
    };

    struct Moving {
        uint32_t offset;
        uint32_t fields;
        uint32_t past_end;  // all ones, or zero
    };

    CONVOPS_DEVICE Im2colOperand(const GemmParams& p, const GemmPhase& phase,
                                 const GemmTask<Shape>& task)
        : p_(p), phase_(phase), end_(task.end) {
        const int image =
            phase.pixels.quotients(Shape::kGradient ? task.first : task.row).values[3];
        const int64_t skipped = image * p.image_pieces;
        base_ = advance(p.source, (skipped + task.group * p.group_pieces) * Shape::kLoadBytes);
        first_ = phase.source_first - static_cast<uint32_t>(skipped);
        first_fixed_ = Shape::kGradient ? task.column / Shape::kPieceElements : task.row;
    }

    // The index counts from the tile's start.
    CONVOPS_DEVICE Fixed fixed(int index) const {
        if constexpr (Shape::kGradient) {
            const Quotients column =
                phase_.columns.quotients(std::min(first_fixed_ + index, phase_.column_count - 1));
            const Digits at = phase_.columns.digits(column);
            return {opaque(first_ + phase_.column_source.of(column)),
                    Border(p_, phase_, {at[3], at[2], at[1]})};
        } else {
            const Quotients pixel =
                phase_.pixels.quotients(std::min(first_fixed_ + index, phase_.pixel_count - 1));
            const Digits at = phase_.pixels.digits(pixel);
            return {opaque(first_ + phase_.pixel_source.of(pixel)),
                    Border(p_, phase_, {at[2], at[1], at[0]})};
        }
    }

    CONVOPS_DEVICE Moving moving(int index) const {
        const uint32_t past_end = opaque((end_ - 1 - index) >> 31);
        if constexpr (Shape::kGradient) {
            const Quotients pixel = phase_.pixels.quotients(index);
            return {opaque(phase_.pixel_source.of(pixel)), opaque(phase_.moving_fields.of(pixel)),
                    past_end};
        } else {
            const Quotients column = phase_.columns.quotients(index);
            return {opaque(index + phase_.column_source.of_higher(column)),
                    opaque(phase_.moving_fields.of_higher(column)), past_end};
        }
    }

    CONVOPS_DEVICE Piece piece(const Fixed& fixed, const Moving& moving) const {
        return {base_, fixed.offset + moving.offset,
                (fixed.border.crossings(p_, moving.fields) | moving.past_end) == 0};
    }

private:
    const GemmParams& p_;
    const GemmPhase& phase_;
    const void* base_;
    uint32_t first_;
    int first_fixed_;
    int end_;
};

// The weights, of which a phase takes its own taps, or in the weight gradient y. The base is the
// task's first line.
template <class Shape>
class MatrixOperand {
public:
    using Fixed = uint32_t;

    struct Moving {
        uint32_t offset;
        bool valid;
    };

    CONVOPS_DEVICE MatrixOperand(const GemmParams& p, const GemmPhase& phase,
                                 const GemmTask<Shape>& task)
        : p_(p), phase_(phase), first_(task.first), end_(task.end) {
        const int first_fixed = Shape::kGradient ? task.row / Shape::kPieceElements : task.column;
        const int in_tensor = task.group * p.matrix_extent + first_fixed;
        const int64_t pieces = Shape::kGradient ? int64_t{task.first} * p.matrix_pitch + in_tensor
                                                : int64_t{in_tensor} * p.matrix_pitch;
        base_ = advance(p.matrix, pieces * Shape::kLoadBytes);
        last_fixed_ = p.matrix_extent - 1 - first_fixed;
    }

    CONVOPS_DEVICE Fixed fixed(int index) const {
        const uint32_t own = std::min(index, int{last_fixed_});
        return opaque(Shape::kGradient ? own - first_ * p_.matrix_pitch
                                       : own * p_.matrix_pitch + phase_.weight_first);
    }

    CONVOPS_DEVICE Moving moving(int index) const {
        if constexpr (Shape::kGradient) {
            return {opaque(index * p_.matrix_pitch), index < end_};
        } else {
            return {opaque(index + phase_.column_weight.of_higher(phase_.columns.quotients(index))),
                    index < end_};
        }
    }

    CONVOPS_DEVICE Piece piece(Fixed fixed, const Moving& moving) const {
        return {base_, fixed + moving.offset, moving.valid};
    }

private:
    const GemmParams& p_;
    const GemmPhase& phase_;
    const void* base_;
    int last_fixed_;
    int first_;
    int end_;
};

}  // namespace convops::gpu
