#include <utility>

#include "cpu/data/output_stage.hpp"
#include "cpu/families/fft/fft_conv.hpp"

namespace convops::cpu {

class FftConv::Worker {
public:
    Worker(const FftConv& conv, const Buffers& buffers, std::byte* scratch)
        : conv_(conv),
          tiling_(conv.tiling()),
          transform_(conv.transform_),
          source_{View::of(conv.geometry_.source, buffers.source(conv.problem_)),
                  Repeats::of(conv.problem_, conv.geometry_.source)},
          weights_(buffers.w),
          output_(conv.problem_, buffers),
          scratch_(scratch) {}

    void operator()(int64_t index) {
        const Task task = conv_.partition_.task(index);
        if (conv_.is_depthwise()) return filter_channels(task.box);
        const Range groups = task.box[kC];
        const Range channels{groups.begin * conv_.inputs(), groups.end * conv_.inputs()};
        const Spectra sources = transform_.spectra(conv_.sources_.in(scratch_),
                                                   pixel_count(task.box.sizes()), channels.size());
        for_each_block(task.box, [&](int64_t row, const Coord& block) {
            transform_.forward(source_, tiling_.source(block).with(kC, channels),
                               sources.from(row, 0), scratch_);
        });
        for (int64_t panel = task.columns.begin; panel < task.columns.end; ++panel) {
            compute(task.box, sources, panel);
        }
    }

private:
    // Returns the panel of the first group. If there are several, each has only one panel.
    RealArray fetch_panels(Range groups, int64_t panel) {
        const int64_t index = groups.begin * conv_.panels_ + panel;
        if (!conv_.packs_in_tasks_) {
            return RealArray(weights_, conv_.isa().real_dtype()) + index * conv_.panel_reals();
        }
        const RealArray panels = conv_.own_panels_.in(scratch_);
        if (std::exchange(own_panel_index_, index) == index) return panels;
        const Range channels = conv_.channels_of(panel);
        for (int64_t g = 0; g < groups.size(); ++g) {
            for (int64_t c = channels.begin; c < channels.end; ++c) {
                conv_.pack_filter(weights_, groups.begin + g, c, panels + g * conv_.panel_reals(),
                                  scratch_);
            }
        }
        return panels;
    }

    void filter_channels(const Box& box) {
        Spectra filters = conv_.panel_at(fetch_panels(box[kC], 0));
        filters.column_step = conv_.panel_reals();
        for_each_block(box, [&](int64_t, const Coord& block) {
            const Placement results = tiling_.results(block).with(kC, box[kC]);
            const View sums = transform_.correlate(source_, tiling_.source(block).with(kC, box[kC]),
                                                   filters, results, scratch_);
            output_.finish(conv_.isa(), sums, results.box);
        });
    }

    void compute(const Box& box, const Spectra& sources, int64_t panel) {
        const Range groups = box[kC];
        const Range members = conv_.channels_of(panel);
        const Range channels{groups.begin * conv_.outputs() + members.begin,
                             (groups.end - 1) * conv_.outputs() + members.end};
        const int64_t blocks = pixel_count(box.sizes());
        const Spectra sums = transform_.spectra(conv_.sums_.in(scratch_), blocks, channels.size());
        const RealArray panels = fetch_panels(groups, panel);
        for (int64_t g = 0; g < groups.size(); ++g) {
            transform_.multiply({.a = sources.from(0, g * conv_.inputs()),
                                 .b = conv_.panel_at(panels + g * conv_.panel_reals()),
                                 .c = sums.from(0, g * members.size()),
                                 .rows = blocks,
                                 .columns = members.size(),
                                 .terms = conv_.inputs()});
        }
        for_each_block(box, [&](int64_t row, const Coord& block) {
            transform_.inverse(sums.from(row, 0), tiling_.results(block).with(kC, channels),
                               scratch_, [&](const View& finished, const Box& results) {
                                   output_.finish(conv_.isa(), finished, results);
                               });
        });
    }

    const FftConv& conv_;
    const BlockTiling& tiling_;
    const BlockTransform& transform_;
    Signal source_;
    void* weights_;
    OutputViews output_;
    std::byte* scratch_;
    int64_t own_panel_index_ = -1;
};

// The filter of one of a group's result channels.
void FftConv::pack_filter(const void* weights, int64_t group, int64_t channel, RealArray panel,
                          std::byte* scratch) const {
    View filters = geometry_.group_weights(problem_.w, weights, group);
    std::swap(filters.strides[kN], filters.strides[kC]);
    transform_.forward({.view = filters, .is_scaled = true},
                       tiling().taps().with(kN, {channel, channel + 1}).with(kC, {0, inputs()}),
                       panel_at(panel).from(channel % panel_width_, 0), scratch);
}

void FftConv::pack(const void* weights, void* packed, std::byte* workspace,
                   const Queue& queue) const {
    packing_scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t index) {
            const int64_t group = index / outputs();
            const int64_t channel = index % outputs();
            const int64_t panel = group * panels_ + channel / panel_width_;
            pack_filter(weights, group, channel,
                        RealArray(packed, isa().real_dtype()) + panel * panel_reals(), scratch);
        };
    });
}

void FftConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Worker(*this, buffers, scratch); });
}

}  // namespace convops::cpu
