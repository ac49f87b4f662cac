// The loop nest of int8 depthwise convolution: blocks of channels, rows, then stretches of columns.
#include <cstring>
#include <utility>

#include "cpu/families/int8/depthwise_conv.hpp"

namespace convops::cpu {

class Int8DepthwiseConv::Runner {
public:
    Runner(const Int8DepthwiseConv& op, const Buffers& buffers, std::byte* scratch)
        : op_(op),
          axes_(op.problem_.axes),
          operand_(View::of(op.problem_.x, buffers.x)),
          weights_(static_cast<const std::byte*>(buffers.w)),
          scratch_(scratch),
          zero_point_(source_zero_point(op.problem_, buffers, op.kernel_.types.a)),
          flip_(sign_flip(op.problem_.dtype(), op.kernel_.types.a)),
          width_(op.geometry_.axes[2].reach_bound(op.blocking_.columns)),
          writer_(op.output_, buffers, scratch) {}

    void operator()(int64_t task) {
        const Box box = op_.partition_.task(task).box;
        const int64_t nr = op_.kernel_.shape.nr;
        for (panel_ = box[kC].begin; panel_ < box[kC].end; panel_ += op_.blocking_.panels) {
            const int64_t end = std::min(panel_ + op_.blocking_.panels, box[kC].end);
            run_block(box.with(kC, {panel_ * nr, std::min(end * nr, op_.problem_.groups)}));
        }
    }

private:
    void run_block(const Box& box) {
        inside_ = op_.geometry_.source_of(box, box[kC]);
        source_ = op_.input_.fetch(operand_, inside_, scratch_);
        writer_.open(box);
        if (box[kC].size() != args_.columns) make_lists(box[kC].size());
        const int64_t sum_row = op_.steps() * op_.kernel_.shape.nr * kWordBytes;
        args_.b = weights_ + op_.panel_offset(panel_, 0);
        writer_.start_sums(op_.kernel_, args_, box[kC].begin,
                           {.zero_point = zero_point_, .sum_rows = {&sum_row, 1}, .ones = ones(0)});
        for_each_row(box.with(kH, {box[kH].begin, box[kH].begin + 1}), [&](Coord at) {
            for (; at[kH] < box[kH].end; at[kH] += op_.rows_at_once_) {
                const int64_t rows = std::min(op_.rows_at_once_, box[kH].end - at[kH]);
                for (at[kW] = box[kW].begin; at[kW] < box[kW].end;
                     at[kW] += op_.blocking_.columns) {
                    args_.rows = std::min(op_.blocking_.columns, box[kW].end - at[kW]);
                    interleave(at);
                    convolve(at, rows);
                }
            }
        });
        writer_.close();
    }

    const std::byte* ones(int64_t shift) const {
        return weights_ + op_.panel_offset(op_.panels_, shift);
    }

    // All that depends on the number of channels alone.
    void make_lists(int64_t channels) {
        const int64_t nr = op_.kernel_.shape.nr;
        const int64_t kr = op_.kernel_.shape.kr;
        const int64_t pixel_codes = channels * kr;
        int64_t* source_offsets = op_.source_offsets_.in(scratch_);
        int64_t* result_offsets = op_.result_offsets_.in(scratch_);
        for (int64_t i = 0; i < op_.blocking_.columns; ++i) {
            source_offsets[i] = i * axes_[2].stride * pixel_codes;
            result_offsets[i] = i * writer_.strides()[kW];
        }
        Segment* segment = op_.segments_.in(scratch_);
        for (int64_t row = 0; row < op_.word_rows(); ++row) {
            for (int64_t tap = 0; tap < axes_[2].kernel; ++tap) {
                *segment++ = {.a_offset = (row * width_ + tap * axes_[2].dilation) * pixel_codes};
            }
        }
        std::memset(op_.padding_.in(scratch_), zero_point_ ^ flip_, width_ * channels);
        args_ = {.a = op_.words_.in(scratch_),
                 .a_offsets = source_offsets,
                 .c_offsets = result_offsets,
                 .segments = op_.segments_.in(scratch_),
                 .segment_count = op_.steps(),
                 .columns = channels,
                 .panel_columns = nr,
                 .a_panel_step = nr * kr,
                 .b_panel_step = (op_.steps() + 1) * nr * kr};
    }

    // Makes the words for args_.rows results from `at`.
    void interleave(const Coord& at) const {
        const Int8Kernels& kernels = op_.kernels_;
        const auto padding_word =
            static_cast<int32_t>(static_cast<uint8_t>(zero_point_) *
                                 (op_.kernel_.shape.kr == 4 ? 0x01010101U : 0x00010001U));
        const int64_t pixel_bytes = args_.columns * kWordBytes;
        const Range reach = op_.geometry_.axes[2].reach_of({at[kW], at[kW] + args_.rows});
        const Range columns = intersect(reach, inside_[kW]);
        const int64_t before = columns.empty() ? 0 : columns.begin - reach.begin;
        const int64_t after = reach.size() - before - columns.size();
        std::byte* row = op_.words_.in(scratch_);
        for (int64_t plane = 0; plane < axes_[0].kernel; ++plane) {
            const int64_t d = axes_[0].origin(at[kD]) + plane * axes_[0].dilation;
            int64_t h = axes_[1].origin(at[kH]);
            for (int64_t word = 0; word < op_.words_high_; ++word, row += width_ * pixel_bytes) {
                std::array<CodeSource, 4> sources{};
                for (int64_t i = 0; i < op_.kernel_.shape.kr; ++i, h += axes_[1].dilation) {
                    sources[i] = source_row({at[kN], at[kC], d, h, columns.begin});
                }
                std::byte* to = row + before * pixel_bytes;
                if (before > 0) kernels.fill(row, before * pixel_bytes, padding_word);
                CodeRuns runs{columns.size(), args_.columns, to, pixel_bytes, flip_};
                if (source_.strides[kW] == runs.codes) runs.codes *= std::exchange(runs.count, 1);
                kernels.interleave(sources.data(), runs);
                if (after > 0) {
                    kernels.fill(to + columns.size() * pixel_bytes, after * pixel_bytes,
                                 padding_word);
                }
            }
        }
    }

    // A row that is in the image but not in the box has no weight.
    CodeSource source_row(const Coord& at) const {
        if (!inside_[kD].contains(at[kD]) || !inside_[kH].contains(at[kH])) {
            return {op_.padding_.in(scratch_), 0};
        }
        return {static_cast<const uint8_t*>(source_.data) + source_.offset(at),
                source_.strides[kW]};
    }

    void convolve(Coord at, int64_t rows) {
        for (int64_t shift = 0; shift < rows; ++shift, ++at[kH]) {
            args_.b = weights_ + op_.panel_offset(panel_, shift);
            writer_.finish_sums(op_.kernel_, args_, at, ones(shift));
        }
    }

    const Int8DepthwiseConv& op_;
    const std::array<Axis, 3>& axes_;
    View operand_;
    const std::byte* weights_;
    std::byte* scratch_;
    int32_t zero_point_;  // as the kernel sees it
    uint8_t flip_;
    int64_t width_;  // of a row of words
    RequantizingStage::Writer writer_;

    int64_t panel_ = 0;  // the block's first
    Box inside_{};
    View source_;
    IgemmArgs args_{};
};

void Int8DepthwiseConv::run(const Buffers& buffers, std::byte* workspace,
                            const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Runner(*this, buffers, scratch); });
}

}  // namespace convops::cpu
