#include "cpu/families/dense_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict DenseGradient::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    int64_t columns = problem.x_channels_per_group();
    if (config.few_inputs) {
        const Axis& width = problem.axes[2];
        if (columns >= kFewChannels) {
            return refuse("needs fewer than {} inputs per group, not {}", kFewChannels, columns);
        }
        if (width.kernel == 1 || width.dilation != 1) return refuse("needs adjacent taps in a row");
        if (width.stride > 4 * width.kernel) return refuse("needs windows that are not far apart");
        columns *= width.kernel;
    }
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    return check_fills_tile(columns, config.kernel.tile, config.kernel.isa->lanes);
}

DenseGradient::DenseGradient(const Request& request, const Config& config, int64_t workers,
                             Scratch& scratch)
    : problem_(request.problem),
      config_(config),
      x_(problem_.x),
      axes_(problem_.axes),
      width_(config.kernel.tile.vectors * isa().lanes),
      panels_(config.few_inputs ? 1 : ceil_div(problem_.x_channels_per_group(), width_)) {
    fold_skipped_input(x_, axes_);

    // A block's sums stay in L2. A square one stages the least for its work.
    const int64_t rows = problem_.y_channels_per_group();
    const int64_t area = KNOB("WA", request.hardware.l2_bytes / 12) / problem_.taps();
    const auto side = static_cast<int64_t>(std::sqrt(real(area)));
    column_blocks_ = ceil_div(panels_, std::max<int64_t>(std::max(side, area / rows) / width_, 1));
    row_blocks_ =
        ceil_div(rows, std::max<int64_t>(area / block_columns(), 2 * config.kernel.tile.rows));

    // Splitting the pixels costs a pass over the sums for each split, and finer blocks cost
    // staging.
    const int64_t pixels = pixel_count(problem_.y.dims);
    if (blocks() < 8 * workers &&
        pixels < KNOB("WP", 1) * workers * problem_.taps() * block_rows()) {
        const int64_t multiple = workers / std::gcd(workers, problem_.groups * column_blocks_);
        row_blocks_ =
            std::min(round_up(row_blocks_, multiple), ceil_div(rows, config.kernel.tile.rows));
    }
    chunks_ = Tiling(problem_.y.dims, KNOB("WC", 256));
    if (blocks() % workers != 0 && blocks() < 4 * workers) chunks_.balance(workers, blocks());

    const Coord& chunk = chunks_.largest();
    staged_pixels_ = chunk[kN];
    for (int a = 0; a < 3; ++a) {
        const int64_t reach = (chunk[kD + a] - 1) * axes_[a].stride + axes_[a].extent();
        staged_pixels_ *= config.few_inputs && a == 2 ? reach : std::min(reach, axes_[a].in);
    }
    const int64_t pitch = config.few_inputs ? block_columns() : width_;
    staged_x_ = scratch.reserve<float>(staged_pixels_ * pitch + width_);
    staged_y_ = scratch.reserve<float>(pixel_count(chunk) * (block_rows() + kMaxLanes));
    segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
}

int64_t DenseGradient::block_columns() const {
    if (config_.few_inputs) return problem_.x_channels_per_group();
    return std::min(problem_.x_channels_per_group(), ceil_div(panels_, column_blocks_) * width_);
}

int64_t DenseGradient::block_floats() const {
    return block_rows() * (problem_.taps() * block_columns() + kMaxLanes);
}

double DenseGradient::cycles() const {
    const Tile tile = config_.kernel.tile;
    const int64_t row_taps = config_.few_inputs ? axes_[2].kernel : 1;
    const double row_tiles = real(ceil_div(block_rows(), tile.rows));
    const double rows = real(block_rows()) / row_tiles;
    const double tiles = real(problem_.groups * row_blocks_) * row_tiles *
                         real(problem_.taps() / row_taps) *
                         real(ceil_div(problem_.x_channels_per_group() * row_taps, width_));
    const double chains = rows * tile.vectors;
    const double pixels = real(pixel_count(problem_.y.dims));
    const double chunks = real(chunks_.count());
    const double step =
        std::max(tile_cycles(chains, rows + tile.vectors, chains), real(width_ + 16) / 10);
    return tiles * (pixels * step + chunks * (chains + 20)) +
           real(problem_.y.size() * column_blocks_) * staging_cycles(isa(), problem_.y, kC) +
           chunks * real(staged_pixels_ * row_blocks_) * real(x_.channels()) *
               staging_cycles(isa(), x_, kC) +
           chunks * real(problem_.groups * row_blocks_ * panels_) *
               (300 + 50 * real(problem_.taps())) +
           streaming_cycles(problem_.w);
}

Box DenseGradient::weights_of(int64_t block) const {
    const int64_t per_group = problem_.y_channels_per_group();
    const int64_t group = block / (row_blocks_ * column_blocks_);
    const Range rows = even_share(per_group, row_blocks_, block / column_blocks_ % row_blocks_);
    const Range panels = even_share(panels_, column_blocks_, block % column_blocks_);
    Box box = Box::whole(problem_.w.dims);
    box[kN] = {group * per_group + rows.begin, group * per_group + rows.end};
    if (!config_.few_inputs) {
        box[kC] = intersect(box[kC], {panels.begin * width_, panels.end * width_});
    }
    return box;
}

View DenseGradient::local_sums(const Box& weights, float* sums) const {
    Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
    strides[kN] = friendly_pitch(strides[kN]);
    return View::local(sums, weights, strides);
}

void DenseGradient::sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
                        const Destination* destination, std::byte* scratch) const {
    const Box weights = weights_of(block);
    // Sums that are written once can go straight to the result, however its rows conflict in cache.
    const bool direct = destination && chunks.size() == 1 && !config_.few_inputs &&
                        Destination::takes_sums(problem_, kC);
    const View view = direct ? destination->result() : local_sums(weights, sums);
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        sum_chunk(weights, chunks_.box(chunk), buffers, view, chunk > chunks.begin, scratch);
    }
    if (destination) destination->finish(view, weights);
}

void DenseGradient::finish(int64_t block, float* sums, const Destination& destination) const {
    const Box weights = weights_of(block);
    destination.finish(local_sums(weights, sums), weights);
}

// Stages one panel of channels. For few inputs, each row has its padding written out as zeros.
View DenseGradient::stage_x(const Buffers& buffers, const Box& pixels, Range channels,
                            std::byte* scratch) const {
    const Box reach = windows_of(pixels, axes_).with(kC, channels);
    const Box inside = reach.within(x_.dims);
    const Box held = config_.few_inputs ? inside.with(kW, reach[kW]) : inside;
    const int64_t pitch = config_.few_inputs ? channels.size() : width_;
    const View view = View::interleaved(staged_x_.in(scratch), held, pitch);
    stage_padded(isa(), View::of(x_, buffers.x), x_.dims, view, held);
    return view;
}

void DenseGradient::sum_chunk(const Box& weights, Box pixels, const Buffers& buffers,
                              const View& sums, bool accumulate, std::byte* scratch) const {
    pixels[kC] = weights[kN];
    const View y =
        View::interleaved(staged_y_.in(scratch), pixels, friendly_pitch(pixels[kC].size()));
    stage(isa(), View::of(problem_.y, buffers.y), y, pixels);

    const int64_t group = weights[kN].begin / problem_.y_channels_per_group();
    const int64_t base = group * problem_.x_channels_per_group();
    const int64_t row_taps = config_.few_inputs ? axes_[2].kernel : 1;
    const int64_t panel_channels = config_.few_inputs ? weights[kC].size() : width_;
    OuterCall call{};
    call.a = staged_y_.in(scratch);
    call.a_step = y.strides[kW];
    call.segments = segments_.in(scratch);
    call.accumulate = accumulate;
    for (int64_t c = weights[kC].begin; c < weights[kC].end; c += panel_channels) {
        const Range channels{base + c, base + std::min(c + panel_channels, weights[kC].end)};
        const View x = stage_x(buffers, pixels, channels, scratch);
        call.b_step = axes_[2].stride * x.strides[kW];
        const int64_t columns = channels.size() * row_taps;
        const Tensor taps{
            .dims = {1, 1, axes_[0].kernel, axes_[1].kernel, axes_[2].kernel / row_taps}};
        for (int64_t t = 0; t < taps.size(); ++t) {
            Coord tap = taps.coord(t);
            tap[kN] = weights[kN].begin;
            tap[kC] = c;
            call.segment_count =
                list_segments(pixels, tap, x, y, channels.begin, segments_.in(scratch));
            if (call.segment_count == 0 && accumulate) continue;
            for (int64_t column = 0; column < columns; column += width_) {
                call.b = staged_x_.in(scratch) + column;
                call.c = {sums.floats(tap) + column, sums.strides[kN], weights[kN].size(),
                          std::min(width_, columns - column)};
                config_.kernel.run(call);
            }
        }
    }
}

// Lists the rows of the pixels for which a tap is off the padding, joining those that follow on.
int64_t DenseGradient::list_segments(const Box& pixels, const Coord& tap, const View& x,
                                     const View& y, int64_t x_channel, Segment* segments) const {
    Box reached = pixels;
    Coord shift{};
    for (int a = 0; a < 3; ++a) {
        shift[kD + a] = tap[kD + a] * axes_[a].dilation - axes_[a].pad;
        if (config_.few_inputs && a == 2) continue;
        reached[kD + a] =
            landing_in({0, axes_[a].in}, shift[kD + a], axes_[a].stride, pixels[kD + a]);
    }
    if (reached[kW].empty()) return 0;

    const int64_t b_step = axes_[2].stride * x.strides[kW];
    int64_t count = 0;
    for_each_row(reached, [&](const Coord& at) {
        Coord in_x{at[kN], x_channel};
        for (int a = 0; a < 3; ++a) in_x[kD + a] = at[kD + a] * axes_[a].stride + shift[kD + a];
        const Segment next{y.offset(at), x.offset(in_x), reached[kW].size()};
        Segment* last = count > 0 ? &segments[count - 1] : nullptr;
        if (last && next.a_offset == last->a_offset + last->depth * y.strides[kW] &&
            next.b_offset == last->b_offset + last->depth * b_step) {
            last->depth += next.depth;
        } else {
            segments[count++] = next;
        }
    });
    return count;
}

}  // namespace convops::cpu
