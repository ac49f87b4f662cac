#include "cpu/families/pool/pool_axis.hpp"

#include <numeric>

namespace convops::cpu {
namespace {

// Whether `next` goes on from `run`, which then takes it in. The second result sets the advance.
bool extend(TapRun& run, const TapRun& next) {
    if (next.count > 1 || next.taps != run.taps || next.divisor != run.divisor) return false;
    if (run.count == 1) run.advance = next.source - run.source;
    if (next.source != run.source + run.count * run.advance) return false;
    ++run.count;
    return true;
}

// run_from(i) is a run that starts at result i, of any length.
template <class RunFrom>
AxisRuns listed(AxisRuns axis, RunFrom run_from) {
    for (int64_t phase = 0; phase < axis.spacing; ++phase) {
        for (int64_t i = phase; i < axis.size;) {
            const TapRun next = run_from(i);
            if (i == phase || !extend(axis.runs.back(), next)) axis.runs.push_back(next);
            i += next.count * axis.spacing;
        }
    }
    return axis;
}

}  // namespace

Range PoolAxis::source_of(Range results) const {
    if (!axis_.adaptive) return GeometryAxis(axis_, backward_).source_of(results);
    return {results.begin * source_size() / result_size(),
            ceil_div(results.end * source_size(), result_size())};
}

int64_t PoolAxis::source_bound(int64_t count) const {
    if (!axis_.adaptive) return GeometryAxis(axis_, backward_).source_bound(count);
    return std::min(source_size(), count * source_size() / result_size() + 2);
}

// An empty window sums to zero anyway.
double PoolAxis::divisor(int64_t o) const {
    if (fixed_divisor_ != 0) return static_cast<double>(fixed_divisor_);
    const Window window = axis_.window(o);
    return static_cast<double>(
        std::max<int64_t>(count_pad_ ? window.padded_count : window.count, 1));
}

// Only padding takes taps from a window, and most from the first or the last.
bool PoolAxis::has_one_divisor() const {
    if (fixed_divisor_ != 0 || axis_.out == 1) return true;
    const auto taps = static_cast<double>(axis_.kernel);
    return !axis_.adaptive && divisor(0) == taps && divisor(axis_.out - 1) == taps;
}

// The positions of y whose windows have all their taps.
Range PoolAxis::whole_windows() const {
    if (axis_.adaptive) return {};
    const auto [begin, end] = axis_.uncropped();
    return landing_in({begin, end - axis_.extent() + 1}, -axis_.pad, axis_.stride, {0, axis_.out});
}

// The results that no border affects, whose taps repeat after a period.
Range PoolAxis::interior() const {
    const Range whole = whole_windows();
    if (!backward_) return whole;
    if (whole.empty() || period() != axis_.stride) return {};
    return {axis_.origin(whole.begin - 1) + axis_.extent(),
            std::min(axis_.origin(whole.end), axis_.uncropped().end)};
}

// Backward, results a stride apart make a run, unless it takes fewer to go window by window.
int64_t PoolAxis::period() const {
    const bool by_window = axis_.adaptive || (axis_.out <= axis_.stride && axis_.dilation == 1);
    return !backward_ || by_window ? 1 : std::min(axis_.stride, axis_.in);
}

int64_t PoolAxis::listing_steps() const {
    const int64_t by_result = result_size() - interior().size() + period();
    const bool skips = backward_ && period() == 1 && axis_.dilation == 1;
    const int64_t for_runs = skips ? std::min(by_result, 2 * axis_.out + 2) : by_result;
    const bool lists_divisions = backward_ && !has_one_divisor();
    return std::max(for_runs, lists_divisions ? axis_.out - whole_windows().size() : 0);
}

// The windows that have a tap on a position of x, with the next positions that have the same ones.
TapRun PoolAxis::readers_of(int64_t position, int64_t tap_step) const {
    Range readers = axis_.spanning(position);
    TapRun run{.first = position, .count = 1};
    if (period() == 1 && axis_.dilation == 1) {
        int64_t end = axis_.in;
        if (!readers.empty()) {
            const Window first = axis_.window(readers.begin);
            end = first.first + first.count;
        }
        if (axis_.uncropped().contains(position) && std::max<int64_t>(readers.end, 0) < axis_.out) {
            end = std::min(end, axis_.window(std::max<int64_t>(readers.end, 0)).first);
        }
        run.count = end - position;
    }
    while (!readers.empty() && !axis_.hits(readers.begin, position)) ++readers.begin;
    run.source = readers.begin;
    run.taps = ceil_div(readers.size(), tap_step);
    return run;
}

AxisRuns PoolAxis::runs() const {
    const Range inner = interior();
    const int64_t spacing = period();
    const int64_t tap_step =
        axis_.dilation / (backward_ ? std::gcd(axis_.stride, axis_.dilation) : 1);
    const double one_divisor = has_one_divisor() ? divisor(0) : 1;
    return listed({dim_, result_size(), spacing, tap_step}, [&](int64_t i) {
        TapRun run{};
        if (backward_) {
            run = readers_of(i, tap_step);
            run.divisor = one_divisor;
        } else {
            const Window window = axis_.window(i);
            run = {i, 1, window.first, 0, window.count, divisor(i)};
        }
        if (inner.contains(i)) {
            run.count = ceil_div(inner.end - i, spacing);
            run.advance = backward_ ? 1 : axis_.stride;
        }
        return run;
    });
}

AxisRuns PoolAxis::division_runs() const {
    const Range whole = whole_windows();
    return listed({dim_, axis_.out, 1, 1}, [&](int64_t o) {
        return TapRun{o, whole.contains(o) ? whole.end - o : 1, o, 1, 1, divisor(o)};
    });
}

Box pooled_by(const Problem& problem, Box results) {
    for (int a = 0; a < 3; ++a) results[kD + a] = PoolAxis(problem, a).source_of(results[kD + a]);
    return results;
}

Coord pooled_bound(const Problem& problem, Coord sizes) {
    for (int a = 0; a < 3; ++a) sizes[kD + a] = PoolAxis(problem, a).source_bound(sizes[kD + a]);
    return sizes;
}

Work pooling_work(const Problem& problem, Dim lanes, int64_t fitting, int64_t least,
                  double cycles) {
    constexpr int64_t kLeastAdjacentChannels = 256;  // memory streams fewer slowly
    const Tensor& result = problem.result();
    const bool is_interleaved = problem.x.strides[kC] == 1;
    int64_t grain = lanes == kC ? kMaxLanes : 1;
    if (is_interleaved) grain = kCacheLineBytes / size_of(result.dtype);  // no line has two writers
    const int64_t wanted = is_interleaved ? std::max(fitting / least, kLeastAdjacentChannels)
                                          : fitting / result.plane_size();
    const int64_t channels =
        std::min(std::max(wanted / grain * grain, grain), round_up(result.channels(), grain));
    // Of planes, whole ones are better shared out than parts of all.
    const double cut_planes_bytes =
        is_interleaved ? 0 : bytes_of(problem.x) / real(result.channels());
    return {.pixels = {.dims = result.dims,
                       .most = std::max(fitting / std::min(channels, result.channels()), least),
                       .least = ceil_div(least, 2),
                       .row_grain = lanes == kC ? 1 : kMaxLanes,
                       .reread_bytes = cut_planes_bytes},
            .channels = {.extent = result.channels(),
                         .grain = grain,
                         .most = channels,
                         .reread_bytes = scatter_bytes(problem)},
            .cycles = cycles};
}

}  // namespace convops::cpu
