#include "graph/verify/band_copies.hpp"

#include "core/catalog/instance.hpp"
#include "graph/schedule/band.hpp"

namespace convops::graph {
namespace {

// Has every step of the stack find each band of `buffer` that much further than the one before.
void spread_bands(Stack& stack, int32_t buffer, int64_t band_bytes) {
    for (BandedStep<ScheduledStep>& part : stack.parts) {
        const size_t count = part.variants[0].operands.size();
        for (size_t k = 0; k < count; ++k) {
            if (part.variants[0].operands[k].buffer != buffer) continue;
            for (ScheduledStep& variant : part.variants) {
                TensorView& view = variant.operands[k];
                view.strides[kSampleAxis] = stack.bands * band_bytes / size_of(view.dtype);
            }
            for (int64_t band = 0; band < stack.bands; ++band) {
                part.band_offsets[band * count + k] += band * band_bytes;
            }
        }
    }
}

BandCopies move_result(Stack& stack, size_t index, Schedule& schedule) {
    const BandedStep<ScheduledStep>& part = stack.parts[index];
    const TensorView result = part.variants[0].operands[0];
    const int64_t element_bytes = size_of(result.dtype);
    const int64_t row_size = result.strides[kRowAxis];
    const int64_t most_rows = std::ranges::max(part.band_rows, {}, &Range::size).size();
    const int64_t band_bytes = round_up(most_rows * row_size * element_bytes, kWorkspaceAlignment);
    const int64_t band_size = band_bytes / element_bytes;

    BandCopies copies{stack.samples, row_size, stack.bands * band_size};
    const TensorView& whole = schedule.steps[stack.first + index].operands[0];
    copies.row_offsets.resize(whole.size() / stack.samples / row_size);
    for (int64_t band = 0; band < stack.bands; ++band) {
        const Range rows = part.band_rows[band];
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            copies.row_offsets[row].push_back(band * band_size + (row - rows.begin) * row_size);
        }
    }
    schedule.buffers[result.buffer] = {.bytes = stack.samples * stack.bands * band_bytes};
    spread_bands(stack, result.buffer, band_bytes);
    return copies;
}

}  // namespace

std::map<int32_t, BandCopies> move_bands_to_arena(Schedule& schedule) {
    std::map<int32_t, BandCopies> copies;
    for (Stack& stack : schedule.stacks) {
        for (size_t i = 0; i < stack.parts.size(); ++i) {
            const int32_t buffer = schedule.steps[stack.first + i].operands[0].buffer;
            if (schedule.buffers[buffer].kind != Buffer::Kind::kBand) continue;
            copies.emplace(buffer, move_result(stack, i, schedule));
        }
    }
    return copies;
}

}  // namespace convops::graph
