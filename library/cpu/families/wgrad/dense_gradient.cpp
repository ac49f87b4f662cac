#include "cpu/families/wgrad/dense_gradient.hpp"

#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/tap_segments.hpp"

namespace convops::cpu {

Verdict DenseGradient::check(const Request& request, const Config& kernel) {
    if (const Verdict verdict = check_tileable(request.problem); !verdict) return verdict;
    return check_fills_tile(request.problem.x_channels_per_group(), kernel.tile, kernel.isa->lanes);
}

DenseGradient::DenseGradient(const Request& request, const Config& kernel, int64_t workers,
                             Scratch& scratch)
    : problem_(request.problem),
      kernel_(kernel),
      x_(problem_.x),
      axes_(problem_.axes),
      width_(kernel.tile.vectors * isa().lanes),
      panels_(ceil_div(problem_.x_channels_per_group(), width_)),
      row_tiles_(ceil_div(problem_.y_channels_per_group(), kernel.tile.rows)) {
    fold_skipped_input(x_, axes_);
    choose_blocking(request.hardware, workers);

    const Coord& chunk = chunks_.largest();
    int64_t x_pixels = chunk[kN];
    for (int a = 0; a < 3; ++a)
        x_pixels *= GeometryAxis(axes_[a], false).source_bound(chunk[kD + a]);
    x_step_ = PanelBuffer::step_for(x_pixels, width_);
    y_step_ = PanelBuffer::step_for(pixel_count(chunk), kernel.tile.rows);
    staged_x_ = scratch.reserve<float>(block_columns() / width_ * x_step_);

    // y's panels pay only if they are read often, which is sooner where its rows conflict in cache.
    // They are too narrow to be transposed into.
    const int64_t pitch = problem_.y.channels();
    packs_y_ =
        block_columns() / width_ * problem_.taps() >= (friendly_pitch(pitch) == pitch ? 32 : 6);
    stages_y_ = packs_y_ ? problem_.y.strides[kC] != 1 : !is_direct(problem_.y, kC);
    if (packs_y_) y_panels_ = scratch.reserve<float>(band_rows_ / kernel.tile.rows * y_step_);
    if (stages_y_) {
        staged_y_ = scratch.reserve<float>(pixel_count(chunk) * friendly_pitch(band_rows_));
    }
    segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
}

void DenseGradient::choose_blocking(const Hardware& hardware, int64_t workers) {
    // A square block stages the least for its work.
    const int64_t rows = problem_.y_channels_per_group();
    const int64_t area = hardware.cpu.l2_bytes / 2 / problem_.taps();
    const auto side = static_cast<int64_t>(std::sqrt(real(area)));
    column_blocks_ = ceil_div(panels_, std::max<int64_t>(std::max(side, area / rows) / width_, 1));
    row_blocks_ =
        ceil_div(row_tiles_, std::max<int64_t>(area / block_columns() / kernel_.tile.rows, 2));

    // Threads that split the pixels must add up their sums. Those that split the channels of one
    // operand each stage all of the other.
    const int64_t pixels = pixel_count(problem_.y.dims);
    const int64_t longer = std::max(block_rows(), block_columns());
    if (blocks() < 8 * workers && pixels < 2 * workers * problem_.taps() * longer) {
        const bool by_rows = block_rows() > block_columns();
        int64_t& parts = by_rows ? row_blocks_ : column_blocks_;
        parts = std::min(balanced_parts(parts, blocks() / parts, workers),
                         by_rows ? row_tiles_ : panels_);
    }
    constexpr int64_t kChunkPixels = 384;  // of x, along rows; a panel of them fits L1
    chunks_ = Tiling(problem_.y.dims, kChunkPixels / std::min<int64_t>(axes_[2].stride, 2));
    if (blocks() % workers != 0 && blocks() < 4 * workers) chunks_.balance(workers, blocks());

    const int64_t fitting = hardware.cpu.l2_bytes / 8 / pixel_count(chunks_.largest());
    const int64_t bands = ceil_div(block_rows(), std::max<int64_t>(fitting, kernel_.tile.rows));
    band_rows_ = round_up(ceil_div(block_rows(), bands), kernel_.tile.rows);
}

int64_t DenseGradient::block_floats() const {
    return block_rows() * (problem_.taps() * block_columns() + kMaxLanes);
}

double DenseGradient::cycles() const {
    const Tile tile = kernel_.tile;
    const auto step = [&](int64_t rows) {
        const double chains = real(rows * tile.vectors);
        return rows == 0 ? 0 : tile_cycles(chains, real(rows + tile.vectors), chains);
    };
    const int64_t rows = problem_.y_channels_per_group();
    const double column_step = real(rows / tile.rows) * step(tile.rows) + step(rows % tile.rows);
    const double calls = real(problem_.groups * panels_ * problem_.taps());
    const double chunks = real(chunks_.count());
    double pixels = real(pixel_count(problem_.y.dims));
    for (const Axis& axis : axes_) pixels *= share_off_padding(axis);
    const double bands = real(row_blocks_ * ceil_div(block_rows(), band_rows_));
    return calls * (pixels * column_step +
                    chunks * (real(row_tiles_) * (tile.rows * tile.vectors + 30) + 150 * bands)) +
           real(problem_.y.size() * column_blocks_) *
               (staging_cycles(isa(), problem_.y, kC) + (packs_y_ ? 1.0 / tile.rows : 0)) +
           chunks * real(problem_.groups * row_blocks_) *
               (real(panels_ * x_step_) * staging_cycles(isa(), x_, kC) + 400) +
           streaming_cycles(problem_.w);
}

Box DenseGradient::weights_of(int64_t block) const {
    const int64_t per_group = problem_.y_channels_per_group();
    const int64_t base = block / (row_blocks_ * column_blocks_) * per_group;
    const Range tiles = even_share(row_tiles_, row_blocks_, block / column_blocks_ % row_blocks_);
    const Range panels = even_share(panels_, column_blocks_, block % column_blocks_);
    Box box = Box::whole(problem_.w.dims);
    box[kN] = {base + tiles.begin * kernel_.tile.rows,
               base + std::min(tiles.end * kernel_.tile.rows, per_group)};
    box[kC] = intersect(box[kC], {panels.begin * width_, panels.end * width_});
    return box;
}

View DenseGradient::local_sums(const Box& weights, float* sums) {
    Coord strides = dense_strides(weights.sizes(), Layout::kChannelsLast);
    strides[kN] = friendly_pitch(strides[kN]);
    return View::local(sums, weights, strides);
}

void DenseGradient::sum(int64_t block, Range chunks, const Buffers& buffers, float* sums,
                        const OutputStage* output, std::byte* scratch) const {
    const Box weights = weights_of(block);
    const bool direct = output && OutputStage::takes_sums(problem_, kC);
    const View view = direct ? output->result() : local_sums(weights, sums);
    const int64_t base =
        weights[kN].begin / problem_.y_channels_per_group() * problem_.x_channels_per_group();
    const Range channels{base + weights[kC].begin, base + weights[kC].end};
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const Box pixels = chunks_.box(chunk);
        const PanelBuffer x{staged_x_.in(scratch),
                            windows_of(pixels, axes_).with(kC, channels).within(x_.dims), width_,
                            x_step_};
        if (pixel_count(x.box.sizes()) > 0) stage_panels(isa(), View::of(x_, buffers.x), x);
        for (int64_t row = weights[kN].begin; row < weights[kN].end; row += band_rows_) {
            const Box band = pixels.with(kC, intersect(weights[kN], {row, row + band_rows_}));
            multiply(fetch_y(buffers, band, scratch), x, view, weights[kC].begin,
                     chunk > chunks.begin, scratch);
        }
    }
    if (output) output->finish(view, weights);
}

void DenseGradient::finish(int64_t block, float* sums, const OutputStage& output) const {
    const Box weights = weights_of(block);
    output.finish(local_sums(weights, sums), weights);
}

DenseGradient::Band DenseGradient::fetch_y(const Buffers& buffers, const Box& pixels,
                                           std::byte* scratch) const {
    View y = View::of(problem_.y, buffers.y);
    if (stages_y_) {
        const View rows =
            View::interleaved(staged_y_.in(scratch), pixels, friendly_pitch(band_rows_));
        stage(isa(), y, rows, pixels);
        y = rows;
    }
    if (!packs_y_) return {y, pixels};
    const PanelBuffer panels{y_panels_.in(scratch), pixels, kernel_.tile.rows, y_step_};
    stage_panels(isa(), y, panels);
    return {panels.panel(0), pixels};
}

void DenseGradient::multiply(const Band& y, const PanelBuffer& x, const View& sums,
                             int64_t first_column, bool accumulate, std::byte* scratch) const {
    WgradArgs args{.a = static_cast<const float*>(y.view.data),
                   .a_step = y.view.strides[kW],
                   .a_panel_step = packs_y_ ? y_step_ : 0,
                   .b_step = axes_[2].stride * x.width,
                   .segments = segments_.in(scratch),
                   .accumulate = accumulate};
    const View first_x = x.panel(0);
    const Box taps = Box::whole(problem_.w.dims).with(kN, {y.box[kC].begin, y.box[kC].begin + 1});
    for_each_row(taps, [&](Coord tap) {
        for (tap[kC] = first_column; tap[kW] < axes_[2].kernel; ++tap[kW]) {
            args.segment_count =
                list_tap_segments(axes_, tap, y.view, y.box, first_x, x.box, segments_.in(scratch));
            if (args.segment_count == 0 && accumulate) continue;
            args.b = x.data;
            for (int64_t c = 0; c < x.box[kC].size(); c += width_, args.b += x.step) {
                args.c = {sums.floats(tap) + c, sums.strides[kN], y.box[kC].size(),
                          std::min(width_, x.box[kC].size() - c)};
                kernel_.run(args);
            }
        }
    });
}

}  // namespace convops::cpu
