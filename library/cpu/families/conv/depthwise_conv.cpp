#include "cpu/families/conv/depthwise_conv.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict DepthwiseConv::check(const Request& request, const Config&) {
    return check_depthwise(request.problem);
}

DepthwiseConv::DepthwiseConv(const Request& request, const Config& kernel)
    : problem_(request.problem),
      kernel_(kernel),
      geometry_(problem_),
      vectors_(ceil_div(problem_.groups, isa().lanes)),
      direct_source_(is_direct_depthwise(problem_, geometry_.source, isa().lanes) ||
                     reads_narrow()),
      direct_result_(geometry_.result_per_group == 1 &&
                     (OutputStage::takes_sums(problem_, kC) || writes_narrow())) {
    // A box should be tall, since its borders are read twice.
    const int64_t block_vectors = std::min(vectors_, ceil_div(block_channels(), isa().lanes));
    const int64_t spread =
        std::max<int64_t>(geometry_.source.plane_size() / problem_.result().plane_size(), 1);
    const int64_t pixel_floats = block_vectors * isa().lanes * (spread + 1);
    Coord dims = problem_.result().dims;
    dims[kC] = vectors_;
    tiling_ =
        Tiling(dims, request.hardware.cpu.l2_bytes / (direct_source_ ? 4 : 12) / pixel_floats);
    tiling_.split(kC, ceil_div(vectors_, block_vectors));

    const double cycles = problem_.work() / real(isa().lanes) + streaming_cycles(problem_.x);
    const int64_t workers = workers_for(cycles, request.options);
    tiling_.balance(workers);

    const int64_t pitch = (tiling_.largest()[kC] + 1) * kMaxLanes;
    Scratch scratch;
    if (!direct_source_) {
        staged_ = scratch.reserve<float>(geometry_.source_pixel_bound(tiling_.largest()) * pitch);
    }
    if (!direct_result_) sums_ = scratch.reserve<float>(pixel_count(tiling_.largest()) * pitch);
    rows_ = scratch.reserve<Segment>(problem_.axes[0].kernel * problem_.axes[1].kernel);
    scheduler_ = TaskScheduler(workers, tiling_.count(), scratch);
}

bool DepthwiseConv::reads_narrow() const {
    const Axis& width = problem_.axes[2];
    return problem_.dtype() != DType::kF32 && geometry_.source.strides[kC] == 1 &&
           geometry_.source_per_group == 1 && problem_.groups % isa().lanes == 0 &&
           problem_.taps() < kLargeWindow && !(geometry_.backward && width.stride > 1) &&
           DepthwiseArgs::takes_narrow(width.kernel, width.stride, width.dilation);
}

// An epilogue needs the sums before they are rounded.
bool DepthwiseConv::writes_narrow() const {
    return reads_narrow() && problem_.result().strides[kC] == 1 && !problem_.has_epilogue();
}

// Contiguous channels are best taken together, though what a large window reads of a staged source
// should stay in L1. Planes go a vector at a time, unless they are small.
int64_t DepthwiseConv::block_channels() const {
    constexpr int64_t kPlanarFloats = 6400;
    if (!geometry_.source.is_channels_last()) {
        return std::clamp<int64_t>(kPlanarFloats / geometry_.source.plane_size(), 1, 96);
    }
    if (direct_source_) return 1024;
    return problem_.taps() >= kLargeWindow ? 64 : 192;
}

Requirements DepthwiseConv::requirements() const {
    const Tensor& result = problem_.result();
    const double pixels = kernel_.tile.rows;
    const int64_t phases = std::min(geometry_.axes[2].phase_count(), result.dims[kW]);
    const int64_t row_tiles = ceil_div(ceil_div(tiling_.largest()[kW], phases), kernel_.tile.rows);
    const double tiles = real(pixel_count(result.dims)) / real(tiling_.largest()[kW]) *
                         real(row_tiles * phases) * real(vectors_ * pairs());
    const double taps = real(problem_.axes[2].kernel) / real(phases);
    const double rows =
        real(problem_.taps()) / taps * real(problem_.y.plane_size()) / real(result.plane_size());
    const double row = tile_cycles(pixels * taps, 2 * (pixels + 2 * taps), pixels) + 3;
    double cycles = tiles * (rows * row + 1.5 * pixels + 10) +
                    streaming_cycles(geometry_.source) / 2 + streaming_cycles(result) / 2;
    const auto staging = [&](const Tensor& tensor, int64_t members) {
        return real(tensor.size()) * (members > 1 ? 1.5 : staging_cycles(isa(), tensor, kC));
    };
    if (!direct_source_) cycles += staging(geometry_.source, geometry_.source_per_group);
    if (!direct_result_) cycles += staging(result, geometry_.result_per_group);
    return {.seconds = seconds_for(cycles, scheduler_),
            .workspace_bytes = scheduler_.workspace_bytes(),
            .packed_bytes = pairs() * vectors_ * vector_floats() * size_of(DType::kF32),
            .packed_format = packed_format_id(problem_, "depthwise", {isa().lanes})};
}

void DepthwiseConv::pack(const void* weights, void* packed, const Queue&) const {
    const int64_t lanes = isa().lanes;
    const Coord strides = {0, 1, geometry_.tap_index(1, 0, 0) * lanes,
                           geometry_.tap_index(0, 1, 0) * lanes, lanes};
    for (int64_t pair = 0; pair < pairs(); ++pair) {
        const int64_t result_member = pair / geometry_.source_per_group;
        const int64_t source_member = pair % geometry_.source_per_group;
        View from = geometry_.group_weights(problem_.w, weights, 0);
        from.origin = from.offset({source_member, result_member});
        from.strides[kC] = problem_.y_channels_per_group() * problem_.w.strides[0];
        for (int64_t vector = 0; vector < vectors_; ++vector) {
            float* to =
                static_cast<float*>(packed) + weights_offset(result_member, source_member, vector);
            const Range groups{vector * lanes, std::min((vector + 1) * lanes, problem_.groups)};
            if (groups.size() < lanes) std::fill_n(to, vector_floats(), 0.0F);
            const Box box = Box::whole(problem_.w.dims).with(kN, {0, 1}).with(kC, groups);
            stage(isa(), from, View::local(to, box, strides), box);
        }
    }
}

class DepthwiseConv::Worker {
public:
    Worker(const DepthwiseConv& conv, const Buffers& buffers, std::byte* scratch)
        : conv_(conv),
          geometry_(conv.geometry_),
          operand_(View::of(geometry_.source, buffers.source(conv.problem_))),
          weights_(static_cast<float*>(buffers.w)),
          output_(conv.isa(), conv.problem_, buffers),
          scratch_(scratch) {}

    void operator()(int64_t task) {
        const int64_t lanes = conv_.isa().lanes;
        box_ = conv_.tiling_.box(task);
        const Range vectors = box_[kC];
        box_[kC] = {vectors.begin * lanes, std::min(vectors.end * lanes, conv_.problem_.groups)};
        source_box_ = geometry_.source_of(box_, box_[kC]);
        const int64_t pitch = friendly_pitch(vectors.size() * lanes);
        source_ = conv_.direct_source_
                      ? operand_
                      : View::interleaved(conv_.staged_.in(scratch_), source_box_, pitch);
        sums_ = conv_.direct_result_ ? output_.result()
                                     : View::interleaved(conv_.sums_.in(scratch_), box_, pitch);

        const int64_t inputs = geometry_.source_per_group;
        const int64_t outputs = geometry_.result_per_group;
        for (int64_t output = 0; output < outputs; ++output) {
            for (int64_t input = 0; input < inputs; ++input) {
                if (!conv_.direct_source_ && (inputs > 1 || output == 0)) {
                    stage(conv_.isa(), operand_.member(kC, input, inputs), source_, source_box_);
                }
                convolve(weights_ + conv_.weights_offset(output, input, vectors.begin), input > 0);
            }
            output_.reindexed([&](const View& view) { return view.member(kC, output, outputs); })
                .finish(sums_, box_);
        }
    }

private:
    void convolve(float* weights, bool accumulate) const {
        DepthwiseArgs args{.dtype = source_.dtype, .narrow_result = sums_.dtype != DType::kF32};
        args.source_step = source_.strides[kW];
        args.valid = source_box_[kW];
        args.rows = conv_.rows_.in(scratch_);
        args.vector_step = conv_.vector_floats();
        args.channels = box_[kC].size();
        args.accumulate = accumulate;
        geometry_.axes[0].for_each_region(box_[kD], [&](const AxisPhase& d) {
            geometry_.axes[1].for_each_region(box_[kH], [&](const AxisPhase& h) {
                args.row_count = list_rows(d, h);
                for (int64_t n = box_[kN].begin; n < box_[kN].end; ++n) {
                    for (int64_t i = 0; i < d.count; ++i) {
                        for (int64_t j = 0; j < h.count; ++j) {
                            const Coord source{
                                n, box_[kC].begin, d.source_first + i * d.source_step,
                                h.source_first + j * h.source_step, args.valid.begin};
                            const Coord result{n, box_[kC].begin,
                                               d.result_first + i * d.result_step,
                                               h.result_first + j * h.result_step, 0};
                            convolve_row(args, weights, source, result);
                        }
                    }
                }
            });
        });
    }

    int64_t list_rows(const AxisPhase& d, const AxisPhase& h) const {
        Segment* rows = conv_.rows_.in(scratch_);
        for (int64_t i = 0; i < d.taps; ++i) {
            for (int64_t j = 0; j < h.taps; ++j) {
                const int64_t tap = geometry_.tap_index(d.weight_first + i * d.weight_step,
                                                        h.weight_first + j * h.weight_step, 0);
                *rows++ = {
                    i * d.tap_step * source_.strides[kD] + j * h.tap_step * source_.strides[kH],
                    tap * conv_.isa().lanes, 1};
            }
        }
        return d.taps * h.taps;
    }

    void convolve_row(DepthwiseArgs& args, float* weights, const Coord& source,
                      Coord result) const {
        args.source = source_.address(source);
        geometry_.axes[2].for_each_phase(box_[kW], [&](const AxisPhase& w) {
            result[kW] = w.result_first;
            args.first_column = w.source_first;
            args.stride = w.source_step;
            args.dilation = w.tap_step;
            args.weights = weights + w.weight_first * conv_.isa().lanes;
            args.taps = w.taps;
            args.tap_step = w.weight_step * conv_.isa().lanes;
            args.result = sums_.address(result);
            args.result_step = w.result_step * sums_.strides[kW];
            args.pixels = w.count;
            conv_.kernel_.run(args);
        });
    }

    const DepthwiseConv& conv_;
    const ConvGeometry& geometry_;
    View operand_;
    float* weights_;
    OutputStage output_;
    std::byte* scratch_;

    Box box_{};
    Box source_box_{};
    View source_;
    View sums_;
};

void DepthwiseConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Worker(*this, buffers, scratch); });
}

}  // namespace convops::cpu
