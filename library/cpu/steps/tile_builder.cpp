#include "cpu/steps/tile_builder.hpp"

#include <bit>

namespace convops::cpu {

void flatten_loop(const RowProblem& problem, const TileLayout& layout, TileOp& op) {
    if (op.loop != kTileLoop ||
        layout.columns != problem.dims[layout.column_axis] * layout.folded) {
        return;
    }
    const auto has_no_gaps = [&](const Place& place) {
        return place.pitch == place.step * layout.columns;
    };
    if (has_no_gaps(op.result) &&
        std::all_of(op.arguments, op.arguments + op.argument_count, has_no_gaps)) {
        op.loop = kFlatLoop;
    }
}

TileBuilder::TileBuilder(const RowProblem& problem, const TileLayout& layout)
    : problem_(problem), layout_(layout) {
    program_.ops.reserve(problem.program.size);
}

int64_t TileBuilder::line_floats(Form form) const {
    if (form == kSingleForm) return kMaxLanes;
    // Groups are spread over the columns by whole vectors, which run past the last.
    if (layout_.has_groups()) return round_up(layout_.columns, kMaxLanes) + kMaxLanes;
    return round_up(form == kRowsForm ? layout_.rows : layout_.columns, kMaxLanes);
}

Place TileBuilder::reserve(Form form, int lines) {
    if (form == kTileForm) return {kUnplacedBase, tile_count_++, layout_.pitch, 1};
    const Place place{kScratchBase, static_cast<int32_t>(program_.scratch_bytes),
                      lines > 1 ? line_floats(form) : 0, 1};
    program_.scratch_bytes += lines * line_floats(form) * size_of(DType::kF32);
    return place;
}

Place TileBuilder::reserve_totals() {
    const Place place{kOwnTotalsBase, static_cast<int32_t>(program_.totals_bytes)};
    program_.totals_bytes += totals_offset(line_floats(kept_form(layout_)), kMaxLanes);
    return place;
}

TileOp& TileBuilder::add(int segment, TileKernel kernel, Loop loop, const Place& result,
                         std::span<const Place> arguments) {
    if (!layout_.holds_rows) segments_.push_back(static_cast<int8_t>(segment));
    TileOp& op = program_.ops.emplace_back();
    op.run = kernel;
    op.loop = loop;
    op.result = result;
    op.argument_count = static_cast<int8_t>(arguments.size());
    op.operands = problem_.operands.data();
    std::ranges::copy(arguments, op.arguments);
    return op;
}

const int64_t* TileBuilder::keep(std::vector<int64_t> offsets) {
    return program_.gathered_offsets.emplace_back(std::move(offsets)).data();
}

bool TileBuilder::redirect(const Place& value, Loop loop, const Place& result) {
    if (program_.ops.empty() || value.base != kUnplacedBase) return false;
    TileOp& op = program_.ops.back();
    if (op.loop != loop || op.result.base != value.base || op.result.offset != value.offset) {
        return false;
    }
    op.result = result;
    return true;
}

TileProgram TileBuilder::finish(int sweeps) && {
    program_.sweeps = sweeps;
    program_.starts[1] = static_cast<int16_t>(program_.ops.size());
    if (sweeps > 0) sort_by_segment();
    place_tiles();
    for (TileOp& op : program_.ops) flatten_loop(problem_, layout_, op);
    return std::move(program_);
}

void TileBuilder::sort_by_segment() {
    std::vector<TileOp> sorted;
    sorted.reserve(program_.ops.size());
    for (int segment = 0; segment <= 2 * program_.sweeps; ++segment) {
        for (size_t i = 0; i < segments_.size(); ++i) {
            if (segments_[i] == segment) sorted.push_back(program_.ops[i]);
        }
        program_.starts[segment + 1] = static_cast<int16_t>(sorted.size());
    }
    program_.ops = std::move(sorted);
}

// A tile takes the lowest slot that is free. One that is made before a sweep keeps it for good.
void TileBuilder::place_tiles() {
    struct Life {
        int last_use = 0;
        int slot = 0;
    };
    static_assert(2 * kMaxInstructions <= 64, "a register and its spread each take a bit");
    std::vector<Life> lives(tile_count_);
    const int op_count = static_cast<int>(program_.ops.size());
    for (int i = 0; i < op_count; ++i) {
        const TileOp& op = program_.ops[i];
        for (const Place& place : std::span(op.arguments, op.argument_count)) {
            if (place.base == kUnplacedBase) lives[place.offset].last_use = i;
        }
    }
    for (int sweep = 0; sweep < program_.sweeps; ++sweep) {
        for (const TileOp& op : program_.before(sweep)) {
            if (op.result.base == kUnplacedBase) lives[op.result.offset].last_use = op_count;
        }
    }
    const int64_t first = program_.scratch_bytes;
    const int64_t slot_bytes =
        (round_up(layout_.rows * layout_.pitch, kMaxLanes) + kMaxLanes) * size_of(DType::kF32);
    const auto settle = [&](Place& place) {
        place.base = kScratchBase;
        place.offset = static_cast<int32_t>(first + lives[place.offset].slot * slot_bytes);
        program_.scratch_bytes = std::max(program_.scratch_bytes, place.offset + slot_bytes);
    };
    uint64_t taken = 0;
    for (int i = 0; i < op_count; ++i) {
        TileOp& op = program_.ops[i];
        uint64_t ending = 0;
        for (Place& place : std::span(op.arguments, op.argument_count)) {
            if (place.base != kUnplacedBase) continue;
            const Life& life = lives[place.offset];
            const uint64_t freed = life.last_use == i ? uint64_t{1} << life.slot : 0;
            // The result may overwrite an argument that is laid out as it is.
            if (place.step == 0) {
                ending |= freed;
            } else {
                taken &= ~freed;
            }
            settle(place);
        }
        if (op.result.base == kUnplacedBase) {
            const int slot = std::countr_one(taken);
            lives[op.result.offset].slot = slot;
            taken |= uint64_t{1} << slot;
            settle(op.result);
        }
        taken &= ~ending;
    }
}

}  // namespace convops::cpu
