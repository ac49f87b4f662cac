#include <numeric>

#include "cpu/families/pool/pool.hpp"

namespace convops::cpu {

class Pool::Worker {
public:
    Worker(const Pool& pool, const Buffers& buffers, std::byte* scratch)
        : pool_(pool),
          problem_(pool.problem_),
          axes_(pool.axes_),
          operand_(View::of(problem_.source(), buffers.source(problem_))),
          indices_(View::of(problem_.indices, buffers.indices)),
          views_(problem_, buffers),
          scratch_(scratch) {}

    void operator()(int64_t task) {
        const Box box = pool_.partition_.task(task).box;
        Box source_box = box;
        for (int a = 0; a < 3; ++a) source_box[kD + a] = axes_[a].source_of(box[kD + a]);

        source_ = pool_.input_.fetch(operand_, source_box, scratch_);
        const OutputBox output = pool_.output_.open(views_, box, scratch_);
        const bool in_place = pool_.writes_indices_in_place();
        const View indices =
            in_place ? indices_
                     : LocalLayout{.lanes = pool_.lane_dim()}.view(
                           pool_.indices_.in(scratch_), problem_.writes_x() ? source_box : box);
        if (pool_.op_ == PoolOp::kMaxGradient) stage(pool_.isa(), indices_, indices, source_box);

        // The tables of a row serve every box of the same columns.
        if (box[kW] != tabled_columns_ || source_.strides[kW] != tabled_step_) {
            tabled_columns_ = box[kW];
            tabled_step_ = source_.strides[kW];
            table_size_ = pool_.config_.planar ? list_vectors(box[kW]) : list_runs(box[kW]);
        }
        pool_rows(box, output.sums(), indices);

        output.finish();
        if (pool_.op_ == PoolOp::kMaxWithIndex && !in_place) {
            unstage(pool_.isa(), indices, indices_, box);
        }
    }

private:
    float weight(int axis, int64_t source) const {
        return problem_.kind == Kind::kAvgPoolBwd ? 1 / axes_[axis].divisor(source) : 1;
    }

    float divisor(int axis, int64_t result) const {
        return problem_.kind == Kind::kAvgPoolFwd ? axes_[axis].divisor(result) : 1;
    }

    // The index in x's plane; backward, the source is y and its indices are not used.
    int32_t flat_index(int64_t d, int64_t h, int64_t w) const {
        return static_cast<int32_t>((d * problem_.x.dims[kH] + h) * problem_.x.dims[kW] + w);
    }

    // Whether `next`, a run of one pixel, goes on from `run`. The second pixel sets the advance.
    static bool extend(PoolRun& run, const PoolRun& next) {
        if (next.tap_count != run.tap_count || next.divisor != run.divisor) return false;
        if (run.pixels == 1 && run.tap_count > 0) run.advance = next.taps->index - run.taps->index;
        for (int32_t t = 0; t < run.tap_count; ++t) {
            if (next.taps[t].index - run.taps[t].index != int64_t{run.pixels} * run.advance ||
                next.taps[t].weight != run.taps[t].weight) {
                return false;
            }
        }
        ++run.pixels;
        return true;
    }

    int64_t list_runs(Range results) const {
        PoolRun* runs = pool_.runs_.in(scratch_);
        PoolTap* taps = pool_.column_taps_.in(scratch_);
        const int64_t period = axes_[2].period();
        const Range interior = intersect(axes_[2].interior(), results);
        int64_t count = 0;
        for (int64_t phase = 0; phase < std::min(period, results.size()); ++phase) {
            for (int64_t i = phase; i < results.size(); i += period) {
                const int64_t w = results.begin + i;
                PoolRun next{.taps = taps,
                             .divisor = divisor(2, w),
                             .first = static_cast<int32_t>(i),
                             .pixels = 1};
                axes_[2].for_each_tap(w, [&](int64_t source) {
                    taps[next.tap_count++] = {source * source_.strides[kW],
                                              flat_index(0, 0, source), weight(2, source)};
                });
                if (interior.contains(w)) {
                    next.pixels = static_cast<int32_t>(ceil_div(interior.end - w, period));
                    next.advance = static_cast<int32_t>(axes_[2].advance());
                    i += (next.pixels - 1) * period;
                } else if (i > phase && extend(runs[count - 1], next)) {
                    continue;
                }
                runs[count++] = next;
                taps += next.tap_count;
            }
        }
        return count;
    }

    // Entry t of a vector holds tap t of each of its pixels. Those rise with the lane.
    PoolVector list_vector(Range pixels, LaneTaps* taps) const {
        PoolVector vector{{}, taps, 0, static_cast<int32_t>(pixels.size())};
        std::ranges::fill(vector.divisor, 1.0F);
        for (int32_t lane = 0; lane < vector.pixels; ++lane) {
            vector.divisor[lane] = divisor(2, pixels.begin + lane);
            int32_t t = 0;
            axes_[2].for_each_tap(pixels.begin + lane, [&](int64_t source) {
                LaneTaps& tap = taps[t++];
                if (t > vector.tap_count) {
                    vector.tap_count = t;
                    tap = {{}, {}, source, flat_index(0, 0, source), 0};
                    std::ranges::fill(tap.lane, -1);
                }
                tap.lane[lane] = static_cast<int32_t>(source - tap.offset);
                tap.weight[lane] = weight(2, source);
                tap.span = tap.lane[lane] + 1;
            });
        }
        return vector;
    }

    // A copy of the vector that reads `columns` further along the source.
    static PoolVector shifted(PoolVector vector, int64_t columns, LaneTaps* taps) {
        for (int32_t t = 0; t < vector.tap_count; ++t) {
            taps[t] = vector.taps[t];
            taps[t].offset += columns;
            taps[t].index += static_cast<int32_t>(columns);
        }
        vector.taps = taps;
        return vector;
    }

    // In the interior, the vectors repeat after a whole number of periods.
    int64_t list_vectors(Range results) const {
        PoolVector* vectors = pool_.vectors_.in(scratch_);
        LaneTaps* taps = pool_.lane_taps_.in(scratch_);
        const PoolAxis& axis = axes_[2];
        const int64_t step = pool_.pixels_per_vector();
        const int64_t repeat = std::lcm(step, axis.period());
        const Range interior = intersect(axis.interior(), results);
        int64_t count = 0;
        for (int64_t first = results.begin; first < results.end; first += step, ++count) {
            vectors[count] = first - repeat >= interior.begin && first + step <= interior.end
                                 ? shifted(vectors[count - repeat / step],
                                           repeat / axis.period() * axis.advance(), taps)
                                 : list_vector(intersect(results, {first, first + step}), taps);
            taps += vectors[count].tap_count;
        }
        return count;
    }

    int64_t list_rows(const Coord& at) const {
        PoolTap* rows = pool_.rows_.in(scratch_);
        const int64_t corner = source_.offset({at[kN], at[kC]});
        int64_t heights = 0;
        int64_t count = 0;
        PoolTap* in_plane = pool_.plane_rows_.in(scratch_);
        axes_[1].for_each_tap(at[kH], [&](int64_t h) {
            in_plane[heights++] = {corner + h * source_.strides[kH], flat_index(0, h, 0),
                                   weight(1, h)};
        });
        axes_[0].for_each_tap(at[kD], [&](int64_t d) {
            const PoolTap plane{d * source_.strides[kD], flat_index(d, 0, 0), weight(0, d)};
            for (const PoolTap& row : std::span(in_plane, heights)) {
                rows[count++] = {plane.offset + row.offset, plane.index + row.index,
                                 plane.weight * row.weight};
            }
        });
        return count;
    }

    void pool_rows(const Box& box, const View& result, const View& indices) const {
        const Dim stepping = pool_.config_.planar ? kC : kW;
        PoolArgs args{.op = pool_.op_,
                      .source = source_.data,
                      .source_dtype = source_.dtype,
                      .source_indices = static_cast<const float*>(indices.data),
                      .result_dtype = result.dtype,
                      .index_dtype = indices.dtype,
                      .rows = pool_.rows_.in(scratch_),
                      .channels = box[kC].size(),
                      .source_step = source_.strides[stepping],
                      .result_step = result.strides[stepping],
                      .index_step = indices.strides[stepping],
                      .runs = pool_.runs_.in(scratch_),
                      .spacing = static_cast<int32_t>(axes_[2].period()),
                      .vectors = pool_.vectors_.in(scratch_),
                      .count = table_size_};
        for_each_row(box, [&](const Coord& at) {
            args.result = result.address(at);
            if (args.op == PoolOp::kMaxWithIndex) args.result_indices = indices.address(at);
            args.first_index = flat_index(at[kD], at[kH], at[kW]);
            args.row_count = list_rows(at);
            args.row_divisor = divisor(0, at[kD]) * divisor(1, at[kH]);
            pool_.config_.kernel.run(args);
        });
    }

    const Pool& pool_;
    const Problem& problem_;
    const std::array<PoolAxis, 3>& axes_;
    View operand_;
    View indices_;
    OutputViews views_;
    std::byte* scratch_;

    View source_;
    Range tabled_columns_;
    int64_t tabled_step_ = 0;
    int64_t table_size_ = 0;
};

void Pool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Worker(*this, buffers, scratch); });
}

}  // namespace convops::cpu
