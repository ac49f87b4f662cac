#include "cpu/families/conv/depthwise_box.hpp"

#include "cpu/data/simplify.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

namespace {

// Calls visit(part, residues) for each set of results that lie `residues` apart.
template <class Visit>
void for_each_residue(const AxisPhase& phase, int64_t residues, Visit visit) {
    for (int64_t first = 0; first < std::min(residues, phase.count); ++first) {
        AxisPhase part = phase.part({first, phase.count}, {0, phase.taps});
        part.count = ceil_div(part.count, residues);
        part.result_step *= residues;
        part.source_step *= residues;
        visit(part, residues);
    }
}

// The arithmetic and the setup of all the tiles, which have `tile_height` rows and are `fill` full.
Cycles tile_cycles(const Problem& problem, const Kernel<DepthwiseArgs>& kernel, int64_t tile_height,
                   double fill, const CpuHardware& cpu) {
    const Isa& isa = *kernel.isa;
    const Tensor& result = problem.result();
    const double pixels = real(kernel.shape.mr);
    const double height = real(tile_height);
    const double phases =
        problem.writes_x() ? real(std::min(problem.axes[2].stride, result.dims[kW])) : 1;
    const int64_t members = problem.x_channels_per_group() * problem.y_channels_per_group();
    const double tile_rows = real(pixel_count(result.dims)) / pixels / fill *
                             real(ceil_div(problem.groups, isa.lanes) * members);
    const auto& [depth, column, width] = problem.axes;
    const double all_taps = real(width.kernel) / phases;
    const double rows = real(problem.taps()) / all_taps * real(problem.y.plane_size()) /
                        real(result.plane_size()) * share_off_padding(depth) *
                        share_off_padding(column);
    // Of a window that is wider than the image, a tile skips the taps that none of its pixels has.
    const double taps = std::min(all_taps, real(width.in + (kernel.shape.mr - 1) * width.stride));
    // A load counts twice, for its address. Result rows that share a source row load it once, if
    // the taps of them all fit in registers.
    const double together = height * (pixels + all_taps) < real(isa.registers) ? height : 1;
    const double row_step = problem.writes_x() ? 1 : real(column.stride);
    const double loaded_share =
        std::min((rows + (together - 1) * row_step) / (rows * together), 1.0);
    const TileStep row{pixels * taps, 2 * ((pixels + taps) * loaded_share + taps),
                       pixels * together};
    const bool rounds_in_software =
        result.dtype == DType::kBF16 && isa.native_dtype != DType::kBF16;
    const double store = kCopyVectorCycles + (rounds_in_software ? kRoundInSoftwareCycles : 0);
    return {.arithmetic = tile_rows * rows * (row.cycles(kernel, cpu) + kSourceRowCycles),
            .setup = tile_rows * (store * pixels + kTileStartCycles / height)};
}

}  // namespace

DepthwiseBox::DepthwiseBox(const Problem& problem, const Kernel<DepthwiseArgs>& kernel,
                           const CpuHardware& cpu)
    : problem_(problem),
      kernel_(kernel),
      cpu_(cpu),
      geometry_(problem),
      input_(isa(), geometry_.source, {.dtype = source_dtype(), .channel_multiple = isa().lanes},
             suits_depthwise(problem, geometry_.source, isa()),
             Repeats::of(problem, geometry_.source)),
      output_(isa(), problem, kC, geometry_.source_per_group == 1 ? Visits::kOne : Visits::kSeveral,
              geometry_.result_per_group == 1) {}

// Results that lie a dilation apart read adjacent taps of a coarser row, so their window can slide.
// That pays while such a row fills much of a tile.
int64_t DepthwiseBox::residues() const {
    constexpr int64_t kLeastPixels = 4;
    const Axis& width = problem_.axes[2];
    const bool slides =
        width.stride == 1 && problem_.result().dims[kW] >= kLeastPixels * width.dilation;
    return slides ? width.dilation : 1;
}

// The operand's own where the micro-kernel reads 16 bits in place, and else reals.
DType DepthwiseBox::source_dtype() const {
    const Axis& width = problem_.axes[2];
    const bool has_own_code =
        width.dilation == residues() && width.stride <= (geometry_.backward ? 1 : 2);
    const bool is_readable = suits_depthwise(problem_, geometry_.source, isa()) &&
                             depthwise_reads(geometry_.source.dtype, isa().native_dtype,
                                             has_own_code ? width.kernel : 0);
    return is_readable ? geometry_.source.dtype : isa().real_dtype();
}

// The processor's own prefetcher loses track of a tile's many short runs, which is slow once they
// come from memory. These are the source rows that a set is the first to read.
int64_t DepthwiseBox::prefetched_rows() const {
    constexpr double kCachedShareOfL3 = 1.0 / 3;
    const double bytes = bytes_of(geometry_.source) + bytes_of(problem_.result());
    if (!input_.in_place() || bytes <= kCachedShareOfL3 * real(cpu_.l3_bytes)) return 0;
    return kernel_.shape.height * (geometry_.backward ? 1 : problem_.axes[1].stride);
}

// Contiguous channels are best taken together, though what a large window reads of a staged source
// should stay in L1. Planes go a vector at a time, unless they are small.
int64_t DepthwiseBox::box_channels() const {
    constexpr int64_t kPlanarFloats = 6400;
    constexpr int64_t kMostPlanes = 96;
    constexpr int64_t kMostStaged = 192;
    constexpr int64_t kMostStagedForLargeWindows = 64;
    if (!geometry_.source.is_channels_last()) {
        const int64_t planes =
            std::clamp<int64_t>(kPlanarFloats / geometry_.source.plane_size(), 1, kMostPlanes);
        return round_up(planes, isa().lanes);
    }
    // The weights of a very large window fill L1 by themselves.
    if (vector_weights() * isa().real_bytes() > cpu_.l1_bytes / 4) return isa().lanes;
    if (input_.in_place()) return round_up(problem_.groups, isa().lanes);
    if (problem_.taps() < kLargeWindow) return kMostStaged;
    // The rows of a few windows must fit in a box, or it would stage mostly what others share.
    constexpr int64_t kLeastWindowsDown = 3;
    const int64_t rows =
        std::min(kLeastWindowsDown * problem_.axes[1].extent(), geometry_.source.dims[kH]);
    const int64_t fitting =
        cpu_.l2_bytes / 3 / (rows * geometry_.source.dims[kW] * isa().real_bytes());
    const int64_t line_channels = kCacheLineBytes / isa().real_bytes();
    return std::clamp(fitting / line_channels * line_channels, line_channels,
                      kMostStagedForLargeWindows);
}

// A box should be tall, since its borders are read twice.
int64_t DepthwiseBox::box_pixels() const {
    const int64_t channels = std::min(box_channels(), vectors() * isa().lanes);
    const int64_t pixel_bytes = channels * (geometry_.spread() + 1) * isa().real_bytes();
    return cpu_.l2_bytes / (input_.in_place() && output_.in_place() ? 1 : 3) / pixel_bytes;
}

void DepthwiseBox::reserve(Scratch& scratch, const Coord& largest) {
    const int64_t rows = largest[kN] * largest[kD] * largest[kH];
    input_.reserve(scratch, geometry_.source_bound(largest, largest[kC]));
    output_.reserve(scratch, largest);
    row_sets_ = scratch.reserve<DepthwiseRowSet>(rows);
    source_rows_ = scratch.reserve<DepthwiseSourceRow>(rows * problem_.axes[0].kernel *
                                                       problem_.axes[1].kernel);
}

double DepthwiseBox::tile_fill(const Coord& largest) const {
    const int64_t pixels = ceil_div(largest[kW], geometry_.axes[2].phase_count() * residues());
    return real(pixels) / real(round_up(pixels, kernel_.shape.mr));
}

// Simplifying keeps a row that has a window, and its tiles are at best whole.
Cycles DepthwiseBox::ideal_cycles(const Problem& problem, const Kernel<DepthwiseArgs>& kernel,
                                  const CpuHardware& cpu) {
    if (problem.axes[2].kernel == 1) return {};
    Cycles cycles = tile_cycles(problem, kernel, kernel.shape.height, 1, cpu);
    cycles.memory = streaming_cycles(least_source_bytes(problem) + bytes_of(problem.result()), cpu);
    return cycles;
}

Cycles DepthwiseBox::cycles(const Coord& largest) const {
    const Tensor& result = problem_.result();
    const Cycles tiles = tile_cycles(problem_, kernel_, std::min(kernel_.shape.height, largest[kH]),
                                     tile_fill(largest), cpu_);
    const bool is_ragged = problem_.groups % isa().lanes != 0 && !isa().masks_tails;
    const double partial_vectors = is_ragged ? real(pixel_count(result.dims)) : 0;
    const auto staging = [](const Tensor& tensor, int64_t members, double cycles) {
        return members > 1 ? real(tensor.size()) * kGatherElementCycles : cycles;
    };
    return {.arithmetic = tiles.arithmetic,
            .setup = tiles.setup + partial_vectors * kPartialVectorCycles,
            .staging = staging(geometry_.source, geometry_.source_per_group,
                               input_.cycles(real(geometry_.source.size()))) +
                       staging(result, geometry_.result_per_group, output_.cycles()),
            .memory = streaming_cycles(bytes_of(geometry_.source) + bytes_of(result), cpu_)};
}

void DepthwiseBox::pack(const void* weights, void* packed) const {
    const int64_t lanes = isa().lanes;
    const Coord strides = {0, 1, geometry_.tap_index(1, 0, 0) * lanes,
                           geometry_.tap_index(0, 1, 0) * lanes, lanes};
    for (int64_t member = 0; member < members(); ++member) {
        const int64_t result_member = member / geometry_.source_per_group;
        const int64_t source_member = member % geometry_.source_per_group;
        View from = geometry_.group_weights(problem_.w, weights, 0);
        from.origin = from.offset({source_member, result_member});
        from.strides[kC] = problem_.y_channels_per_group() * problem_.w.strides[0];
        for (int64_t vector = 0; vector < vectors(); ++vector) {
            const RealArray to = RealArray(packed, isa().real_dtype()) +
                                 weights_offset(result_member, source_member, vector);
            const Range groups{vector * lanes, std::min((vector + 1) * lanes, problem_.groups)};
            if (groups.size() < lanes) to.clear(vector_weights());
            const Box box = Box::whole(problem_.w.dims).with(kN, {0, 1}).with(kC, groups);
            stage(isa(), from, View::local(to, box, strides), box);
        }
    }
}

// Lists the box's rows, as many at a time as a tile is high, each set with the source rows that it
// reads. Offsets are those of the first channel, and for results count from the box's corner.
int64_t DepthwiseBox::list_rows(const Box& box, const Range& columns, const View& source,
                                const View& sums, std::byte* scratch) const {
    DepthwiseRowSet* const sets = row_sets_.in(scratch);
    DepthwiseRowSet* set = sets;
    DepthwiseSourceRow* row = source_rows_.in(scratch);
    const int64_t corner = sums.offset(box.first());
    const int64_t source_height = geometry_.axes[1].source_size();

    // Merges the taps of the result rows from j on, in the order of their source rows.
    const auto list_plane = [&](int64_t plane_offset, int64_t depth_tap, const AxisPhase& h,
                                int64_t j) {
        const auto first_tap = [&](int r) {
            const int64_t above = -(h.source_first + (j + r) * h.source_step);
            if (r >= set->result_rows) return h.taps;
            return above > 0 ? ceil_div(above, h.tap_step) : 0;
        };
        std::array<int64_t, kDepthwiseRows> next{first_tap(0), first_tap(1)};
        const auto position = [&](int r) {
            return next[r] < h.taps
                       ? h.source_first + (j + r) * h.source_step + next[r] * h.tap_step
                       : kUnbounded;
        };
        for (int64_t at = 0; (at = std::min(position(0), position(1))) < source_height;) {
            DepthwiseSourceRow entry{plane_offset + at * source.strides[kH], {kNoTaps, kNoTaps}};
            for (int r = 0; r < kDepthwiseRows; ++r) {
                if (position(r) != at) continue;
                const int64_t tap = h.weight_first + next[r] * h.weight_step;
                entry.weights[r] = geometry_.tap_index(depth_tap, tap, 0) * isa().lanes;
                ++next[r];
            }
            *row++ = entry;
            ++set->source_rows;
        }
    };
    const auto list_sets = [&](int64_t n, const AxisPhase& d, int64_t i, const AxisPhase& h) {
        for (int64_t j = 0; j < h.count; j += kernel_.shape.height, ++set) {
            const int64_t first = sums.offset({n, box[kC].begin, d.result_first + i * d.result_step,
                                               h.result_first + j * h.result_step, box[kW].begin}) -
                                  corner;
            *set = {0,
                    std::min(kernel_.shape.height, h.count - j),
                    {first, first + h.result_step * sums.strides[kH]}};
            for (int64_t t = 0; t < d.taps; ++t) {
                const int64_t plane = d.source_first + i * d.source_step + t * d.tap_step;
                list_plane(source.offset({n, box[kC].begin, plane, 0, columns.begin}),
                           d.weight_first + t * d.weight_step, h, j);
            }
        }
    };
    for (int64_t n = box[kN].begin; n < box[kN].end; ++n) {
        geometry_.axes[0].for_each_region(box[kD], [&](const AxisPhase& d) {
            for (int64_t i = 0; i < d.count; ++i) {
                geometry_.axes[1].for_each_phase(
                    box[kH], [&](const AxisPhase& h) { list_sets(n, d, i, h); });
            }
        });
    }
    return set - sets;
}

void DepthwiseBox::compute(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    const int64_t inputs = geometry_.source_per_group;
    const int64_t outputs = geometry_.result_per_group;
    const View operand = View::of(geometry_.source, buffers.source(problem_));
    const Box source_box = geometry_.source_of(box, box[kC]);
    DepthwiseArgs args{.sets = row_sets_.in(scratch),
                       .source_rows = source_rows_.in(scratch),
                       .channels = box[kC].size(),
                       .vector_step = vector_weights(),
                       .prefetched_rows = prefetched_rows()};
    View source;
    for (int64_t output = 0; output < outputs; ++output) {
        const OutputViews views = OutputViews(problem_, buffers).member(kC, output, outputs);
        const OutputBox sums = output_.open(views, box, scratch);
        for (int64_t input = 0; input < inputs; ++input) {
            if (inputs > 1 || output == 0) {
                source = input_.fetch(operand.member(kC, input, inputs), source_box, scratch);
            }
            if (input + output == 0) {
                args.set_count = list_rows(box, source_box[kW], source, sums.sums(), scratch);
            }
            args.source_dtype = source.dtype;
            const RealArray weights = RealArray(buffers.w, isa().real_dtype()) +
                                      weights_offset(output, input, box[kC].begin / isa().lanes);
            const auto run_columns = [&](const AxisPhase& w, int64_t spacing) {
                // The kernel's column i is the source's origin + i * spacing.
                const Range held = source_box[kW];
                const int64_t origin = w.source_first;
                const Range valid = landing_in(held, origin, spacing, {-kUnbounded, kUnbounded});
                const int64_t skipped = origin + valid.begin * spacing - held.begin;
                Coord first = box.first();
                first[kW] = w.result_first;
                args.source = static_cast<const std::byte*>(source.data) +
                              skipped * source.strides[kW] * size_of(source.dtype);
                args.columns = {.pixels = w.count,
                                .first_column = 0,
                                .stride = w.source_step / spacing,
                                .dilation = w.tap_step / spacing,
                                .taps = w.taps,
                                .valid = valid,
                                .source_step = spacing * source.strides[kW],
                                .result_step = w.result_step * sums.sums().strides[kW]};
                args.weights = (weights + w.weight_first * isa().lanes).data();
                args.tap_step = w.weight_step * isa().lanes;
                args.store = sums.store(first, input == 0, input + 1 == inputs);
                kernel_.run(args);
            };
            geometry_.axes[2].for_each_phase(
                box[kW], [&](const AxisPhase& w) { for_each_residue(w, residues(), run_columns); });
        }
        sums.finish();
    }
}

}  // namespace convops::cpu
