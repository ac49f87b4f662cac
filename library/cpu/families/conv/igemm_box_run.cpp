// The loop nest of an indirect GEMM, down to its calls of the micro-kernel.
#include <utility>

#include "cpu/families/conv/igemm_box.hpp"

namespace convops::cpu {

IgemmBox::Runner::Runner(const IgemmBox& op, const Buffers& buffers, std::byte* scratch)
    : op_(op),
      operand_(View::of(op.geometry_.source, buffers.source(op.problem_))),
      weights_(buffers.w),
      views_(op.problem_, buffers),
      scratch_(scratch) {}

void IgemmBox::Runner::compute(const Box& box) {
    const IgemmBlocking& blocking = op_.blocking_;
    const int64_t depth = op_.geometry_.source_per_group;
    box_ = box;
    fetch_source();
    for (int64_t panel = box[kC].begin; panel < box[kC].end; panel += blocking.nc_panels) {
        block_panels_ = {panel, std::min(panel + blocking.nc_panels, box[kC].end)};
        fetch_block();
        const OutputBox output =
            op_.output_.open(views_, box.with(kC, op_.panels_.results(block_panels_)), scratch_);
        for (int64_t k = 0; k < depth; k += blocking.kc) {
            block_depth_ = {k, std::min(k + blocking.kc, depth)};
            run_passes(output);
        }
        output.finish();
    }
}

void IgemmBox::Runner::fetch_source() {
    const Box inside = op_.geometry_.source_of(box_, op_.panels_.sources(box_[kC]));
    if (op_.order_ != PassOrder::kPadded) {
        source_ = op_.input_.fetch(operand_, inside, scratch_);
        return;
    }
    Box reach = inside;
    for (int a = 0; a < 3; ++a) reach[kD + a] = op_.geometry_.axes[a].reach_of(box_[kD + a]);
    source_ = op_.input_.fetch_padded(operand_, reach, inside, scratch_);
}

void IgemmBox::Runner::fetch_block() {
    const int64_t panel_bytes = op_.panels_.panel_bytes();
    if (!op_.blocking_.packs_in_boxes) {
        block_ = static_cast<const std::byte*>(weights_) + block_panels_.begin * panel_bytes;
        return;
    }
    std::byte* to = op_.packed_.in(scratch_);
    block_ = to;
    for (int64_t i = block_panels_.begin; i < block_panels_.end; ++i, to += panel_bytes) {
        op_.panels_.pack(weights_, i, to);
    }
}

void IgemmBox::Runner::run_passes(const OutputBox& output) {
    const bool by_tap = op_.order_ == PassOrder::kByTap;
    const bool is_first = block_depth_.begin == 0;
    const bool is_last = block_depth_.end == op_.geometry_.source_per_group;
    if (by_tap && is_first) {  // a pass with no taps writes zeros
        AxisPhases all{};
        for (int a = 0; a < 3; ++a) {
            all[a] = {
                .count = box_[kD + a].size(), .result_first = box_[kD + a].begin, .result_step = 1};
        }
        run_pass(output, all, true, false);
    }
    const auto for_each = [&](int axis, auto visit) {
        const GeometryAxis& along = op_.geometry_.axes[axis];
        if (by_tap) return along.for_each_tap(box_[kD + axis], visit);
        if (op_.order_ == PassOrder::kPadded) return along.for_each_phase(box_[kD + axis], visit);
        along.for_each_region(box_[kD + axis], visit);
    };
    for_each(0, [&](const AxisPhase& d) {
        for_each(1, [&](const AxisPhase& h) {
            for_each(2, [&](const AxisPhase& w) {
                run_pass(output, {d, h, w}, is_first && !by_tap, is_last);
            });
        });
    });
}

void IgemmBox::Runner::run_pass(const OutputBox& output, const AxisPhases& pass, bool is_first,
                                bool is_last) {
    const WeightPanels& panels = op_.panels_;
    const auto& [d, h, w] = pass;
    const int64_t n = box_[kN].begin;
    IgemmArgs args{.a_offsets = op_.source_offsets_.in(scratch_),
                   .c_offsets = op_.sum_offsets_.in(scratch_),
                   .segments = op_.segments_.in(scratch_),
                   .has_single_terms = op_.has_single_terms_,
                   .panel_columns = panels.columns_per_panel(),
                   .a_panel_step = panels.sources_per_panel(),
                   .b_panel_step = panels.panel_elements(),
                   .b_prefetch_bytes = bytes_to_next_block(pass)};
    args.segment_count = list_segments(pass);
    args.rows = list_pixels(pass, output.sums());
    for (Range call{0, block_panels_.begin}; call.end < block_panels_.end;) {
        call = {call.end, std::min(panels.end_of_call(call.end), block_panels_.end)};
        const Range results = panels.results(call);
        args.a = source_.address(
            {n, panels.sources(call).begin, d.source_first, h.source_first, w.source_first});
        args.b = block_ + (call.begin - block_panels_.begin) * panels.panel_bytes();
        args.columns = results.size();
        args.store = output.store(
            {n, results.begin, d.result_first, h.result_first, w.result_first}, is_first, is_last);
        op_.kernel_.run(args);
    }
}

// Lists how far each pixel's first tap and its sums are from the first pixel's. Successive passes
// often have the same list.
int64_t IgemmBox::Runner::list_pixels(const AxisPhases& pass, const View& sums) {
    std::array<Loop, 4> loops{{{box_[kN].size(), source_.strides[kN], sums.strides[kN]}}};
    for (int a = 0; a < 3; ++a) {
        loops[1 + a] = {pass[a].count, pass[a].source_step * source_.strides[kD + a],
                        pass[a].result_step * sums.strides[kD + a]};
    }
    const auto [n, d, h, w] = loops;
    const int64_t count = n.count * d.count * h.count * w.count;
    if (std::exchange(listed_, loops) == loops) return count;

    int64_t* source_offsets = op_.source_offsets_.in(scratch_);
    int64_t* sum_offsets = op_.sum_offsets_.in(scratch_);
    for (int64_t image = 0; image < n.count; ++image) {
        for (int64_t i = 0; i < d.count; ++i) {
            for (int64_t j = 0; j < h.count; ++j) {
                int64_t source = image * n.source_step + i * d.source_step + j * h.source_step;
                int64_t sum = image * n.sum_step + i * d.sum_step + j * h.sum_step;
                for (int64_t k = 0; k < w.count; ++k, source += w.source_step, sum += w.sum_step) {
                    *source_offsets++ = source;
                    *sum_offsets++ = sum;
                }
            }
        }
    }
    return count;
}

// Lists the block's taps, joining those that follow on in both the source and the weights.
int64_t IgemmBox::Runner::list_segments(const AxisPhases& pass) const {
    const auto& [d, h, w] = pass;
    const int64_t nr = op_.kernel_.shape.nr;
    const bool may_join = op_.kernel_.lanes == LaneLayout::kResultChannels;
    Segment* segments = op_.segments_.in(scratch_);
    int64_t count = 0;
    for (int64_t i = 0; i < d.taps; ++i) {
        for (int64_t j = 0; j < h.taps; ++j) {
            for (int64_t k = 0; k < w.taps; ++k) {
                const int64_t tap = op_.geometry_.tap_index(d.weight_first + i * d.weight_step,
                                                            h.weight_first + j * h.weight_step,
                                                            w.weight_first + k * w.weight_step);
                const Segment next{i * d.tap_step * source_.strides[kD] +
                                       j * h.tap_step * source_.strides[kH] +
                                       k * w.tap_step * source_.strides[kW] + block_depth_.begin,
                                   tap * op_.panels_.tap_elements() + block_depth_.begin * nr,
                                   block_depth_.size()};
                if (op_.has_single_terms_) {
                    for (int64_t c = 0; c < next.depth; ++c) {
                        segments[count++] = {next.a_offset + c * source_.strides[kC],
                                             next.b_offset + c * nr, 1};
                    }
                    continue;
                }
                Segment* last = count > 0 && may_join ? &segments[count - 1] : nullptr;
                if (last && next.a_offset == last->a_offset + last->depth &&
                    next.b_offset == last->b_offset + last->depth * nr) {
                    last->depth += next.depth;
                } else {
                    segments[count++] = next;
                }
            }
        }
    }
    return count;
}

// From each weight of a pass to the one that takes its place: in the next tap, else the next source
// channels, else the next panels, and after the last of those the first again, for the next box.
int64_t IgemmBox::Runner::bytes_to_next_block(const AxisPhases& pass) const {
    const WeightPanels& panels = op_.panels_;
    const ConvGeometry& geometry = op_.geometry_;
    if (op_.blocking_.packs_in_boxes) {
        // Going forward, the next block's plain weights are usually one stretch of memory.
        if (geometry.backward || block_panels_.end == panels.count()) return 0;
        const View plain = View::of(op_.problem_.w, weights_);
        return std::bit_cast<intptr_t>(plain.address({panels.results(block_panels_).end})) -
               std::bit_cast<intptr_t>(block_);
    }
    int64_t elements = 0;
    if (op_.order_ == PassOrder::kByTap) {
        const int64_t tap =
            geometry.tap_index(pass[0].weight_first, pass[1].weight_first, pass[2].weight_first);
        const int64_t next = tap + (geometry.backward ? -1 : 1);
        const int64_t wrapped = (next + op_.problem_.taps()) % op_.problem_.taps();
        elements = (wrapped - tap) * panels.tap_elements();
        if (next == wrapped) return elements * panels.element_bytes();
    }
    const int64_t nr = op_.kernel_.shape.nr;
    if (block_depth_.end < geometry.source_per_group) {
        elements += block_depth_.size() * nr;
    } else {
        const int64_t next = block_panels_.end < box_[kC].end ? block_panels_.end : box_[kC].begin;
        elements +=
            (next - block_panels_.begin) * panels.panel_elements() - block_depth_.begin * nr;
    }
    return elements * panels.element_bytes();
}

}  // namespace convops::cpu
