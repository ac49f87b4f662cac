// The loop nest of the int8 indirect GEMM, down to its calls of the micro-kernel.
#include <utility>

#include "cpu/families/int8/dense_conv.hpp"

namespace convops::cpu {

class Int8DenseConv::Runner {
public:
    Runner(const Int8DenseConv& op, const Buffers& buffers, std::byte* scratch)
        : op_(op),
          panels_(op.panels_),
          operand_(View::of(op.problem_.source(), buffers.source(op.problem_))),
          weights_(static_cast<const std::byte*>(buffers.w)),
          scratch_(scratch),
          zero_point_(op.problem_, buffers, op.kernels_),
          writer_(op.output_, buffers, scratch) {}

    void operator()(int64_t task) {
        box_ = op_.partition_.task(task).box;
        fetch_source();
        const Range all = box_[kC];
        const int64_t blocks = ceil_div(all.size(), op_.block_panels_);
        for (int64_t i = 0; i < blocks; ++i) {
            const Range share = even_share(all.size(), blocks, i);
            block_ = {all.begin + share.begin, all.begin + share.end};
            aim_prefetcher();
            writer_.open(box_.with(kC, panels_.results(block_)));
            run_passes();
            writer_.close();
        }
    }

private:
    using Pass = std::array<AxisPhase, 3>;

    // The pixels of a pass, as nested loops over the batch and the three axes.
    struct Loop {
        int64_t count;
        int64_t source_step;
        int64_t result_step;

        bool operator==(const Loop&) const = default;
    };

    // The strides of source_ count bytes.
    void fetch_source() {
        const Box inside = op_.geometry_.source_of(box_, panels_.sources(box_[kC]));
        const View codes = op_.input_.fetch(operand_, inside, scratch_);
        source_ = codes;
        if (!op_.converts_) return;

        const Int8Kernels& kernels = op_.kernels_;
        const Box padded = inside.with(kW, op_.source_columns(box_[kW]));
        const int64_t channels = padded[kC].size();
        Coord strides = dense_strides(padded.sizes(), Layout::kChannelsLast);
        for (int64_t& stride : strides) stride *= kernels.code_bytes();
        source_ = View::local(op_.words_.in(scratch_), padded, strides, DType::kU8);
        const int64_t pixels = inside[kW].size();
        const int64_t before = pixels == 0 ? 0 : inside[kW].begin - padded[kW].begin;
        const int64_t after = padded[kW].size() - before - pixels;
        for_each_row(padded, [&](Coord at) {
            auto* row = static_cast<std::byte*>(source_.address(at));
            if (before > 0) kernels.fill(row, before * strides[kW], zero_point_.word);
            row += before * strides[kW];
            at[kW] = inside[kW].begin;
            if (pixels > 0) {
                kernels.convert(
                    {static_cast<const uint8_t*>(codes.address(at)), codes.strides[kW]},
                    pixel_runs(pixels, channels, codes.strides[kW], row, kernels.code_bytes(),
                               source_flip(op_.problem_, kernels)));
            }
            if (after > 0) {
                kernels.fill(row + pixels * strides[kW], after * strides[kW], zero_point_.word);
            }
        });
    }

    // Spreads the next block, or after the last the first for the next box, over this one's steps.
    void aim_prefetcher() {
        constexpr double kLead = 1.2;  // so as to finish early
        const int64_t next = block_.end < box_[kC].end ? block_.end : box_[kC].begin;
        const int64_t tiles = ceil_div(pixel_count(box_.sizes()), op_.kernel_.shape.mr);
        const double step =
            kLead * real(panels_.panel_bytes()) / (real(tiles) * op_.steps_per_result_);
        prefetcher_ = {weights_ + next * panels_.panel_bytes(),
                       next == block_.begin
                           ? 0
                           : static_cast<int64_t>(std::min(step + 1, real(kCacheLineBytes)))};
    }

    void run_passes() {
        const std::array<GeometryAxis, 3>& axes = op_.geometry_.axes;
        axes[0].for_each_region(box_[kD], [&](const AxisPhase& d) {
            axes[1].for_each_region(box_[kH], [&](const AxisPhase& h) {
                const auto visit = [&](const AxisPhase& w) { run_pass({d, h, w}); };
                const int64_t rows = box_[kN].size() * d.count * h.count;
                if (panels_.joins_rows() ||
                    (op_.pads_rows_ && 3 * rows < 2 * op_.kernel_.shape.mr)) {
                    axes[2].for_each_phase(box_[kW], visit);
                } else {
                    axes[2].for_each_region(box_[kW], visit);
                }
            });
        });
    }

    void run_pass(const Pass& pass) {
        const auto& [d, h, w] = pass;
        const int64_t n = box_[kN].begin;
        Int8ConvArgs args{.segments = op_.segments_.in(scratch_),
                          .panel_columns = panels_.columns_per_panel(),
                          .a_panel_bytes = panels_.sources_per_panel() * op_.kernels_.code_bytes(),
                          .b_panel_bytes = panels_.panel_bytes(),
                          .prefetcher = &prefetcher_};
        list_pixels(pass, args);
        const std::span<const int64_t> sum_rows = list_spans(pass, args.segment_count);
        const std::byte* ones = weights_ + panels_.count() * panels_.panel_bytes();
        for (Range call{0, block_.begin}; call.end < block_.end;) {
            call = {call.end, std::min(panels_.end_of_call(call.end), block_.end)};
            const Range results = panels_.results(call);
            args.a = static_cast<const std::byte*>(source_.address(
                {n, panels_.sources(call).begin, d.source_first, h.source_first, w.source_first}));
            args.b = weights_ + call.begin * panels_.panel_bytes();
            args.columns = results.size();
            writer_.start_sums(args, results.begin, zero_point_.value, sum_rows, ones);
            writer_.convolve(op_.kernel_, args,
                             {n, results.begin, d.result_first, h.result_first, w.result_first},
                             ones);
        }
    }

    // Lists how far each pixel's first tap and its results are from the first pixel's. Successive
    // passes often have the same list.
    void list_pixels(const Pass& pass, Int8ConvArgs& args) {
        const Coord& strides = writer_.strides();
        std::array<Loop, 4> loops{{{box_[kN].size(), source_.strides[kN], strides[kN]}}};
        for (int a = 0; a < 3; ++a) {
            loops[1 + a] = {pass[a].count, pass[a].source_step * source_.strides[kD + a],
                            pass[a].result_step * strides[kD + a]};
        }
        auto& [n, d, h, w] = loops;
        int64_t* source_offsets = op_.source_offsets_.in(scratch_);
        int64_t* result_offsets = op_.result_offsets_.in(scratch_);
        args.a_rows = {source_offsets, w.source_step};
        args.c_rows = {result_offsets, w.result_step};
        args.rows = n.count * d.count * h.count * w.count;
        args.are_evenly_spaced = args.rows == w.count;
        if (args.are_evenly_spaced) w.count = std::min(w.count, op_.kernel_.shape.mr);
        if (std::exchange(listed_, loops) == loops) return;

        for_each_row(Box::whole({n.count, 1, d.count, h.count, 1}), [&](const Coord& at) {
            const auto& [image, channel, plane, row, column] = at;
            int64_t source = image * loops[0].source_step + plane * loops[1].source_step +
                             row * loops[2].source_step;
            int64_t result = image * loops[0].result_step + plane * loops[1].result_step +
                             row * loops[2].result_step;
            const Loop along = loops[3];
            for (int64_t i = 0; i < along.count; ++i) {
                *source_offsets++ = std::exchange(source, source + along.source_step);
                *result_offsets++ = std::exchange(result, result + along.result_step);
            }
        });
    }

    // Lists the pass's spans as segments, joining those that follow on in both the source and the
    // weights. Returns where the sums of their weights are.
    std::span<const int64_t> list_spans(const Pass& pass, int64_t& count) const {
        const auto& [d, h, w] = pass;
        const int64_t span_taps = op_.problem_.taps() / panels_.spans();
        const int64_t span_bytes = panels_.span_steps() * kWordBytes;
        Int8Segment* segments = op_.segments_.in(scratch_);
        int64_t* sum_rows = op_.sum_rows_.in(scratch_);
        size_t spans = 0;
        int64_t b_end = 0;
        for (int64_t i = 0; i < d.taps; ++i) {
            for (int64_t j = 0; j < h.taps; ++j) {
                for (int64_t k = 0; k < w.taps; k += span_taps) {
                    const int64_t tap = op_.geometry_.tap_index(d.weight_first + i * d.weight_step,
                                                                h.weight_first + j * h.weight_step,
                                                                w.weight_first + k * w.weight_step);
                    const int64_t span = span_taps == 1 ? tap : tap / span_taps;
                    const int64_t a = i * d.tap_step * source_.strides[kD] +
                                      j * h.tap_step * source_.strides[kH] +
                                      k * w.tap_step * source_.strides[kW];
                    const int64_t b = panels_.words_offset(span);
                    if (count == 0 || panels_.is_narrow() || a != segments[count - 1].a_end ||
                        b != b_end) {
                        segments[count++] = {a, a, b};
                    }
                    segments[count - 1].a_end += span_bytes;
                    b_end = panels_.words_offset(span + 1);
                    sum_rows[spans++] = panels_.sums_offset(span);
                }
            }
        }
        if (std::cmp_less(spans, panels_.spans())) return {sum_rows, spans};
        sum_rows[0] = panels_.total_offset();
        return {sum_rows, 1};
    }

    const Int8DenseConv& op_;
    const Int8Panels& panels_;
    View operand_;
    const std::byte* weights_;
    std::byte* scratch_;
    InputZeroPoint zero_point_;
    Int8Output::Writer writer_;

    Box box_{};  // its channels count panels
    View source_;
    Range block_;
    Prefetcher prefetcher_{};
    std::array<Loop, 4> listed_{};
};

void Int8DenseConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Runner(*this, buffers, scratch); });
}

}  // namespace convops::cpu
