#include "cpu/families/pool/max_unpool.hpp"

#include <cstring>

#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

// Whether one stride turns an index into an offset, and the planes are easy to zero.
bool is_indexable(const Tensor& x, Dim lanes) {
    const std::optional<int64_t> stride = pixel_stride(x);
    return stride && (lanes == kC || *stride == 1);
}

Dim unpooling_lanes(const Tensor& x) { return x.strides[kC] == 1 && x.channels() > 1 ? kC : kW; }

bool can_move_bits(const Problem& problem) {
    return !problem.has_epilogue() && problem.x.dtype == problem.y.dtype &&
           is_indexable(problem.x, unpooling_lanes(problem.x));
}

// A stretch of the pixels of some planes of x, and the box of y that goes with it.
struct Planes {
    void* x;  // its first pixel
    int64_t first;
    int64_t size;
    int64_t pixel_step;  // their channels are adjacent, unless there is only one
    Box pooled;
    const View& y;
    const View& indices;
};

// Calls visit(channel, index, value) for each element of y in the box, pixel by pixel. The index
// counts from the start of the stretch.
template <class Bits, class Visit>
void for_each_pooled(const Planes& planes, Visit visit) {
    const int64_t channels = planes.pooled[kC].size();
    const auto first = static_cast<uint64_t>(planes.first);
    const int64_t index_channel_step = planes.indices.strides[kC];
    const int64_t value_channel_step = planes.y.strides[kC];
    for_each_pixel_run(
        planes.y, planes.indices, planes.pooled, [&](const Coord& at, int64_t pixels, Dim dim) {
            const auto* indices = static_cast<const uint64_t*>(planes.indices.address(at));
            auto* values = static_cast<Bits*>(planes.y.address(at));
            const int64_t index_step = planes.indices.strides[dim];
            const int64_t value_step = planes.y.strides[dim];
            for (int64_t i = 0; i < pixels && channels == 1; ++i) {
                visit(0, indices[i * index_step] - first, values[i * value_step]);
            }
            for (int64_t i = 0; i < pixels && channels > 1; ++i) {
                for (int64_t c = 0; c < channels; ++c) {
                    visit(c, indices[i * index_step + c * index_channel_step] - first,
                          values[i * value_step + c * value_channel_step]);
                }
            }
        });
}

// Zeroes the pixels from `first` to a little past `last`, and returns where it stopped.
template <class Bits>
[[gnu::noinline]] uint64_t zero_pixels(const Planes& planes, uint64_t first, uint64_t last) {
    constexpr int64_t kAheadBytes = 4096;
    const int64_t channels = planes.pooled[kC].size();
    const int64_t ahead = kAheadBytes / (channels * static_cast<int64_t>(sizeof(Bits)));
    const Range pixels{static_cast<int64_t>(first),
                       std::min(static_cast<int64_t>(last) + 1 + ahead, planes.size)};
    const int64_t together = planes.pixel_step == channels ? pixels.size() : 1;
    for (int64_t i = pixels.begin; i < pixels.end; i += together) {
        std::memset(static_cast<Bits*>(planes.x) + i * planes.pixel_step, 0,
                    together * channels * sizeof(Bits));
    }
    return pixels.end;
}

// Indices usually ascend, so x is zeroed just ahead of them, and is still in cache for its values.
template <class Bits>
void scatter_values(const Planes& planes) {
    auto* x = static_cast<Bits*>(planes.x);
    const auto size = static_cast<uint64_t>(planes.size);
    const int64_t step = planes.pixel_step;
    uint64_t zeroed = 0;
    for_each_pooled<Bits>(planes, [&](int64_t channel, uint64_t index, Bits value) {
        if (index >= zeroed) [[unlikely]] {
            if (index >= size) return;
            zeroed = zero_pixels<Bits>(planes, zeroed, index);
        }
        x[static_cast<int64_t>(index) * step + channel] = value;
    });
    zero_pixels<Bits>(planes, zeroed, size);
}

template <class Bits>
void gather_values(const Planes& planes) {
    const auto* x = static_cast<const Bits*>(planes.x);
    const auto size = static_cast<uint64_t>(planes.size);
    const int64_t step = planes.pixel_step;
    for_each_pooled<Bits>(planes, [&](int64_t channel, uint64_t index, Bits& value) {
        value = index < size ? x[static_cast<int64_t>(index) * step + channel] : Bits{};
    });
}

// A double or a float is copied, and never computed with, so its bits are kept.
void move_values(const Planes& planes, bool to_x) {
    const int64_t bytes = size_of(planes.y.dtype);
    auto move = to_x ? scatter_values<uint16_t> : gather_values<uint16_t>;
    if (bytes == sizeof(float)) move = to_x ? scatter_values<float> : gather_values<float>;
    if (bytes == sizeof(double)) move = to_x ? scatter_values<double> : gather_values<double>;
    move(planes);
}

}  // namespace

Verdict MaxUnpool::check(const Request& request, const Isa*) {
    return check_tileable(request.problem);
}

MaxUnpool::MaxUnpool(const Request& request, const Isa* isa)
    : problem_(request.problem),
      isa_(*isa),
      cpu_(request.hardware.cpu),
      lanes_(unpooling_lanes(problem_.x)),
      moves_bits_(can_move_bits(problem_)),
      input_(isa_, problem_.source(), {.lanes = lanes_, .dtype = isa_.real_dtype()},
             is_indexable(problem_.source(), lanes_)),
      output_(isa_, problem_, lanes_, Visits::kPlain, is_indexable(problem_.result(), lanes_)),
      partition_(work(request.options.threads), request) {
    Scratch scratch;
    if (!moves_bits_) {
        const auto with_planes_of = [&](const Tensor& tensor) {
            const Coord task = partition_.largest();
            return Coord{task[kN], task[kC], tensor.dims[kD], tensor.dims[kH], tensor.dims[kW]};
        };
        input_.reserve(scratch, with_planes_of(problem_.source()));
        output_.reserve(scratch, with_planes_of(problem_.result()));
    }
    if (moves_bits_ && problem_.writes_x() && partition_.boxes() > problem_.batch()) {
        bounds_.emplace(problem_.indices);
    }
    scheduler_ = TaskScheduler(partition_, scratch);
}

Cycles MaxUnpool::cycles() const {
    constexpr double kMoveCycles = 2;
    const double staging = input_.cycles(real(problem_.source().size())) + output_.cycles();
    return {.arithmetic = real(problem_.y.size()) * kMoveCycles,
            .staging = moves_bits_ ? 0 : staging,
            .memory = streaming_cycles(
                bytes_of(problem_.x) + bytes_of(problem_.y) + bytes_of(problem_.indices), cpu_)};
}

Work MaxUnpool::work(int64_t threads) const {
    const Tensor& x = problem_.x;
    const int64_t grain = lanes_ == kC ? kCacheLineBytes / size_of(x.dtype) : 1;
    Work work{.pixels = {.dims = {problem_.batch(), 1, 1, 1, 1}},
              .channels = {.extent = x.channels(),
                           .grain = grain,
                           .reread_bytes = lanes_ == kC ? bytes_of(x) : 0},
              .cycles = cycles().total()};
    const int64_t whole_planes = problem_.batch() * (lanes_ == kC ? 1 : x.channels());
    if (!moves_bits_) {  // what is staged stays in L2, if a cache line's worth of planes can
        const int64_t fitting = cpu_.l2_bytes / 2 / isa_.real_bytes() / x.plane_size();
        work.pixels.most = std::max<int64_t>(fitting / x.channels(), 1);
        work.channels.most = std::max(fitting / grain * grain, grain);
    } else if (!problem_.writes_x()) {
        work.pixels.dims = problem_.y.dims;
    } else if (whole_planes < threads) {  // parts of planes cost a pass for the bounds
        work.pixels = {.dims = {problem_.batch(), 1, 1, 1, x.plane_size()}, .row_grain = kMaxLanes};
    }
    return work;
}

Requirements MaxUnpool::requirements() const {
    Requirements requirements = partition_.estimate(cycles());
    requirements.workspace_bytes =
        scheduler_.workspace_bytes() + (bounds_ ? bounds_->workspace_bytes() : 0);
    return requirements;
}

void MaxUnpool::compute(const Box& task, const Buffers& buffers, const std::byte* bounds,
                        std::byte* scratch) const {
    const bool to_x = problem_.writes_x();
    const auto planes_of = [&](const Tensor& tensor) {
        return Box::whole(tensor.dims).with(kN, task[kN]).with(kC, task[kC]);
    };
    const Box pooled = moves_bits_ && !to_x ? task : planes_of(problem_.y);
    const OutputViews views(problem_, buffers);
    View source = View::of(problem_.source(), buffers.source(problem_));
    View result = views.result;
    std::optional<OutputBox> output;
    if (!moves_bits_) {
        source = input_.fetch(source, planes_of(problem_.source()), scratch);
        result = output.emplace(output_.open(views, planes_of(problem_.result()), scratch)).sums();
    }
    const View& x = to_x ? result : source;
    const View indices = View::of(problem_.indices, buffers.indices);
    const int64_t step = pixel_stride({x.dtype, problem_.x.dims, x.strides}).value_or(1);
    const int64_t together = lanes_ == kC ? task[kC].size() : 1;
    const Range stretch = bounds_ ? task[kW] : Range{0, problem_.x.plane_size()};
    for (int64_t n = task[kN].begin; n < task[kN].end; ++n) {
        const Box image =
            bounds_ ? bounds_->covering(n, stretch, bounds) : pooled.with(kN, {n, n + 1});
        for (int64_t c = task[kC].begin; c < task[kC].end; c += together) {
            void* first = static_cast<std::byte*>(x.address({n, c})) +
                          stretch.begin * step * size_of(x.dtype);
            move_values({first, stretch.begin, stretch.size(), step,
                         image.with(kC, {c, c + together}), to_x ? source : result, indices},
                        to_x);
        }
    }
    if (output) output->finish();
}

void MaxUnpool::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    std::byte* bounds = workspace + scheduler_.workspace_bytes();
    if (bounds_) bounds_->find(buffers.indices, bounds, queue.pool, partition_.team());
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) {
            compute(partition_.task(task).box, buffers, bounds, scratch);
        };
    });
}

}  // namespace convops::cpu
