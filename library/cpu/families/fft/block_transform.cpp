#include "cpu/families/fft/block_transform.hpp"

#include "cpu/data/staging.hpp"

namespace convops::cpu {

BlockTransform::BlockTransform(const Problem& problem, const FftConfig& config,
                               const CpuHardware& cpu)
    : problem_(problem),
      config_(config),
      cpu_(cpu),
      tiling_(problem, config),
      channels_(choose_channels()),
      block_step_(spread_step(tiling_.size(), isa().real_dtype())) {}

bool BlockTransform::is_interleaved(const Tensor& tensor) const {
    return tensor.channels() > 1 && tensor.strides[kC] == 1 &&
           !is_contiguous(tensor, tiling_.row_dim());
}

// Planes are staged together while they fit L1. Interleaved channels share their cache lines, which
// is worth leaving L2 for.
int64_t BlockTransform::choose_channels() const {
    const int64_t room = is_interleaved() ? held_bytes(cpu_) : cpu_.l1_bytes / 2;
    const int64_t fitting =
        std::clamp<int64_t>(room / block_bytes(), is_interleaved() ? kMostInterleavedByShuffles : 1,
                            kCacheLineBytes / isa().real_bytes());
    return std::min(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(fitting))),
                    std::max(problem_.x.channels(), problem_.y.channels()));
}

WorkAxis BlockTransform::group_axis() const {
    const int64_t members =
        std::max(problem_.x_channels_per_group(), problem_.y_channels_per_group());
    const int64_t most = std::max<int64_t>(channels_ / members, 1);
    return {.extent = problem_.groups,
            .grain = is_interleaved() ? std::clamp<int64_t>(isa().lanes / members, 1, most) : 1,
            .most = most};
}

void BlockTransform::reserve(Scratch& scratch) {
    blocks_ = scratch.reserve_reals(isa(), channels_ * block_step_);
    if (tiling_.source({}).is_spread || tiling_.results({}).is_spread || tiling_.taps().is_spread) {
        compact_ = scratch.reserve_reals(isa(), channels_ * tiling_.size());
    }
}

// An odd step keeps the points of one spectrum from sharing a few cache sets.
int64_t BlockTransform::point_step(int64_t entries) const {
    constexpr int64_t kLeastPaddedEntries = 16;
    return (entries < kLeastPaddedEntries ? entries : entries | 1) * point_reals(isa().lanes);
}

Spectra BlockTransform::spectra(RealArray data, int64_t rows, int64_t columns) const {
    const int64_t entry = point_reals(isa().lanes);
    return {data, point_step(rows * columns), columns * entry, entry};
}

View BlockTransform::view_of(const Placement& placement, std::byte* scratch) const {
    Coord strides = placement.strides;
    strides[kC] = block_step_;
    return View::local(blocks_.in(scratch) + placement.first, placement.box, strides);
}

void BlockTransform::load(const Signal& signal, const Placement& placement,
                          std::byte* scratch) const {
    const Box& box = placement.box;
    const int64_t elements = pixel_count(box.sizes());
    if (elements == 0) {
        blocks_.in(scratch).clear(box[kC].size() * block_step_);
        return;
    }
    const View blocks = view_of(placement, scratch);
    const Coord last{box[kN].begin, box[kC].begin, box[kD].end - 1, box[kH].end - 1,
                     box[kW].end - 1};
    const bool has_gaps = blocks.offset(last) - blocks.offset(box.first()) != elements - 1;
    const Range written = has_gaps ? Range{} : Range{placement.first, placement.first + elements};
    for (int64_t c = 0; c < box[kC].size(); ++c) {
        const RealArray block = blocks_.in(scratch) + c * block_step_;
        block.clear(written.begin);
        (block + written.end).clear(tiling_.size() - written.end);
    }
    const View staged = placement.is_spread ? View::planar(compact_.in(scratch), box) : blocks;
    signal.repeats.for_each_part(signal.view, box, [&](const View& from, const Box& part) {
        stage(isa(), from, staged, part);
    });
    if (placement.is_spread) unstage(isa(), staged, blocks, box);
}

View BlockTransform::gather(const Placement& placement, std::byte* scratch) const {
    if (!placement.is_spread) return view_of(placement, scratch);
    const View compact = View::planar(compact_.in(scratch), placement.box);
    stage(isa(), view_of(placement, scratch), compact, placement.box);
    return compact;
}

void BlockTransform::apply(void (*kernel)(const FftArgs&), const Placement& placement,
                           const Spectra& spectra, double scale, std::byte* scratch) const {
    for (int64_t c = 0; c < placement.box[kC].size(); ++c) {
        kernel({.block = (blocks_.in(scratch) + c * block_step_).data(),
                .size = tiling_.size(),
                .twiddles = tables_.twiddles(),
                .spectrum = spectra.from(0, c).data.data(),
                .point_step = spectra.point_step,
                .scale = scale});
    }
}

void BlockTransform::forward(const Signal& signal, const Placement& placement, const Spectra& to,
                             std::byte* scratch) const {
    const double scale = signal.is_scaled ? 2 / real(tiling_.size()) : 1;
    for_each_run(placement, [&](const Placement& run, int64_t column) {
        load(signal, run, scratch);
        apply(config_.fft->forward, run, to.from(0, column), scale, scratch);
    });
}

View BlockTransform::correlate(const Signal& signal, const Placement& source,
                               const Spectra& filters, const Placement& results,
                               std::byte* scratch) const {
    load(signal, source, scratch);
    apply(config_.fft->correlate, source, filters, 1, scratch);
    return gather(results, scratch);
}

// As many points at a time as keep the rows in L1, while the columns pass over them.
void BlockTransform::multiply(SpectrumProductArgs args) const {
    const int64_t point_bytes = point_reals(isa().lanes) * isa().real_bytes();
    const int64_t entries = (args.rows + config_.shape.nr) * args.terms;
    const int64_t step = std::max<int64_t>(cpu_.l1_bytes / 2 / (entries * point_bytes), 1);
    for (int64_t first = 0; first < points(); first += step) {
        args.points = {first, std::min(first + step, points())};
        config_.run(args);
    }
}

double BlockTransform::transform_cycles() const {
    constexpr double kLevelInstructions = 1.7;  // for a vector, with the leaves' shuffles
    const double size = real(tiling_.size());
    const double bytes = real(block_bytes());
    // Each pass does two levels, and reads and writes the block.
    const auto passes_beyond = [&](int64_t cache_bytes) {
        return std::max(std::log2(2 * bytes / real(cache_bytes)) / 2, 0.0);
    };
    return size / real(isa().lanes) * std::log2(size) * kLevelInstructions /
               products_per_cycle(config_, cpu_) +
           passes_beyond(cpu_.l1_bytes) * kExposedShare * 2 * bytes / cpu_.l2_bytes_per_cycle +
           passes_beyond(cpu_.l2_bytes) * streaming_cycles(2 * bytes, cpu_) + kTransformCallCycles;
}

double BlockTransform::spectra_cycles(double blocks, int64_t held) const {
    const int64_t bytes = block_bytes();
    double rate = held * bytes > cpu_.l2_bytes ? cpu_.l3_bytes_per_cycle : cpu_.l2_bytes_per_cycle;
    if (held * bytes > cpu_.l3_bytes / 2) rate = cpu_.memory_bytes_per_cycle;
    return 2 * blocks * real(bytes) / rate;
}

double BlockTransform::staging_cycles(const Tensor& tensor, const Placement& like, double elements,
                                      double blocks) const {
    constexpr double kStageCallCycles = 300;
    constexpr double kSpreadElementCycles = 2.5;
    const Dim row = tiling_.row_dim();
    const int64_t run = std::min(channels_, tensor.channels());
    double each = kRowStartCycles / real(std::max<int64_t>(like.box[row].size(), 1));
    if (is_contiguous(tensor, row)) {
        each += kCopyVectorCycles / real(isa().lanes);
    } else if (is_interleaved(tensor)) {
        each += kTransposeVectorCycles / real(isa().lanes) * narrowness(isa(), tensor, run);
    } else {
        each += kGatherElementCycles + streaming_cycles(kCacheLineBytes, cpu_);
    }
    if (like.is_spread) each += kSpreadElementCycles;
    const double clearing = real(tiling_.size()) / real(isa().lanes);
    return elements * each + blocks * (clearing + kStageCallCycles / real(run));
}

double BlockTransform::product_cycles(int64_t rows, int64_t columns, double terms) const {
    const double row_tiles = real(ceil_div(rows, config_.shape.mr));
    const double column_tiles = real(ceil_div(columns, config_.shape.nr));
    const double height = real(rows) / row_tiles;
    const double width = real(columns) / column_tiles;
    const TileStep step{4 * height * width, 2 * (height + width), 2 * height * width};
    return real(points()) * row_tiles * column_tiles *
           (terms * step.cycles(config_, cpu_) + step.accumulators + kTileStartCycles);
}

}  // namespace convops::cpu
