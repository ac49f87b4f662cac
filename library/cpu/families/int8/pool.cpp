#include "cpu/families/int8/pool.hpp"

#include "core/catalog/sum_limits.hpp"
#include "cpu/data/conv_geometry.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

constexpr double kPoolRowCycles = 100;
constexpr double kWindowCycles = 6;

Range source_of(const Axis& axis, Range results) {
    if (!axis.adaptive) return GeometryAxis(axis, false).source_of(results);
    const Window last = axis.window(results.end - 1);
    return {axis.window(results.begin).first, last.first + last.count};
}

int64_t source_bound(const Axis& axis, int64_t results) {
    if (!axis.adaptive) return GeometryAxis(axis, false).source_bound(results);
    return std::min(ceil_div(results * axis.in, axis.out) + 1, axis.in);
}

}  // namespace

class Int8Pool::Runner {
public:
    Runner(const Int8Pool& op, const Buffers& buffers, std::byte* scratch)
        : op_(op),
          problem_(op.problem_),
          operand_(View::of(problem_.x, buffers.x)),
          scratch_(scratch),
          stretches_(op.stretches_.in(scratch), 0),
          zero_point_(source_zero_point(problem_, buffers, problem_.dtype())),
          writer_(op.output_, buffers, scratch) {}

    void operator()(int64_t task) {
        const Box box = op_.partition_.task(task).box;
        Box inside = box;
        for (int a = 0; a < 3; ++a) inside[kD + a] = source_of(problem_.axes[a], box[kD + a]);
        const View source = op_.input_.fetch(operand_, inside, scratch_);
        if (box[kW] != columns_) list_stretches(box[kW]);
        writer_.open(box);
        for_each_row(box, [&](const Coord& at) { run_row(source, at, box[kC].size()); });
        writer_.close();
    }

private:
    void list_stretches(Range columns) {
        columns_ = columns;
        Stretch* stretches = stretches_.data();
        size_t count = 0;
        for (int64_t column = columns.begin; column < columns.end; ++column) {
            const Window window = problem_.axes[2].window(column);
            if (count == 0 || !extend(stretches[count - 1], window)) {
                stretches[count++] = {{column, column + 1}, window, 0};
            }
        }
        stretches_ = {stretches, count};
    }

    static bool extend(Stretch& stretch, const Window& window) {
        const Window& first = stretch.first;
        if (window.count != first.count || window.padded_count != first.padded_count) return false;
        if (stretch.results.size() == 1) stretch.stride = window.first - first.first;
        if (window.first != first.first + stretch.results.size() * stretch.stride) return false;
        ++stretch.results.end;
        return true;
    }

    void run_row(const View& source, Coord at, int64_t channels) const {
        const Window d = problem_.axes[0].window(at[kD]);
        const Window h = problem_.axes[1].window(at[kH]);
        for (const Stretch& stretch : stretches_) {
            const Window& w = stretch.first;
            at[kW] = stretch.results.begin;
            const auto taps = static_cast<uint32_t>(d.count * h.count * w.count);
            Int8PoolArgs args{
                .source = static_cast<const uint8_t*>(
                    source.address({at[kN], at[kC], d.first, h.first, w.first})),
                .is_signed = problem_.dtype() == DType::kS8,
                .pixels = stretch.results.size(),
                .source_step = stretch.stride * source.strides[kW],
                .result_step = writer_.strides()[kW],
                .channels = channels,
                .taps = {d.count, h.count, w.count},
                .tap_steps = {d.step * source.strides[kD], h.step * source.strides[kH],
                              w.step * source.strides[kW]},
                .initial = static_cast<int32_t>(-taps * zero_point_),
                .store = writer_.store(at)};
            if (problem_.is_max_pool()) {
                op_.config_.kernels.max_pool(args);
                continue;
            }
            const int64_t divisor = problem_.average_divisor(d, h, w);
            if (divisor != 0) args.store.divisor = static_cast<float>(divisor);
            op_.config_.kernels.average_pool(args);
        }
    }

    const Int8Pool& op_;
    const Problem& problem_;
    View operand_;
    std::byte* scratch_;
    Range columns_;  // those that the stretches are of
    std::span<Stretch> stretches_;
    int32_t zero_point_;
    RequantizingStage::Writer writer_;
};

Verdict Int8Pool::check(const Request& request, const Config&) {
    if (request.problem.indices.present()) return refuse("writes no indices");
    const Verdict verdict = check_short_sums(request.problem);
    return verdict ? check_tileable(request.problem) : verdict;
}

Int8Pool::Int8Pool(const Request& request, const Config& config)
    : problem_(request.problem),
      config_(config),
      cpu_(request.hardware.cpu),
      input_(config.isa, problem_.x, {.dtype = problem_.dtype()}),
      output_(config.isa, problem_),
      partition_(work(), request) {
    const Coord largest = partition_.largest();
    Coord source = largest;
    for (int a = 0; a < 3; ++a) source[kD + a] = source_bound(problem_.axes[a], largest[kD + a]);
    Scratch scratch;
    input_.reserve(scratch, source);
    output_.reserve(scratch, largest);
    stretches_ = scratch.reserve<Stretch>(largest[kW]);
    scheduler_ = TaskScheduler(partition_, scratch);
}

Cycles Int8Pool::cycles() const {
    const double pixels = real(pixel_count(problem_.y.dims));
    const double windows =
        pixels * real(ceil_div(problem_.y.channels(), config_.isa.lanes * kWordBytes));
    // A vector of codes is four of sums.
    const double tap_cycles = problem_.is_max_pool() ? 1 : 4;
    const double finish_cycles = problem_.is_max_pool() ? 0 : 8 * requantizing_cycles(problem_);
    return {.arithmetic = windows * real(problem_.taps()) * tap_cycles,
            .setup = windows * (kWindowCycles + finish_cycles) +
                     pixels / real(problem_.y.dims[kW]) * kPoolRowCycles,
            .staging = input_.cycles(bytes_of(problem_.x)) + output_.cycles(),
            .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
}

Work Int8Pool::work() const {
    constexpr int64_t kMostColumns = 4096;  // of a box, which bounds its list of stretches
    const bool stages = !input_.in_place() || !output_.in_place();
    const int64_t spread = std::max<int64_t>(problem_.x.size() / problem_.y.size(), 1);
    const int64_t staged_pixels = cpu_.l2_bytes / 4 / (kCacheLineBytes * spread);
    return {.pixels = {.dims = problem_.y.dims, .most = stages ? staged_pixels : kMostColumns},
            .channels = {.extent = problem_.y.channels(),
                         .grain = kCacheLineBytes,
                         .most = stages ? kCacheLineBytes : kUnbounded,
                         .reread_bytes = scatter_bytes(problem_)},
            .cycles = cycles().total()};
}

Requirements Int8Pool::requirements() const {
    Requirements requirements = partition_.estimate(cycles());
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

void Int8Pool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace,
                   [&](std::byte* scratch) { return Runner(*this, buffers, scratch); });
}

}  // namespace convops::cpu
