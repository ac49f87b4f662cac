#include "cpu/families/deform/deform_data_gradient.hpp"

namespace convops::cpu {
namespace {

Tensor one_image_of(Tensor tensor) {
    tensor.dims[kN] = 1;
    return tensor;
}

// A sample's gradient goes to four corners, and meets their values.
constexpr double kBackwardSampleCost = 3;  // over that of taking it

}  // namespace

DeformDataGradient::DeformDataGradient(const Request& request, const Config& config)
    : SampledPanels(request, config),
      y_(isa(), problem_.y, {.dtype = isa().real_dtype()}),
      x_(isa(), problem_.forward_x, {.dtype = isa().real_dtype()},
         suits_sampling(one_image_of(problem_.forward_x))),
      output_(isa(), problem_, kC, Visits::kPlain, suits_sampling(one_image_of(problem_.x))),
      partition_(work(), request),
      gradients_pitch_(spread_step(partition_.largest()[kC] * panels_.columns_per_panel())),
      share_pitch_(spread_step(pixel_count(problem_.y.dims))),
      chunks_(one_image_of(problem_.y).dims, fitting_pixels(panels_.depth() + gradients_pitch_)) {
    const int64_t panels = partition_.largest()[kC];
    const int64_t pixels = pixel_count(chunks_.largest());
    Coord image = one_image_of(problem_.x).dims;
    image[kC] = panels * panels_.columns_per_panel();
    Coord chunk = chunks_.largest();
    chunk[kC] = panels_.source_bound(panels);
    Scratch scratch;
    y_.reserve(scratch, chunk);
    x_.reserve(scratch, image);
    output_.reserve(scratch, image);
    samples_.reserve(scratch, pixels, image[kC]);
    gradients_ = scratch.reserve_reals(isa(), pixels * gradients_pitch_);
    discarded_ = scratch.reserve_reals(isa(), image[kC]);
    y_offsets_ = scratch.reserve<int64_t>(pixels);
    gradient_offsets_ = scratch.reserve<int64_t>(pixels);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// Each extra part of the channels reads y again, and locates every sample again.
Work DeformDataGradient::work() const {
    constexpr int64_t kMostChannels = 128;  // whose rows of x and of its gradient stay in L2
    const int64_t columns = panels_.columns_per_panel();
    const int64_t grain = ceil_div(kCacheLineBytes / isa().real_bytes(), columns);
    return {.pixels = {.dims = {problem_.batch(), 1, 1, 1, 1}, .most = 1},
            .channels = {.extent = panels_.count(),
                         .grain = grain,
                         .most = std::max(kMostChannels / columns, grain),
                         .reread_bytes = bytes_of(problem_.y) + 4 * bytes_of(problem_.offsets)},
            .cycles = product_cycles(problem_.taps()).total() +
                      kBackwardSampleCost * samples_.cycles(kMostChannels)};
}

Requirements DeformDataGradient::requirements() const {
    Cycles cycles = product_cycles(problem_.taps());
    cycles.staging = kBackwardSampleCost *
                         samples_.cycles(partition_.largest()[kC] * panels_.columns_per_panel()) +
                     y_.cycles(real(problem_.y.size())) + x_.cycles(real(problem_.x.size())) +
                     output_.cycles();
    Requirements requirements = with_packing(partition_.estimate(cycles));
    requirements.workspace_bytes =
        scheduler_.workspace_bytes() + shares() * share_reals() * isa().real_bytes();
    return requirements;
}

Range DeformDataGradient::channels_of(int64_t part) const {
    return panels_.results(partition_.task(part * partition_.boxes()).box[kC]);
}

class DeformDataGradient::Worker {
public:
    Worker(const DeformDataGradient& gradient, const Buffers& buffers, RealArray first_share,
           std::byte* scratch)
        : op_(gradient),
          problem_(gradient.problem_),
          panels_(gradient.panels_),
          buffers_(buffers),
          views_(problem_, buffers),
          first_share_(first_share),
          scratch_(scratch) {}

    void operator()(int64_t index) const {
        const Box task = op_.partition_.task(index).box;
        const int64_t part = index / op_.partition_.boxes();
        const Range channels = panels_.results(task[kC]);
        const Box image = Box::whole(problem_.x.dims).with(kN, task[kN]).with(kC, channels);
        const View x =
            op_.x_.fetch(View::of(problem_.forward_x, buffers_.forward_x), image, scratch_);
        const OutputBox output = op_.output_.open(views_, image, scratch_);
        fill(op_.isa(), 0, output.sums(), image);
        op_.discarded_.in(scratch_).clear(channels.size());
        for (int64_t i = 0; i < op_.chunks_.count(); ++i) {
            const Box chunk = op_.chunks_.box(i).with(kN, task[kN]).with(kC, channels);
            const Box sources = chunk.with(kC, panels_.sources(task[kC]));
            const View y = op_.y_.fetch(View::of(problem_.y, buffers_.y), sources, scratch_);
            const SampleStage::Sampler sampler(op_.samples_, buffers_, x, chunk, scratch_);
            list_pixels(sources, y);
            for (int64_t tap = 0; tap < problem_.taps(); ++tap) {
                multiply(y, sources, task[kC], tap);
                backpropagate(sampler, chunk, tap, part, output.sums());
            }
        }
        output.finish();
    }

private:
    void list_pixels(const Box& chunk, const View& y) const {
        const int64_t first = y.offset(chunk.first());
        int64_t pixel = 0;
        for_each_row(chunk, [&](const Coord& at) {
            const int64_t row = y.offset(at) - first;
            for (int64_t i = 0; i < chunk[kW].size(); ++i, ++pixel) {
                op_.y_offsets_.in(scratch_)[pixel] = row + i * y.strides[kW];
                op_.gradient_offsets_.in(scratch_)[pixel] = pixel * op_.gradients_pitch_;
            }
        });
    }

    // Makes the gradients of one tap's samples.
    void multiply(const View& y, const Box& chunk, Range panels, int64_t tap) const {
        const Segment segment{0, tap * panels_.span_elements(), panels_.depth()};
        IgemmArgs args{.a_offsets = op_.y_offsets_.in(scratch_),
                       .c_offsets = op_.gradient_offsets_.in(scratch_),
                       .rows = pixel_count(chunk.sizes()),
                       .segments = &segment,
                       .segment_count = 1,
                       .panel_columns = panels_.columns_per_panel(),
                       .a_panel_step = panels_.sources_per_panel(),
                       .b_panel_step = panels_.panel_elements(),
                       .b_prefetch_bytes = panels_.span_elements() * panels_.element_bytes()};
        RealArray gradients = op_.gradients_.in(scratch_);
        for (Range call{0, panels.begin}; call.end < panels.end;
             gradients = gradients + args.columns) {
            call = {call.end, std::min(panels_.end_of_call(call.end), panels.end)};
            args.a = y.address(chunk.with(kC, panels_.sources(call)).first());
            args.b = static_cast<const std::byte*>(buffers_.w) + call.begin * panels_.panel_bytes();
            args.columns = panels_.results(call).size();
            args.store = {.c = gradients.data(), .dtype = gradients.dtype()};
            op_.kernel_.run(args);
        }
    }

    void backpropagate(const SampleStage::Sampler& sampler, const Box& chunk, int64_t tap,
                       int64_t part, const View& sums) const {
        const Coord at = chunk.first();
        // A chunk is whole rows or a part of one, so its pixels follow each other.
        const int64_t pixel =
            (at[kN] * problem_.y.dims[kH] + at[kH]) * problem_.y.dims[kW] + at[kW];
        const Range groups = offset_groups_of(problem_, chunk[kC]);
        for (int64_t group = groups.begin; group < groups.end; ++group) {
            const Range run = intersect(chunk[kC], channels_of_offset_group(problem_, group));
            const RealArray share = first_share_ + (group + part) * op_.share_reals() + pixel;
            sampler.backpropagate(
                tap, run, op_.gradients_.in(scratch_) + (run.begin - at[kC]), op_.gradients_pitch_,
                {.x = sums.address({at[kN], run.begin}),
                 .x_pitch = sums.strides[kW],
                 .discarded = op_.discarded_.in(scratch_).data(),
                 .row_offsets = (share + 2 * tap * op_.share_pitch_).data(),
                 .column_offsets = (share + (2 * tap + 1) * op_.share_pitch_).data(),
                 .mask = (share + (2 * problem_.taps() + tap) * op_.share_pitch_).data()});
        }
    }

    const DeformDataGradient& op_;
    const Problem& problem_;
    const WeightPanels& panels_;
    const Buffers& buffers_;
    OutputViews views_;
    RealArray first_share_;
    std::byte* scratch_;
};

// An item is a box of y's pixels. Each group's later shares are added to its first.
void DeformDataGradient::add_shares(const Buffers& buffers, RealArray first_share,
                                    const Queue& queue) const {
    constexpr int64_t kBoxPixels = 512;
    const Box whole = Box::whole(problem_.y.dims);
    const int64_t taps = problem_.taps();
    const Tiling boxes(problem_.y.dims, kBoxPixels);
    const double vectors = real(shares() * share_reals()) / real(isa().lanes);
    const Team team = team_for(vectors * kTransposeVectorCycles, threads_);
    parallel_items(queue.pool, team, boxes.count(), [&](int64_t item) {
        const Box box = boxes.box(item).with(kC, {0, 1});
        const int64_t pixel = planes_view({}, whole, 0).offset(box.first());
        int64_t part = 0;
        for (int64_t group = 0; group < problem_.offset_groups(); ++group) {
            const Range channels = channels_of_offset_group(problem_, group);
            if (channels_of(part).end == channels.begin) ++part;
            const RealArray totals = first_share + (group + part) * share_reals();
            int64_t later = 0;
            for (; channels_of(part).end < channels.end; ++part) ++later;
            for (int64_t plane = 0; plane < 3 * taps && later > 0; ++plane) {
                const RealArray first = totals + plane * share_pitch_ + pixel;
                isa().reduce_columns(
                    {(first + share_reals()).data(), first.dtype(), share_reals(), 1}, later,
                    pixel_count(box.sizes()), Reduction::kSum, first.data());
            }
            const auto write = [&](RealArray planes, int64_t count, const Tensor& to, void* data) {
                const Range own{group * count, (group + 1) * count};
                unstage(isa(), planes_view(planes, whole.with(kC, own), share_pitch_),
                        View::of(to, data), box.with(kC, own));
            };
            write(totals, 2 * taps, problem_.grad_offsets, buffers.grad_offsets);
            if (!problem_.grad_mask.present()) continue;
            write(totals + 2 * taps * share_pitch_, taps, problem_.grad_mask, buffers.grad_mask);
        }
    });
}

void DeformDataGradient::run(const Buffers& buffers, std::byte* workspace,
                             const Queue& queue) const {
    const RealArray first_share(workspace + scheduler_.workspace_bytes(), isa().real_dtype());
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return Worker(*this, buffers, first_share, scratch);
    });
    add_shares(buffers, first_share, queue);
}

}  // namespace convops::cpu
