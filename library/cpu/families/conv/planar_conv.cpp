#include "cpu/families/conv/planar_conv.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

Verdict PlanarConv::check(const Request& request, const Config&) {
    const Problem& problem = request.problem;
    for (const Axis& axis : problem.axes) {
        if (axis != Axis{.in = axis.in, .out = axis.in}) {
            return refuse("needs one tap, with no stride or padding");
        }
    }
    if (pixel_stride(problem.x) != 1 || pixel_stride(problem.y) != 1 ||
        pixel_stride(problem.addend) != 1) {
        return refuse("needs dense planes in the input, the result and any addend");
    }
    return check_tileable(problem);
}

PlanarConv::PlanarConv(const Request& request, const Config& kernel)
    : problem_(request.problem),
      kernel_(kernel),
      geometry_(problem_),
      packs_on_each_run_(!request.options.packed_weights),
      threads_(request.options.threads),
      direct_weights_(packs_on_each_run_ && is_direct(problem_.w, geometry_.backward ? kN : kC)),
      direct_result_(problem_.dtype() == DType::kF32 && !problem_.addend.present()),
      width_(kernel.tile.vectors * isa().lanes),
      panels_(ceil_div(problem_.x.plane_size(), width_)),
      tiles_(ceil_div(geometry_.result_per_group, kernel.tile.rows)) {
    // One panel stays in L1, and a run's panels in L2.
    constexpr int64_t kPanelFloats = 4096;
    constexpr int64_t kRunPixels = 384;
    const int64_t l2_floats = request.hardware.cpu.l2_bytes / 4;
    const int64_t depth = geometry_.source_per_group;
    kc_ = ceil_div(depth, ceil_div(depth * width_, kPanelFloats));
    runs_ =
        ceil_div(panels_, std::max<int64_t>(std::min(l2_floats / 3 / kc_, kRunPixels) / width_, 1));
    round_tiles_ = std::clamp<int64_t>(l2_floats / 4 / (kc_ * kernel.tile.rows), 1, tiles_);
    if (!direct_result_) {
        bands_ = ceil_div(
            tiles_,
            std::max<int64_t>(l2_floats / 3 / (run_panels() * width_ * kernel.tile.rows), 1));
    }

    const int64_t workers = workers_for(
        problem_.work() / real(2 * isa().lanes) + streaming_cycles(problem_.y), request.options);
    if (images() * runs_ * bands_ < 8 * workers) {
        const bool by_bands = geometry_.result_per_group > problem_.x.plane_size();
        int64_t& parts = by_bands ? bands_ : runs_;
        const int64_t others = images() * runs_ * bands_ / parts;
        parts = std::min(balanced_parts(parts, others, workers), by_bands ? tiles_ : panels_);
    }
    Scratch scratch;
    staged_ = scratch.reserve<float>(run_panels() * PanelBuffer::step_for(kc_, width_));
    if (!direct_result_) {
        sums_ = scratch.reserve<float>(ceil_div(tiles_, bands_) * kernel.tile.rows * run_panels() *
                                       width_);
    }
    weight_offsets_ = scratch.reserve<int64_t>(round_tiles_ * kernel.tile.rows);
    sum_offsets_ = scratch.reserve<int64_t>(round_tiles_ * kernel.tile.rows);
    scheduler_ = TaskScheduler(workers, images() * runs_ * bands_, scratch);
}

Requirements PlanarConv::requirements() const {
    const Tile tile = kernel_.tile;
    const double rows = real(geometry_.result_per_group) / real(tiles_);
    const double chains = rows * tile.vectors;
    const int64_t depth = geometry_.source_per_group;
    const double each = real(depth) * tile_cycles(chains, rows + tile.vectors, chains) +
                        real(ceil_div(depth, kc_)) * (chains + 30);
    const Tensor& result = problem_.result();
    double cycles = real(images() * panels_ * tiles_) * each + streaming_cycles(result) / 2 +
                    real(geometry_.source.size() * bands_) * 2 / real(isa().lanes);
    if (!direct_result_) cycles += real(result.size()) * 1.5 / real(isa().lanes);
    if (packs_on_each_run_ && !direct_weights_) {
        cycles += real(problem_.w.size()) * 8 / real(isa().lanes);
    }
    const int64_t packed_bytes = result.channels() * packed_pitch() * size_of(DType::kF32);
    return {.seconds = seconds_for(cycles, scheduler_),
            .workspace_bytes = scheduler_.workspace_bytes(),
            .packed_bytes = direct_weights_ ? 0 : packed_bytes,
            .packed_format = packed_format_id(problem_, "planar")};
}

// With dimensions (source channel, result channel), as the kernel reads them.
View PlanarConv::weights_of(int64_t group, const void* data) const {
    if (direct_weights_) return geometry_.group_weights(problem_.w, data, group);
    return {const_cast<void*>(data),
            DType::kF32,
            {1, packed_pitch()},
            group * geometry_.result_per_group * packed_pitch()};
}

void PlanarConv::pack(const void* weights, void* packed, const Queue& queue) const {
    constexpr int64_t kTogether = 32;  // result channels, so that they span whole cache lines
    const int64_t parts = ceil_div(geometry_.result_per_group, kTogether);
    const int64_t workers = real(problem_.w.size()) < 3 * kForkJoinCycles ? 1 : threads_;
    parallel_items(queue.pool, workers, problem_.groups * parts, [&](int64_t index) {
        const int64_t group = index / parts;
        const int64_t first = index % parts * kTogether;
        const Range results{first, std::min(first + kTogether, geometry_.result_per_group)};
        stage(isa(), geometry_.group_weights(problem_.w, weights, group), weights_of(group, packed),
              Box::whole({geometry_.source_per_group, 1, 1, 1, 1}).with(kC, results));
    });
}

// Boxes here have a whole plane along kW.
void PlanarConv::run_task(int64_t task, const Buffers& buffers, const OutputStage& output,
                          std::byte* scratch) const {
    const Range tiles = even_share(tiles_, bands_, task % bands_);
    const Range panels = even_share(panels_, runs_, task / bands_ % runs_);
    const int64_t n = task / (bands_ * runs_) / problem_.groups;
    const int64_t group = task / (bands_ * runs_) % problem_.groups;
    const int64_t rows = kernel_.tile.rows;
    const int64_t base = group * geometry_.result_per_group;
    const Range pixels{panels.begin * width_,
                       std::min(panels.end * width_, problem_.x.plane_size())};
    const Box box{{{{n, n + 1},
                    {base + tiles.begin * rows,
                     base + std::min(tiles.end * rows, geometry_.result_per_group)},
                    {0, 1},
                    {0, 1},
                    pixels}}};
    const View sums = direct_result_ ? output.result() : View::planar(sums_.in(scratch), box);

    const View weights = weights_of(group, buffers.w);
    const int64_t round = round_tiles_ * rows;
    for (int64_t i = 0; i < round; ++i) {
        weight_offsets_.in(scratch)[i] = i * weights.strides[kC];
        sum_offsets_.in(scratch)[i] = i * sums.strides[kC];
    }

    const Tensor& source = geometry_.source;
    const int64_t step = PanelBuffer::step_for(kc_, width_);
    for (int64_t k = 0; k < geometry_.source_per_group; k += kc_) {
        const Segment segment{k, 0, std::min(kc_, geometry_.source_per_group - k)};
        const int64_t offset =
            source.offset({n, group * geometry_.source_per_group + k}) + pixels.begin;
        isa().load_panels(
            {static_cast<std::byte*>(buffers.source(problem_)) + offset * size_of(source.dtype),
             source.dtype, source.strides[kC], 1},
            {staged_.in(scratch), width_, step, segment.depth, pixels.size()});
        IgemmArgs args{.a_offsets = weight_offsets_.in(scratch),
                       .c_offsets = sum_offsets_.in(scratch),
                       .segments = &segment,
                       .segment_count = 1,
                       .accumulate = k > 0,
                       .b_ahead = step};
        for (int64_t channel = box[kC].begin; channel < box[kC].end; channel += round) {
            args.a = weights.floats({0, channel - base});
            args.pixels = std::min(round, box[kC].end - channel);
            args.b = staged_.in(scratch);
            for (int64_t p = pixels.begin; p < pixels.end; p += width_, args.b += step) {
                args.c = sums.floats({n, channel, 0, 0, p});
                args.columns = std::min(width_, pixels.end - p);
                kernel_.run(args);
            }
        }
    }
    output.finish(sums, box);
}

void PlanarConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    const OutputStage output = OutputStage(isa(), problem_, buffers).reindexed([](View view) {
        if (view.strides[kD] != 0 || view.strides[kH] != 0) view.strides[kW] = 1;
        return view;
    });
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) { run_task(task, buffers, output, scratch); };
    });
}

}  // namespace convops::cpu
