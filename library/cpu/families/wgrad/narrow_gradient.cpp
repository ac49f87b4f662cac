// The weight gradient of narrow groups, with several groups across the lanes. A block is a few
// vectors of channels with all their taps.
#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/instances.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {
namespace {

class NarrowGradient {
public:
    using Config = Kernel<CorrelateArgs>;

    static Verdict check(const Request& request, const Config& kernel) {
        const Problem& problem = request.problem;
        const Verdict verdict = check_narrow(problem, kernel.shape.kr, kernel.isa->lanes);
        if (!verdict) return verdict;

        // Padding is staged as zeros, so it must not dwarf the input.
        constexpr int64_t kMaxStagedPixels = 1 << 18;
        int64_t staged = 1;
        for (const Axis& axis : problem.axes) staged *= axis.extent();
        if (staged > kMaxStagedPixels) {
            return refuse("needs a window that spans at most {} pixels, not {}", kMaxStagedPixels,
                          staged);
        }
        return accept();
    }

    NarrowGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu)
        : problem_(problem), kernel_(kernel), cpu_(cpu) {}

    // Adjacent channels are best fetched a few cache lines at a time.
    Work work() const {
        constexpr int64_t kMostInterleavedChannels = 64;
        return {.channels = {.extent = problem_.x.channels(),
                             .grain = isa().lanes,
                             .most = problem_.x.is_channels_last() ? kMostInterleavedChannels
                                                                   : isa().lanes},
                .cycles = peak_cycles(problem_, isa(), cpu_) +
                          streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
    }

    int64_t chunk_pixels(const Partition& partition) const {
        int64_t spread = 1;
        for (const Axis& axis : problem_.axes) spread *= axis.stride;
        const int64_t channels = round_up(partition.largest()[kC], isa().lanes);
        return cpu_.l2_bytes / 4 / (channels * (spread + 1) * size_of(DType::kF32));
    }

    void reserve(Scratch& scratch, const Partition&, const Coord& chunk) {
        block_channels_ = round_up(chunk[kC], isa().lanes);
        staged_x_ = scratch.reserve<float>(staged_pixels(chunk) * block_channels_);
        staged_y_ = scratch.reserve<float>(pixel_count(chunk) * block_channels_);
        segments_ = scratch.reserve<Segment>(chunk[kN] * chunk[kD] * chunk[kH]);
        tap_offsets_ = scratch.reserve<int64_t>(problem_.taps());
    }

    int64_t block_sums() const { return group_size() * problem_.taps() * block_channels_; }

    Cycles cycles(const Partition&, const Coord& chunk, int64_t chunks) const {
        constexpr double kShuffleCycles = 0.25;
        const double members = real(kernel_.shape.kr);
        const double tiles = real(ceil_div(problem_.taps(), kernel_.shape.mr));
        const double taps = real(problem_.taps()) / tiles;
        const double step =
            TileStep{taps * members, taps + 1, taps * members}.cycles(kernel_, cpu_) +
            members * kShuffleCycles;
        const double vectors = real(ceil_div(problem_.x.channels(), isa().lanes));
        const double pixels = real(pixel_count(problem_.y.dims));
        const double staged = real(staged_pixels(chunk) * chunks) + pixels;
        const bool is_ragged = problem_.x.channels() % isa().lanes != 0;
        return {
            .arithmetic = vectors * pixels * tiles * step * real(group_size()) / members,
            .setup = real(problem_.w.size()) + (is_ragged ? staged * kPartialVectorCycles : 0),
            .staging = staged * real(problem_.x.channels()) * staging_cycles(isa(), problem_.x, kC),
            .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
    }

    void sum(const Task&, const Box& chunk, const GradientSums& sums, std::byte* scratch) const {
        const std::array<Axis, 3>& axes = problem_.axes;
        if (!sums.accumulate) sums.data.clear(block_sums());
        const View y = View::interleaved(staged_y_.in(scratch), chunk, block_channels_);
        stage(isa(), View::of(problem_.y, sums.buffers.y), y, chunk);
        const Box reach = windows_of(chunk, axes);
        const View x = View::interleaved(staged_x_.in(scratch), reach, block_channels_);
        stage_padded(isa(), problem_, sums.buffers.x, x, reach);

        int64_t* tap_offset = tap_offsets_.in(scratch);
        for_each_row(Box::whole(problem_.w.dims).with(kN, {0, 1}), [&](const Coord& tap) {
            for (int64_t w = 0; w < axes[2].kernel; ++w) {
                *tap_offset++ = tap[kD] * axes[0].dilation * x.strides[kD] +
                                tap[kH] * axes[1].dilation * x.strides[kH] +
                                w * axes[2].dilation * x.strides[kW];
            }
        });
        Segment* segments = segments_.in(scratch);
        int64_t count = 0;
        for_each_row(chunk, [&](const Coord& at) {
            const Coord in_x{at[kN], at[kC], axes[0].origin(at[kD]), axes[1].origin(at[kH]),
                             axes[2].origin(at[kW])};
            segments[count++] = {y.offset(at), x.offset(in_x), chunk[kW].size()};
        });
        for (int64_t c = 0; c < chunk[kC].size(); c += isa().lanes) {
            kernel_.run({.a = staged_y_.in(scratch) + c,
                         .a_step = block_channels_,
                         .b = staged_x_.in(scratch) + c,
                         .b_step = axes[2].stride * block_channels_,
                         .segments = segments,
                         .segment_count = count,
                         .tap_offsets = tap_offsets_.in(scratch),
                         .taps = problem_.taps(),
                         .group_size = group_size(),
                         .c = sums.data.floats() + c,
                         .tap_pitch = block_channels_});
        }
    }

    // The sums are [y member][tap][lane]. Each y member is finished as weights of shape (groups, x
    // members of a narrow group, taps).
    void finish(const Task& task, const GradientSums& sums) const {
        const Range channels = task.box[kC];
        const Coord& dims = problem_.w.dims;
        const int64_t pitch = block_channels_;
        const Box box =
            Box::whole(dims).with(kN, {channels.begin / group_size(), channels.end / group_size()});
        const Coord strides = {group_size(), 1, dims[kH] * dims[kW] * pitch, dims[kW] * pitch,
                               pitch};
        for (int64_t member = 0; member < group_size(); ++member) {
            const View local =
                View::local(sums.data + member * problem_.taps() * pitch, box, strides);
            sums.output.member(kN, member, group_size()).finish(isa(), local, box);
        }
    }

private:
    const Isa& isa() const { return *kernel_.isa; }
    int64_t group_size() const { return problem_.x_channels_per_group(); }

    int64_t staged_pixels(const Coord& chunk) const {
        return pixel_count(windows_of(Box::whole(chunk), problem_.axes).sizes());
    }

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    int64_t block_channels_ = 0;
    Scratch::Array<float> staged_x_;
    Scratch::Array<float> staged_y_;
    Scratch::Array<Segment> segments_;
    Scratch::Array<int64_t> tap_offsets_;
};

}  // namespace

std::unique_ptr<Instance> narrow_gradient(InstanceId id, const Kernel<CorrelateArgs>& kernel) {
    return gradient_instance<NarrowGradient>(std::move(id), kernel);
}

}  // namespace convops::cpu
