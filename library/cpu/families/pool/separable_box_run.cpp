#include "core/base/compensated_sum.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/families/pool/separable_box.hpp"

namespace convops::cpu {

class SeparableBox::Worker {
public:
    Worker(const SeparableBox& pool, std::byte* scratch)
        : pool_(pool), problem_(pool.problem_), layout_(pool.layout()), scratch_(scratch) {}

    View run(const View& values, const View& results, const View& indices, const Box& box) const {
        Box held = pooled_by(problem_, box);
        Operand source{values};
        for (size_t i = 0; i < pool_.passes_.size(); ++i) {
            const PoolPass& pass = pool_.passes_[i];
            held = pass.results_of(held, box);
            Operand target{results, indices};
            const bool is_last = i + 1 == pool_.passes_.size();
            if (!is_last) {
                target.values = layout_.view(pool_.values_[i % 2].in(scratch_).data(), held);
            }
            if (problem_.indices.present() && !(is_last && indices.data)) {
                target.indices = layout_.view(pool_.indices_[i % 2].in(scratch_).data(), held);
            }
            if (pixel_count(held.sizes()) > 0) {
                pool_joined_axes(pass, pass.joined, source, target, held);
            }
            source = target;
        }
        return source.indices;
    }

private:
    struct Operand {
        View values;
        View indices{};  // with the same strides, if there are any
        // In a source, each position of the joined axes stands for these lines of taps too.
        std::span<const int64_t> other_lines{};
        double divisor = 1;  // the joined axes' factor of it
    };

    // Calls visit with the parts of an axis's runs that lie in `wanted`.
    template <class Visit>
    static void for_each_run(const AxisRuns& axis, Range wanted, Visit visit) {
        auto each = axis.runs.begin();
        if (axis.spacing == 1) {
            each = std::ranges::upper_bound(axis.runs, wanted.begin, {}, &TapRun::first) - 1;
        }
        for (; each != axis.runs.end() && (axis.spacing > 1 || each->first < wanted.end); ++each) {
            const Range part = landing_in(wanted, each->first, axis.spacing, {0, each->count});
            if (part.empty()) continue;
            TapRun run = *each;
            run.first += part.begin * axis.spacing;
            run.source += part.begin * run.advance;
            run.count = part.size();
            visit(run);
        }
    }

    // Makes `box` of the target. A run of a joined axis is seen as an axis with no window, whose
    // taps are further lines of the pass's own.
    void pool_joined_axes(const PoolPass& pass, std::span<const AxisRuns> joined,
                          const Operand& source, const Operand& target, const Box& box) const {
        if (joined.empty()) return pool_own_axis(pass, source, target, box);
        const AxisRuns& axis = joined.front();
        for_each_run(axis, box[axis.dim], [&](const TapRun& run) {
            if (run.taps == 0) return fill_run(axis, run, target, box);
            std::array<int64_t, kMostJoinedTaps> lines{};
            size_t count = 0;
            for (int64_t t = 0; t < run.taps; ++t) {
                const int64_t shift = t * axis.tap_step * source.values.strides[axis.dim];
                if (t > 0) lines[count++] = shift;
                for (const int64_t line : source.other_lines) lines[count++] = shift + line;
            }
            pool_joined_axes(pass, joined.subspan(1),
                             {.values = source.values.member(axis.dim, run.source, run.advance),
                              .other_lines = {lines.data(), count},
                              .divisor = source.divisor * run.divisor},
                             {target.values.member(axis.dim, run.first, axis.spacing)},
                             box.with(axis.dim, {0, run.count}));
        });
    }

    void pool_own_axis(const PoolPass& pass, const Operand& source, const Operand& target,
                       const Box& box) const {
        for_each_run(pass, box[pass.dim], [&](const TapRun& run) {
            const int64_t block = pass.block_taps(run);
            if (block < run.taps) return pool_by_blocks(pass, run, block, source, target, box);
            pool_run(pass, run, source, target, box);
        });
    }

    // First the taps that are left over from the blocks, then the blocks.
    void pool_by_blocks(const AxisRuns& axis, const TapRun& run, int64_t block,
                        const Operand& source, const Operand& target, const Box& box) const {
        const int64_t whole = run.taps / block;
        const int64_t count =
            (run.count - 1) * run.advance + (whole - 1) * block * axis.tap_step + 1;
        const Box starts = box.with(axis.dim, {run.source, run.source + count});
        const Operand blocks{layout_.view(pool_.blocks_.in(scratch_).data(), starts)};
        pool_run({axis.dim, count, 1, axis.tap_step}, {run.source, count, run.source, 1, block, 1},
                 source, blocks, box);
        const TapRun rest{run.first,   run.count,        run.source + whole * block * axis.tap_step,
                          run.advance, run.taps % block, 1};
        if (rest.taps > 0) pool_run(axis, rest, source, target, box);
        pool_run({axis.dim, axis.size, axis.spacing, block * axis.tap_step},
                 {run.first, run.count, run.source, run.advance, whole, run.divisor}, blocks,
                 target, box, rest.taps > 0);
    }

    // Windows that have no taps give -inf with the index -1, or zero.
    void fill_run(const AxisRuns& axis, const TapRun& run, const Operand& target,
                  const Box& box) const {
        const auto part_of = [&](const View& view) {
            return view.member(axis.dim, run.first, axis.spacing);
        };
        const Box part = box.with(axis.dim, {0, run.count});
        fill(pool_.isa(), problem_.is_max_pool() ? -INFINITY : 0, part_of(target.values), part);
        int64_t no_index = -1;  // in a real of either size
        if (problem_.indices.present()) {
            unstage(pool_.isa(), {&no_index, layout_.dtype}, part_of(target.indices), part);
        }
    }

    // The loops over a run's results, from the innermost out. Those that continue each other merge.
    std::array<PoolLoop, 6> loops_of(const AxisRuns& axis, const TapRun& run, const View& source,
                                     const View& target, const Box& box, int64_t index_step) const {
        std::array<PoolLoop, 6> loops{{{1, 1, 1}}};
        PoolLoop* last = loops.data();
        for (const Dim dim : layout_.lanes == kC ? std::array{kC, kW, kH, kD, kN}
                                                 : std::array{kW, kH, kD, kC, kN}) {
            PoolLoop loop{box[dim].size(), source.strides[dim], target.strides[dim]};
            if (dim == axis.dim) {
                loop = {run.count, loop.source_step * run.advance, loop.target_step * axis.spacing,
                        index_step * run.advance};
            }
            if (loop.count == 1) continue;
            if (loop.source_step == last->count * last->source_step &&
                loop.target_step == last->count * last->target_step &&
                loop.index_step == last->count * last->index_step) {
                last->count *= loop.count;
            } else {
                *++last = loop;
            }
        }
        return loops;
    }

    // The run says which part of its axis is made, and `box` which of the others.
    void pool_run(const AxisRuns& axis, const TapRun& run, const Operand& source,
                  const Operand& target, const Box& box, bool accumulate = false) const {
        if (run.taps == 0) return fill_run(axis, run, target, box);
        const int64_t index_step =
            problem_.indices.present()
                ? dense_strides(problem_.x.dims, Layout::kChannelsFirst)[axis.dim]
                : 0;
        std::array<PoolLoop, 6> loops =
            loops_of(axis, run, source.values, target.values, box, index_step);
        AxisPoolArgs args{.reduction = problem_.is_max_pool() ? Reduction::kMax : Reduction::kSum,
                          .source_dtype = source.values.dtype,
                          .target_dtype = target.values.dtype,
                          .count = loops[0].count,
                          .taps = {run.taps, source.values.strides[axis.dim] * axis.tap_step, 0,
                                   index_step * axis.tap_step},
                          .other_lines = source.other_lines,
                          .index_dtype = target.indices.dtype};
        if (problem_.writes_x() && args.count == 1 && loops[1].source_step == 0 &&
            loops[1].target_step == 1) {
            args.copies = loops[1].count;
            std::shift_left(loops.begin() + 1, loops.end(), 1);
            loops.back() = {};
        }
        args.inner = loops[1];
        args.outer = loops[2];
        Coord from = box.first();
        Coord to = from;
        from[axis.dim] = run.source;
        to[axis.dim] = run.first;
        const int64_t first_source = source.values.offset(from);
        const int64_t first_target = target.values.offset(to);
        for (int64_t k = 0; k < loops[5].count; ++k) {
            for (int64_t j = 0; j < loops[4].count; ++j) {
                for (int64_t i = 0; i < loops[3].count; ++i) {
                    const auto along = [&](int64_t PoolLoop::* step) {
                        return i * (loops[3].*step) + j * (loops[4].*step) + k * (loops[5].*step);
                    };
                    const int64_t read = first_source + along(&PoolLoop::source_step);
                    const int64_t written = first_target + along(&PoolLoop::target_step);
                    args.source = static_cast<const std::byte*>(source.values.data) +
                                  read * size_of(args.source_dtype);
                    args.target = static_cast<std::byte*>(target.values.data) +
                                  written * size_of(args.target_dtype);
                    if (source.indices.data && problem_.indices.present()) {
                        args.source_indices =
                            (RealArray(source.indices.data, layout_.dtype) + read).data();
                    }
                    if (problem_.indices.present()) {
                        args.target_indices = static_cast<std::byte*>(target.indices.data) +
                                              written * size_of(args.index_dtype);
                    }
                    args.first_index = run.source * index_step + along(&PoolLoop::index_step);
                    call_kernel(args, source.divisor * run.divisor, accumulate);
                }
            }
        }
    }

    // Of a long window over wide rows, a few taps at a time, so that the prefetcher can follow
    // them.
    void call_kernel(AxisPoolArgs args, double divisor, bool accumulate) const {
        constexpr int64_t kStreams = kMostTapStreams / 2;
        const Kernel<AxisPoolArgs>& kernel = pool_.config_.kernel;
        int64_t left = args.taps.count;
        const bool is_cut = left > kMostTapStreams && args.count > kernel.shape.nr &&
                            std::abs(args.taps.source_step) > kernel.shape.nr &&
                            !args.target_indices;
        const int64_t part = is_cut ? std::max(kStreams, ceil_div(left, kMostPlainTerms)) : left;
        for (args.accumulate = accumulate; left > part; left -= part, args.accumulate = true) {
            args.taps.count = part;
            kernel.run(args);
            args.source = static_cast<const std::byte*>(args.source) +
                          part * args.taps.source_step * size_of(args.source_dtype);
        }
        args.taps.count = left;
        args.scale = 1 / divisor;
        kernel.run(args);
    }

    const SeparableBox& pool_;
    const Problem& problem_;
    LocalLayout layout_;
    std::byte* scratch_;
};

View SeparableBox::pool(const View& source, const View& results, const Box& box, std::byte* scratch,
                        const View& indices) const {
    return Worker(*this, scratch).run(source, results, indices, box);
}

}  // namespace convops::cpu
