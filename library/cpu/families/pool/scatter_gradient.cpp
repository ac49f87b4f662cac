#include "cpu/families/pool/scatter_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

// Divides numbers below 2^31 by one multiplication.
class Divider {
public:
    explicit Divider(int64_t divisor)
        : divisor_(divisor), reciprocal_((uint64_t{1} << 63) / divisor + 1) {}

    // The quotient and the remainder.
    std::pair<int64_t, int64_t> split(int64_t number) const {
        const __uint128_t twice = 2 * static_cast<uint64_t>(number);  // so that no shift is needed
        const auto quotient = static_cast<int64_t>(twice * reciprocal_ >> 64);
        return {quotient, number - quotient * divisor_};
    }

private:
    int64_t divisor_;
    uint64_t reciprocal_;
};

// Neighbouring elements of y: along the channels, or else along a row.
struct IndexedRun {
    Divider width;
    Divider height;
    Coord steps;  // of the sums
    int64_t count;
    int64_t value_step;
    int64_t index_step;
    int64_t sum_step;
    int64_t column_step;
    Range planes{};  // what the windows hold of the box
    Range rows{};
};

template <int kRank>
void add_run(const IndexedRun& run, const float* values, const int64_t* indices,
             const Range* columns, float* sums) {
    if (run.planes.empty() || run.rows.empty()) return;
    for (int64_t left = run.count; left > 0; --left) {
        int64_t column = *indices;
        bool is_inside = static_cast<uint64_t>(column) <= INT32_MAX;
        int64_t offset = 0;
        if (kRank > 1 && is_inside) {
            int64_t row = 0;
            std::tie(row, column) = run.width.split(column);
            if constexpr (kRank > 2) {
                int64_t plane = 0;
                std::tie(plane, row) = run.height.split(row);
                is_inside = run.planes.contains(plane);
                offset = plane * run.steps[kD];
            }
            is_inside = is_inside && run.rows.contains(row);
            offset += row * run.steps[kH];
        }
        if (is_inside && columns->contains(column)) {
            sums[offset + column * run.steps[kW]] += *values;
        }
        values += run.value_step;
        indices += run.index_step;
        sums += run.sum_step;
        columns += run.column_step;
    }
}

}  // namespace

Verdict ScatterGradient::check(const Request& request, Config) {
    const Problem& problem = request.problem;
    if (problem.x.plane_size() > INT32_MAX) {
        return refuse("needs planes of fewer than 2^31 elements");
    }
    for (const Axis& axis : problem.axes) {
        if (axis.dilation != 1) return refuse("needs adjacent taps");
        if (!problem.is_max_pool() && axis.most_readers() > 1) {
            return refuse("needs windows that do not overlap");
        }
    }
    return check_tileable(problem);
}

// An average divides y where it is staged.
ScatterGradient::ScatterGradient(const Request& request, Config isa)
    : problem_(request.problem),
      isa_(*isa),
      cpu_(request.hardware.cpu),
      lanes_(problem_.x.strides[kC] == 1 ? kC : kW),
      input_(isa_, problem_.y, {.lanes = lanes_}, problem_.is_max_pool()),
      output_(isa_, problem_, lanes_, Visits::kPlain),
      partition_(work(), request) {
    Coord readers = partition_.largest();
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        const int64_t size = readers[kD + a];
        readers[kD + a] =
            std::min(axis.out, axis.adaptive ? ceil_div(size * axis.out, axis.in) + 2
                                             : ceil_div(size + axis.kernel - 1, axis.stride));
    }
    Scratch scratch;
    input_.reserve(scratch, readers);
    output_.reserve(scratch, partition_.largest());
    columns_ = scratch.reserve<Range>(readers[kW]);
    scheduler_ = TaskScheduler(partition_, scratch);
}

// A box stays in L2 between its zeros and its sums. The windows at a cut are visited twice.
Work ScatterGradient::work() const {
    constexpr int64_t kMostInterleaved = 2048;
    constexpr double kElementCycles = 4;
    const Coord& dims = problem_.x.dims;
    const int64_t fitting = cpu_.l2_bytes / 4 / size_of(DType::kF32);
    const int64_t channels = std::clamp<int64_t>(
        lanes_ == kC ? kMostInterleaved : fitting / problem_.x.plane_size(), 1, dims[kC]);
    const auto halo = [&](int a) {
        const Axis& axis = problem_.axes[a];
        const int64_t cut = problem_.is_max_pool() && axis.out > 1 ? 2 * (axis.kernel - 1) : 0;
        return std::min(std::max(4 * (axis.most_readers() - 1) * axis.stride, cut), dims[kD + a]);
    };
    const int64_t least =
        std::max({halo(0) * dims[kH] * dims[kW], halo(1) * dims[kW], halo(2), int64_t{1}});
    return {
        .pixels = {.dims = dims, .most = std::max(fitting / channels, least), .least = least},
        .channels = {.extent = dims[kC], .grain = lanes_ == kC ? kMaxLanes : 1, .most = channels},
        .cycles = real(problem_.y.size()) * kElementCycles +
                  streaming_cycles(2 * bytes_of(problem_.x), cpu_)};
}

Requirements ScatterGradient::requirements() const {
    constexpr double kIndexCycles = 6;
    constexpr double kSplitIndexCycles = 5;  // into rows and columns
    constexpr double kMissCycles = 6;        // of L1
    constexpr double kRunCycles = 12;
    const Coord box = partition_.largest();
    const double elements = real(problem_.y.size());
    const double x_vectors = real(problem_.x.size()) / real(isa_.lanes);
    Cycles cycles{.arithmetic = x_vectors,
                  .staging = input_.cycles(elements) + output_.cycles(),
                  .memory = streaming_cycles(bytes_of(problem_.x) + bytes_of(problem_.y), cpu_)};
    if (problem_.is_max_pool()) {
        cycles.arithmetic +=
            elements * (kIndexCycles +
                        (problem_.x.plane_size() > problem_.x.dims[kW] ? kSplitIndexCycles : 0));
        // Neighbouring channels land on different pixels, so their whole window must be cached.
        const double window_bytes =
            real(problem_.taps()) * real(problem_.x.channels() * size_of(DType::kF32));
        if (lanes_ == kC && problem_.y.plane_size() > 1 && window_bytes > real(cpu_.l1_bytes)) {
            cycles.memory += elements * kMissCycles;
        }
    } else {
        const int64_t run = lanes_ == kC ? box[kC] : problem_.axes[2].kernel;
        cycles.arithmetic += elements + (windows_tile_x() ? 0 : x_vectors) +
                             real(problem_.x.size()) / real(run) * kRunCycles;
        cycles.setup = elements / real(box[kN] * box[kC]) * 2 * kPassSetupCycles;
    }
    Requirements requirements = partition_.estimate(cycles);
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    return requirements;
}

// The part of y whose windows reach into a box of x.
Box ScatterGradient::readers_of(Box box) const {
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        Range& range = box[kD + a];
        range = axis.adaptive
                    ? Range{axis.spanning(range.begin).begin, axis.spanning(range.end - 1).end}
                    : landing_in({range.begin - axis.kernel + 1, range.end}, -axis.pad, axis.stride,
                                 {0, axis.out});
    }
    return box;
}

Range ScatterGradient::window_in(const Box& box, int a, int64_t position) const {
    const Window window = problem_.axes[a].window(position);
    return intersect(box[kD + a], {window.first, window.first + window.count});
}

bool ScatterGradient::windows_tile_x() const {
    return !problem_.is_max_pool() && std::ranges::all_of(problem_.axes, [](const Axis& axis) {
        return axis.pad >= 0 && axis.pad_end >= 0 && axis.overhang() >= 0 &&
               (axis.out == 1 || axis.stride == axis.kernel);
    });
}

void ScatterGradient::add_at_indices(const View& y, const View& indices, const Box& readers,
                                     const View& sums, const Box& box, std::byte* scratch) const {
    const Coord& dims = problem_.x.dims;
    Range* columns = columns_.in(scratch);
    for (int64_t w = readers[kW].begin; w < readers[kW].end; ++w) {
        columns[w - readers[kW].begin] = window_in(box, 2, w);
    }
    const Dim across = lanes_ == kC ? kW : kC;
    IndexedRun run{.width = Divider(dims[kW]),
                   .height = Divider(dims[kH]),
                   .steps = sums.strides,
                   .count = readers[lanes_].size(),
                   .value_step = y.strides[lanes_],
                   .index_step = indices.strides[lanes_],
                   .sum_step = lanes_ == kC ? sums.strides[kC] : 0,
                   .column_step = lanes_ == kC ? 0 : 1};
    const auto add = dims[kD] > 1 ? add_run<3> : (dims[kH] > 1 ? add_run<2> : add_run<1>);
    for_each_row(readers, [&](const Coord& at) {
        run.planes = window_in(box, 0, at[kD]);
        run.rows = window_in(box, 1, at[kH]);
        const float* values = y.floats(at);
        const auto* winners = static_cast<const int64_t*>(indices.address(at));
        float* first = sums.floats({at[kN], at[kC]});
        for (int64_t i = 0; i < readers[across].size(); ++i) {
            add(run, values + i * y.strides[across], winners + i * indices.strides[across],
                columns + (across == kW ? i : 0),
                first + (across == kC ? i * sums.strides[kC] : 0));
        }
    });
}

void ScatterGradient::fill_windows(const View& y, const Box& readers, const View& sums,
                                   const Box& box) const {
    const auto& [depth, height, width] = problem_.axes;
    for_each_row(readers.with(kN, {box[kN].begin, box[kN].begin + 1}), [&](Coord at) {
        for (; at[kW] < readers[kW].end; ++at[kW]) {
            const int64_t divisor = problem_.average_divisor(
                depth.window(at[kD]), height.window(at[kH]), width.window(at[kW]));
            const Box window{{{box[kN], box[kC], window_in(box, 0, at[kD]),
                               window_in(box, 1, at[kH]), window_in(box, 2, at[kW])}}};
            if (pixel_count(window.sizes()) == 0) continue;
            const auto factor = static_cast<float>(1 / real(divisor));
            float* values = y.floats(at);
            for (int64_t n = 0; n < box[kN].size(); ++n) {
                for (int64_t c = 0; c < box[kC].size(); ++c) {
                    values[n * y.strides[kN] + c * y.strides[kC]] *= factor;
                }
            }
            stage(isa_, View::local(values, window, {y.strides[kN], y.strides[kC]}), sums, window);
        }
    });
}

void ScatterGradient::compute(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    const Box readers = readers_of(box);
    const View y = input_.fetch(View::of(problem_.y, buffers.y), readers, scratch);
    const OutputViews views(problem_, buffers);
    const OutputBox output = output_.open(views, box, scratch);
    if (!windows_tile_x()) fill(isa_, 0, output.sums(), box);
    if (problem_.is_max_pool()) {
        add_at_indices(y, View::of(problem_.indices, buffers.indices), readers, output.sums(), box,
                       scratch);
    } else {
        fill_windows(y, readers, output.sums(), box);
    }
    output.finish();
}

void ScatterGradient::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) { compute(partition_.task(task).box, buffers, scratch); };
    });
}

}  // namespace convops::cpu
