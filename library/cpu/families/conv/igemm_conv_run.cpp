#include <utility>

#include "cpu/data/staging.hpp"
#include "cpu/families/conv/igemm_conv.hpp"

namespace convops::cpu {

class IgemmConv::Worker {
public:
    Worker(const IgemmConv& conv, const Buffers& buffers, std::byte* scratch)
        : conv_(conv),
          geometry_(conv.geometry_),
          operand_(conv.source_view(buffers.source(conv.problem_))),
          weights_(buffers.w),
          output_(conv.isa(), conv.problem_, buffers),
          scratch_(scratch) {}

    void operator()(int64_t task) {
        panels_ = even_share(conv_.panels_, conv_.panel_blocks_, task % conv_.panel_blocks_);
        const Panel first = conv_.panel(panels_.begin);
        const Panel last = conv_.panel(panels_.end - 1);
        box_ = conv_.tiling_.box(task / conv_.panel_blocks_);
        box_[kC] = {first.results.begin, last.results.end};
        fetch_source(geometry_.source_of(box_, {first.sources.begin, last.sources.end}));
        fetch_panels();
        sums_ = conv_.direct_result_ ? output_.result()
                                     : View::interleaved(conv_.sums_.in(scratch_), box_,
                                                         friendly_pitch(box_[kC].size()));
        if (conv_.is(Family::kByTap)) clear_sums();
        const int64_t depth = conv_.group_depth_;
        for (int64_t k = 0; k < depth; k += conv_.kc_) {
            depth_ = {k, std::min(k + conv_.kc_, depth)};
            for (int64_t i = panels_.begin; i < panels_.end; i += conv_.nc_panels_) {
                round_ = {i, std::min(i + conv_.nc_panels_, panels_.end)};
                conv_.is(Family::kByTap) ? run_passes<true>() : run_passes<false>();
            }
        }
        output_.finish(sums_, box_);
    }

private:
    using AxisPhases = std::array<AxisPhase, 3>;

    // Successive tasks often differ only in their panels, and then share what is staged.
    void fetch_source(const Box& box) {
        if (conv_.direct_source_) {
            source_ = operand_;
        } else if (box != source_box_) {
            source_ = View::interleaved(conv_.staged_.in(scratch_), box,
                                        conv_.source_pitch(box[kC].size()));
            stage(conv_.isa(), operand_, source_, box);
        }
        source_box_ = box;
    }

    void fetch_panels() {
        if (!conv_.packs_in_tasks_) {
            packed_ = static_cast<const float*>(weights_) + panels_.begin * conv_.panel_floats();
            return;
        }
        float* to = conv_.packed_.in(scratch_);
        packed_ = to;
        for (int64_t i = panels_.begin; i < panels_.end; ++i, to += conv_.panel_floats()) {
            conv_.pack_panel(weights_, i, to);
        }
    }

    // A pass with no taps writes zeros.
    void clear_sums() {
        AxisPhases all{};
        for (int a = 0; a < 3; ++a) {
            all[a].count = box_[kD + a].size();
            all[a].result_first = box_[kD + a].begin;
            all[a].result_step = 1;
        }
        round_ = panels_;
        run_pass(all, false);
    }

    template <bool kByTap>
    void run_passes() {
        const auto for_each = [&](int axis, auto visit) {
            if (kByTap) return geometry_.axes[axis].for_each_tap(box_[kD + axis], visit);
            geometry_.axes[axis].for_each_region(box_[kD + axis], visit);
        };
        for_each(0, [&](const AxisPhase& d) {
            for_each(1, [&](const AxisPhase& h) {
                for_each(2, [&](const AxisPhase& w) {
                    run_pass({d, h, w}, kByTap || depth_.begin > 0);
                });
            });
        });
    }

    // The pixels of a pass, as nested loops over the batch and the three axes.
    struct Loop {
        int64_t count;
        int64_t source_step;
        int64_t sum_step;

        bool operator==(const Loop&) const = default;
    };

    // Lists how far each pixel's first tap and its sums are from the first pixel's. Successive
    // passes often have the same list.
    int64_t list_pixels(const AxisPhases& axis_phases) {
        std::array<Loop, 4> loops{{{box_[kN].size(), source_.strides[kN], sums_.strides[kN]}}};
        for (int a = 0; a < 3; ++a) {
            loops[1 + a] = {axis_phases[a].count,
                            axis_phases[a].source_step * source_.strides[kD + a],
                            axis_phases[a].result_step * sums_.strides[kD + a]};
        }
        const auto [n, d, h, w] = loops;
        const int64_t count = n.count * d.count * h.count * w.count;
        if (std::exchange(listed_, loops) == loops) return count;

        int64_t* sources = conv_.source_offsets_.in(scratch_);
        int64_t* sums = conv_.sum_offsets_.in(scratch_);
        for (int64_t image = 0; image < n.count; ++image) {
            for (int64_t i = 0; i < d.count; ++i) {
                for (int64_t j = 0; j < h.count; ++j) {
                    int64_t source = image * n.source_step + i * d.source_step + j * h.source_step;
                    int64_t sum = image * n.sum_step + i * d.sum_step + j * h.sum_step;
                    for (int64_t k = 0; k < w.count; ++k) {
                        *sources++ = std::exchange(source, source + w.source_step);
                        *sums++ = std::exchange(sum, sum + w.sum_step);
                    }
                }
            }
        }
        return count;
    }

    // Lists the taps for the source channels `depth`, joining those that follow on in both the
    // source and the weights.
    int64_t list_segments(const AxisPhases& axis_phases, Range depth) const {
        const auto& [d, h, w] = axis_phases;
        Segment* segments = conv_.segments_.in(scratch_);
        const bool may_join = !conv_.is(Family::kNarrow) && !conv_.is(Family::kFewOutputs);
        int64_t count = 0;
        for (int64_t i = 0; i < d.taps; ++i) {
            for (int64_t j = 0; j < h.taps; ++j) {
                for (int64_t k = 0; k < w.taps; ++k) {
                    const int64_t tap = geometry_.tap_index(d.weight_first + i * d.weight_step,
                                                            h.weight_first + j * h.weight_step,
                                                            w.weight_first + k * w.weight_step);
                    const Segment next{i * d.tap_step * source_.strides[kD] +
                                           j * h.tap_step * source_.strides[kH] +
                                           k * w.tap_step * source_.strides[kW] + depth.begin,
                                       tap * conv_.tap_floats_ + depth.begin * conv_.width_,
                                       depth.size()};
                    Segment* last = count > 0 && may_join ? &segments[count - 1] : nullptr;
                    if (last && next.a_offset == last->a_offset + last->depth &&
                        next.b_offset == last->b_offset + last->depth * conv_.width_) {
                        last->depth += next.depth;
                    } else {
                        segments[count++] = next;
                    }
                }
            }
        }
        return count;
    }

    void run_pass(const AxisPhases& axis_phases, bool accumulate) {
        IgemmArgs args{.narrow_dtype = sums_.dtype};
        args.a_offsets = conv_.source_offsets_.in(scratch_);
        args.c_offsets = conv_.sum_offsets_.in(scratch_);
        args.segments = conv_.segments_.in(scratch_);
        args.segment_count = list_segments(axis_phases, depth_);
        if (args.segment_count == 0 && accumulate) return;
        args.pixels = list_pixels(axis_phases);
        args.accumulate = accumulate;
        const auto& [d, h, w] = axis_phases;
        const int64_t n = box_[kN].begin;
        for (int64_t index = round_.begin; index < round_.end; ++index) {
            const Panel panel = conv_.panel(index);
            args.a = source_.floats(
                {n, panel.sources.begin, d.source_first, h.source_first, w.source_first});
            void* sums = sums_.address(
                {n, panel.results.begin, d.result_first, h.result_first, w.result_first});
            if (sums_.dtype == DType::kF32) {
                args.c = static_cast<float*>(sums);
            } else {
                args.narrow_c = static_cast<uint16_t*>(sums);
            }
            args.b = packed_ + (index - panels_.begin) * conv_.panel_floats();
            args.b_ahead = conv_.packs_in_tasks_ ? distance_to_plain() : distance_to_next(index);
            args.columns = panel.results.size();
            conv_.config_.kernel.run(args);
        }
    }

    // From a panel's weights to those that take their place: in the next round, or with only one
    // round, the next panel's. After the last come the next source channels, or the next tap.
    int64_t distance_to_next(int64_t index) const {
        const int64_t ahead = round_ == panels_ ? 1 : conv_.nc_panels_;
        if (index + ahead < panels_.end) return ahead * conv_.panel_floats();
        const int64_t onwards = conv_.is(Family::kByTap)
                                    ? (geometry_.backward ? -1 : 1) * conv_.tap_floats_
                                    : depth_.size() * conv_.width_;
        return onwards - (index - panels_.begin) / ahead * ahead * conv_.panel_floats();
    }

    // From this task's panels to the plain weights of the next. Going forward, dense ones are one
    // stretch of memory, so the kernel fetches them all as it passes over the panels.
    int64_t distance_to_plain() const {
        if (geometry_.backward || panels_.end == conv_.panels_) return 0;
        const View plain = View::of(conv_.problem_.w, weights_);
        const void* next = plain.address({conv_.panel(panels_.end).results.begin});
        const auto bytes = std::bit_cast<intptr_t>(next) - std::bit_cast<intptr_t>(packed_);
        return bytes / size_of(DType::kF32);
    }

    const IgemmConv& conv_;
    const ConvGeometry& geometry_;
    View operand_;
    const void* weights_;
    OutputStage output_;
    std::byte* scratch_;

    Range panels_;
    const float* packed_ = nullptr;  // the first of them
    Range round_;                    // the panels that the passes now run on
    Range depth_;                    // and the source channels
    Box box_{};
    Box source_box_{};
    View source_;
    View sums_;
    std::array<Loop, 4> listed_{};
};

void IgemmConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Worker(*this, buffers, scratch); });
}

}  // namespace convops::cpu
