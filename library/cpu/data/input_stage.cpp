#include "cpu/data/input_stage.hpp"

#include "cpu/kernels/args/requantize.hpp"

namespace convops::cpu {
namespace {

// What Isa::encode_rows must be given to make `local` of `stored`, unless a copy will do.
std::optional<DType> encoder_input(DType stored, DType local) {
    if (local == DType::kFixed16) return DType::kF32;
    if ((is_int8(local) || local == DType::kS16) && stored != local) return stored;
    return std::nullopt;
}

double copy_cycles(const Isa& isa, const Tensor& tensor, Dim lanes) {
    if (!is_int8(tensor.dtype)) return staging_cycles(isa, tensor, lanes);
    return is_contiguous(tensor, lanes) ? kCopyVectorCycles / real(isa.lanes * kWordBytes)
                                        : kTransposeCodeCycles;
}

}  // namespace

InputStage::InputStage(const Isa& isa, const Tensor& tensor, const LocalLayout& layout,
                       bool meets_needs, const Repeats& repeats)
    : isa_(isa), layout_(layout), repeats_(repeats) {
    const bool is_adjacent = is_contiguous(tensor, layout.lanes);
    in_place_ = meets_needs && !repeats.present() && tensor.dtype == layout.dtype && is_adjacent;
    if (in_place_) return;
    const std::optional<DType> input = encoder_input(tensor.dtype, layout.dtype);
    encodes_ = input.has_value();
    if (input && (*input != tensor.dtype || !is_adjacent)) gathered_layout_ = {.dtype = *input};
    if (!input || gathered_layout_) element_cycles_ += copy_cycles(isa, tensor, layout.lanes);
    // Pixels that get room for more channels are copied one by one.
    if (is_adjacent && tensor.channels() % layout.channel_multiple != 0) {
        element_cycles_ += kPartialVectorCycles / real(tensor.channels());
    }
    if (input) element_cycles_ += encoding_cycles(isa, layout.dtype, layout.group_channels);
}

void InputStage::reserve(Scratch& scratch, const Coord& largest) {
    if (in_place_) return;
    // The last word of a segment of codes is read whole.
    staged_ = scratch.reserve<std::byte>(layout_.bytes(largest) + kWordBytes);
    if (gathered_layout_) gathered_ = scratch.reserve<std::byte>(gathered_layout_->bytes(largest));
}

View InputStage::fetch_padded(const View& operand, const Box& reach, const Box& inside,
                              int32_t zero_point, std::byte* scratch) const {
    const View local = layout_.view(staged_.in(scratch), reach);
    fill_around(isa_, static_cast<float>(zero_point), local, reach, inside);
    repeats_.for_each_part(operand, inside, [&](const View& from, const Box& part) {
        convert(from, local, part, scratch);
    });
    return local;
}

void InputStage::convert(const View& operand, const View& local, const Box& box,
                         std::byte* scratch) const {
    if (!encodes_) return stage(isa_, operand, local, box);
    View rows = operand;
    if (gathered_layout_) {
        rows = gathered_layout_->view(gathered_.in(scratch), box);
        stage(isa_, operand, rows, box);
    }
    const int64_t step = layout_.group_channels > 0 ? layout_.group_channels : box[kC].size();
    for (int64_t c = box[kC].begin; c < box[kC].end; c += step) {
        const View group = local.member(kC, layout_.stored_channel(c) - c, 1);
        encode(isa_, rows, group, box.with(kC, {c, c + step}));
    }
}

int32_t source_zero_point(const Problem& problem, const Buffers& buffers, DType dtype) {
    if (!problem.input_zero_point.present()) return 0;
    const uint8_t code =
        *static_cast<const uint8_t*>(buffers.input_zero_point) ^ sign_flip(problem.dtype(), dtype);
    return dtype == DType::kS8 ? static_cast<int8_t>(code) : code;
}

}  // namespace convops::cpu
