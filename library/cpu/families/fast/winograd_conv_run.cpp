#include "cpu/families/fast/winograd_conv.hpp"

namespace convops::cpu {

// The nine taps are staged where the first nine points belong, and are transformed in place.
void WinogradConv::pack(const void* weights, void* packed, const Queue& queue) const {
    const Team team = team_for(packing_cycles(), partition_.team().size);
    parallel_items(queue.pool, team, problem_.groups * panels_, [&](int64_t index) {
        float* to = static_cast<float*>(packed) + index * panel_floats();
        const int64_t first = index % panels_ * nr_;
        const Range columns{first, std::min(first + nr_, geometry_.result_per_group)};
        const int64_t step = point_floats();
        if (columns.size() < nr_) std::fill_n(to, 9 * step, 0.0F);
        const Box box =
            Box::whole(problem_.w.dims).with(kN, {0, geometry_.source_per_group}).with(kC, columns);
        stage(isa(), geometry_.group_weights(problem_.w, weights, index / panels_),
              View::local(to, box, {nr_, 1, tap_floats(), 3 * step, step}), box);
        const int64_t tap_step = geometry_.backward ? -step : step;
        config_.transforms.run({.operand = WinogradOperand::kWeights,
                                .pixels = geometry_.backward ? to + 8 * step : to,
                                .row_step = 3 * tap_step,
                                .column_step = tap_step,
                                .channels = problem_.axes[0].kernel * tap_floats(),
                                .points = to,
                                .point_step = step});
    });
}

class WinogradConv::Worker {
public:
    Worker(const WinogradConv& conv, const Buffers& buffers, std::byte* scratch)
        : conv_(conv),
          geometry_(conv.geometry_),
          operand_(View::of(geometry_.source, buffers.source(conv.problem_))),
          weights_(static_cast<const float*>(buffers.w)),
          views_(conv.problem_, buffers),
          scratch_(scratch) {}

    void operator()(int64_t index) {
        const Task task = conv_.partition_.task(index);
        const int64_t group = task.copy;
        const Range panels = task.box[kC];
        squares_ = box_ = task.box;
        for (const Dim dim : {kH, kW}) {
            box_[dim] = {squares_[dim].begin * conv_.side(), squares_[dim].end * conv_.side()};
        }
        box_ = box_.within(conv_.problem_.result().dims);
        transform_source(group);
        for (int64_t first = panels.begin; first < panels.end; first += conv_.nc_panels_) {
            const Range round{first, std::min(first + conv_.nc_panels_, panels.end)};
            geometry_.axes[0].for_each_region(
                box_[kD], [&](const AxisPhase& d) { multiply(d, group, round); });
            transform_sums(group, round);
        }
    }

private:
    int64_t plane_squares() const { return squares_[kH].size() * squares_[kW].size(); }
    int64_t sum_pitch() const { return conv_.nc_panels_ * conv_.nr_; }

    // Transforms the box's squares in each plane of `held`. The first has its corner at (top,
    // left).
    void transform(WinogradArgs args, const View& view, const Box& held, int64_t top, int64_t left,
                   int64_t pitch) const {
        args.row_step = view.strides[kH];
        args.column_step = view.strides[kW];
        args.channels = held[kC].size();
        for_each_row(held.with(kH, {0, squares_[kH].size()}), [&](Coord at) {
            at[kH] = top + at[kH] * conv_.side();
            args.rows = {held[kH].begin - at[kH], held[kH].end - at[kH]};
            for (int64_t i = 0; i < squares_[kW].size(); ++i, args.points += pitch) {
                at[kW] = left + i * conv_.side();
                args.columns = {held[kW].begin - at[kW], held[kW].end - at[kW]};
                args.pixels = view.floats(at);
                conv_.config_.transforms.run(args);
            }
        });
    }

    void transform_source(int64_t group) {
        const int64_t channels = geometry_.source_per_group;
        source_box_ = geometry_.source_of(box_, {group * channels, (group + 1) * channels});
        const View source = conv_.input_.fetch(operand_, source_box_, scratch_);
        const auto corner = [&](Dim dim) {
            const Axis& axis = geometry_.axes[dim - kD].axis();
            return (geometry_.backward ? backward_phase : forward_phase)(axis, box_[dim])
                .source_first;
        };
        transform({.operand = WinogradOperand::kSource,
                   .points = conv_.source_points_.in(scratch_),
                   .point_step = conv_.source_point_step_},
                  source, source_box_, corner(kH), corner(kW), conv_.source_pitch_);
    }

    int64_t list_squares(const AxisPhase& d) const {
        int64_t* sources = conv_.source_offsets_.in(scratch_);
        int64_t* sums = conv_.sum_offsets_.in(scratch_);
        int64_t count = 0;
        for (int64_t n = 0; n < box_[kN].size(); ++n) {
            for (int64_t i = 0; i < d.count; ++i) {
                const int64_t from = n * source_box_[kD].size() + d.source_first +
                                     i * d.source_step - source_box_[kD].begin;
                const int64_t to =
                    n * box_[kD].size() + d.result_first + i * d.result_step - box_[kD].begin;
                for (int64_t j = 0; j < plane_squares(); ++j, ++count) {
                    sources[count] = (from * plane_squares() + j) * conv_.source_pitch_;
                    sums[count] = (to * plane_squares() + j) * sum_pitch();
                }
            }
        }
        return count;
    }

    void multiply(const AxisPhase& d, int64_t group, Range panels) const {
        Segment* segments = conv_.segments_.in(scratch_);
        for (int64_t t = 0; t < d.taps; ++t) {
            segments[t] = {t * d.tap_step * plane_squares() * conv_.source_pitch_,
                           (d.weight_first + t * d.weight_step) * conv_.tap_floats(),
                           geometry_.source_per_group};
        }
        IgemmArgs args{.a_offsets = conv_.source_offsets_.in(scratch_),
                       .c_offsets = conv_.sum_offsets_.in(scratch_),
                       .rows = list_squares(d),
                       .segments = segments,
                       .segment_count = d.taps,
                       .columns = panels.size() * conv_.nr_,
                       .panel_columns = conv_.nr_,
                       .b_panel_step = conv_.panel_floats(),
                       .b_prefetch_bytes = conv_.point_floats() * size_of(DType::kF32),
                       .store = {.dtype = DType::kF32}};
        const float* weights =
            weights_ + (group * conv_.panels_ + panels.begin) * conv_.panel_floats();
        for (int64_t point = 0; point < conv_.points(); ++point) {
            args.a = conv_.source_points_.in(scratch_) + point * conv_.source_point_step_;
            args.b = weights + point * conv_.point_floats();
            args.store.c = conv_.sum_points_.in(scratch_) + point * conv_.sum_point_step_;
            conv_.config_.kernel.run(args);
        }
    }

    void transform_sums(int64_t group, Range panels) const {
        const int64_t base = group * geometry_.result_per_group;
        const int64_t end = std::min(panels.end * conv_.nr_, geometry_.result_per_group);
        const Box box = box_.with(kC, {base + panels.begin * conv_.nr_, base + end});
        const OutputBox output = conv_.output_.open(views_, box, scratch_);
        transform({.operand = WinogradOperand::kSums,
                   .points = conv_.sum_points_.in(scratch_),
                   .point_step = conv_.sum_point_step_},
                  output.sums(), box, box[kH].begin, box[kW].begin, sum_pitch());
        output.finish();
    }

    const WinogradConv& conv_;
    const ConvGeometry& geometry_;
    View operand_;
    const float* weights_;
    OutputViews views_;
    std::byte* scratch_;

    Box squares_{};
    Box box_{};
    Box source_box_{};
};

void WinogradConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Worker(*this, buffers, scratch); });
}

}  // namespace convops::cpu
