#include "cpu/families/pool/scatter_gradient.hpp"

#include "cpu/families/checks.hpp"

namespace convops::cpu {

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
    constexpr int64_t kMostInterleaved = 128;
    constexpr double kElementCycles = 4;
    const Coord& dims = problem_.x.dims;
    const int64_t fitting = cpu_.l2_bytes / 4 / size_of(DType::kF32);
    const int64_t channels = std::clamp<int64_t>(
        lanes_ == kC ? kMostInterleaved : fitting / problem_.x.plane_size(), 1, dims[kC]);
    const auto halo = [&](int a) {
        return std::clamp<int64_t>(
            4 * (problem_.axes[a].most_readers() - 1) * problem_.axes[a].stride, 0, dims[kD + a]);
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
    constexpr double kIndexCycles = 4;
    constexpr double kSplitIndexCycles = 3;  // into rows and columns
    constexpr double kRunCycles = 5;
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
    const int64_t width = problem_.x.dims[kW];
    const int64_t height = problem_.x.dims[kH];
    const auto plane_size = static_cast<uint64_t>(problem_.x.plane_size());
    // Multiplying by these divides exactly, for a numerator that lies half-way between integers.
    const double per_column = 1 / real(width);
    const double per_row = 1 / real(height);
    const Coord steps = sums.strides;
    const bool is_one_row = problem_.x.plane_size() == width;
    const bool is_one_plane = problem_.x.dims[kD] == 1;
    Range* columns = columns_.in(scratch);
    for (int64_t w = readers[kW].begin; w < readers[kW].end; ++w) {
        columns[w - readers[kW].begin] = window_in(box, 2, w);
    }

    for_each_row(readers, [&](const Coord& at) {
        const Range planes = window_in(box, 0, at[kD]);
        const Range rows = window_in(box, 1, at[kH]);
        const float* values = y.floats(at);
        const auto* winners = static_cast<const int64_t*>(indices.address(at));
        float* const first = sums.floats({at[kN], at[kC]});
        const auto add = [&](int64_t c, int64_t w) {
            const int64_t index = winners[c * indices.strides[kC] + w * indices.strides[kW]];
            if (static_cast<uint64_t>(index) >= plane_size) return;
            const int64_t line =
                is_one_row ? 0 : static_cast<int64_t>((real(index) + 0.5) * per_column);
            const int64_t plane =
                is_one_plane ? 0 : static_cast<int64_t>((real(line) + 0.5) * per_row);
            const int64_t row = line - plane * height;
            const int64_t column = index - line * width;
            if (!columns[w].contains(column) || !rows.contains(row) || !planes.contains(plane)) {
                return;
            }
            first[c * steps[kC] + plane * steps[kD] + row * steps[kH] + column * steps[kW]] +=
                values[c * y.strides[kC] + w * y.strides[kW]];
        };
        const int64_t outer = readers[lanes_ == kC ? kW : kC].size();
        const int64_t inner = readers[lanes_].size();
        for (int64_t i = 0; i < outer && lanes_ == kC; ++i) {
            for (int64_t c = 0; c < inner; ++c) add(c, i);
        }
        for (int64_t i = 0; i < outer && lanes_ != kC; ++i) {
            for (int64_t w = 0; w < inner; ++w) add(i, w);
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
