// The weight gradient with one group in each lane. A block is some vectors of groups with all their
// taps. Under a channel multiplier, each pair of an input and an output makes blocks of its own.
#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/checks.hpp"
#include "cpu/families/wgrad/instances.hpp"
#include "cpu/families/wgrad/weight_gradient.hpp"

namespace convops::cpu {
namespace {

class DepthwiseGradient {
public:
    using Config = Kernel<DepthwiseWgradArgs>;

    static Verdict check(const Request& request, const Config& kernel) {
        const Problem& problem = request.problem;
        const Verdict verdict = check_operand_dtype(problem.y, "both activations", kernel.types.b);
        return verdict ? check_depthwise(problem) : verdict;
    }

    DepthwiseGradient(const Problem& problem, const Config& kernel, const CpuHardware& cpu)
        : problem_(problem),
          kernel_(kernel),
          cpu_(cpu),
          x_(isa(), problem.x, {.dtype = kernel.types.a, .channel_multiple = isa().lanes},
             suits_depthwise(problem, problem.x, isa()), Repeats::of(problem, problem.x)),
          y_(isa(), problem.y, {.dtype = kernel.types.a, .channel_multiple = isa().lanes},
             suits_depthwise(problem, problem.y, isa())) {}

    // Contiguous channels are best taken together, as long as their sums stay in L1.
    Work work() const {
        constexpr int64_t kMostSums = 3200;
        const bool is_interleaved = problem_.x.is_channels_last();
        const double bytes = bytes_of(problem_.x) + bytes_of(problem_.y);
        return {.channels = {.extent = problem_.groups,
                             .grain = isa().lanes,
                             .most = kMostSums /
                                     (is_interleaved ? problem_.taps() : problem_.x.plane_size()),
                             .reread_bytes = is_interleaved ? bytes / real(ceil_div(problem_.groups,
                                                                                    isa().lanes))
                                                            : 0},
                .copies = members(),
                .cycles = 2 * peak_cycles(problem_, isa(), cpu_) + streaming_cycles(bytes, cpu_)};
    }

    int64_t chunk_pixels(const Partition& partition) const {
        const int64_t spread =
            std::max<int64_t>(problem_.x.plane_size() / problem_.y.plane_size(), 1);
        const int64_t channels = round_up(partition.largest()[kC], isa().lanes);
        return cpu_.l2_bytes / 4 / (channels * (spread + 1) * isa().real_bytes());
    }

    void reserve(Scratch& scratch, const Partition&, const Coord& chunk) {
        block_groups_ = round_up(chunk[kC], isa().lanes);
        x_.reserve(scratch, windows_bound(chunk, problem_));
        y_.reserve(scratch, chunk);
        rows_ = scratch.reserve<Segment>(problem_.axes[0].kernel * problem_.axes[1].kernel);
    }

    int64_t block_sums() const { return problem_.taps() * block_groups_; }

    Cycles cycles(const Partition&, const Coord& chunk, int64_t) const {
        constexpr double kOverlappedChains = 8;  // those of successive rows overlap
        const double pixels = real(kernel_.shape.mr);
        const double taps = real(problem_.axes[2].kernel);
        const double tiles = real(pixel_count(problem_.y.dims)) / real(chunk[kW]) *
                             real(ceil_div(chunk[kW], kernel_.shape.mr) * members() *
                                  ceil_div(problem_.groups, isa().lanes));
        const TileStep row{pixels * taps, 2 * (pixels + 2 * taps), kOverlappedChains};
        const auto staging = [&](const Tensor& tensor, const InputStage& stage) {
            const double elements = real(pixel_count(tensor.dims) * problem_.groups * members());
            return tensor.channels() > problem_.groups ? elements * kGatherElementCycles
                                                       : stage.cycles(elements);
        };
        return {.arithmetic = tiles * real(problem_.taps()) / taps *
                              (row.cycles(kernel_, cpu_) + kSourceRowCycles),
                .setup = tiles * pixels + real(problem_.w.size()),
                .staging = staging(problem_.x, x_) + staging(problem_.y, y_),
                .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
    }

    void sum(const Task& task, const Box& chunk, const GradientSums& sums,
             std::byte* scratch) const {
        if (!sums.accumulate) sums.data.clear(block_sums());
        const Box reach = windows_of(chunk, problem_.axes).within(problem_.x.dims);
        const View x = x_.fetch(View::of(problem_.x, sums.buffers.x)
                                    .member(kC, x_member(task), problem_.x_channels_per_group()),
                                reach, scratch);
        const View y = y_.fetch(View::of(problem_.y, sums.buffers.y)
                                    .member(kC, y_member(task), problem_.y_channels_per_group()),
                                chunk, scratch);
        const auto& [depth, height, width] = problem_.axes;
        Segment* rows = rows_.in(scratch);
        DepthwiseWgradArgs args{.columns = {.pixels = chunk[kW].size(),
                                            .first_column = width.origin(chunk[kW].begin),
                                            .stride = width.stride,
                                            .dilation = width.dilation,
                                            .taps = width.kernel,
                                            .valid = reach[kW],
                                            .source_step = x.strides[kW],
                                            .result_step = y.strides[kW]},
                                .rows = rows,
                                .channels = chunk[kC].size(),
                                .sums = sums.data.data(),
                                .vector_step = problem_.taps() * isa().lanes};
        for_each_row(chunk, [&](const Coord& at) {
            const Range planes = depth.taps(at[kD]);
            const Range lines = height.taps(at[kH]);
            args.row_count = 0;
            for (int64_t d = planes.begin; d < planes.end; ++d) {
                for (int64_t h = lines.begin; h < lines.end; ++h) {
                    rows[args.row_count++] = {
                        d * depth.dilation * x.strides[kD] + h * height.dilation * x.strides[kH],
                        (d * height.kernel + h) * width.kernel * isa().lanes, 1};
                }
            }
            args.x = x.address(
                {at[kN], at[kC], depth.origin(at[kD]), height.origin(at[kH]), reach[kW].begin});
            args.y = y.address(at);
            kernel_.run(args);
        });
    }

    // The sums are [vector of groups][tap][lane].
    void finish(const Task& task, const GradientSums& sums) const {
        const Range groups = task.box[kC];
        const Coord& dims = problem_.w.dims;
        const int64_t lanes = isa().lanes;
        const Coord strides = {1, 0, dims[kH] * dims[kW] * lanes, dims[kW] * lanes, lanes};
        const OutputViews own =
            sums.output.member(kN, y_member(task), problem_.y_channels_per_group());
        for (int64_t first = groups.begin; first < groups.end; first += lanes) {
            const Box box = Box::whole(dims)
                                .with(kN, intersect(groups, {first, first + lanes}))
                                .with(kC, {x_member(task), x_member(task) + 1});
            own.finish(
                isa(),
                View::local(sums.data + (first - groups.begin) * problem_.taps(), box, strides),
                box);
        }
    }

private:
    const Isa& isa() const { return *kernel_.isa; }
    // Of an input and an output of one group. Each is a copy of the partition.
    int64_t members() const {
        return problem_.x_channels_per_group() * problem_.y_channels_per_group();
    }
    int64_t x_member(const Task& task) const { return task.copy % problem_.x_channels_per_group(); }
    int64_t y_member(const Task& task) const { return task.copy / problem_.x_channels_per_group(); }

    const Problem& problem_;
    Config kernel_;
    const CpuHardware& cpu_;
    InputStage x_;
    InputStage y_;
    int64_t block_groups_ = 0;
    Scratch::Array<Segment> rows_;
};

}  // namespace

std::unique_ptr<Instance> depthwise_gradient(InstanceId id,
                                             const Kernel<DepthwiseWgradArgs>& kernel) {
    return gradient_instance<DepthwiseGradient>(std::move(id), kernel);
}

}  // namespace convops::cpu
