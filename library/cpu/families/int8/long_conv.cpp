#include "cpu/families/int8/long_conv.hpp"

#include "core/catalog/sum_limits.hpp"
#include "cpu/families/checks.hpp"
#include "generic/quantized_epilogue.hpp"

namespace convops::cpu {
namespace {

constexpr double kFinishElementCycles = 100;

// From the weights' shape alone, so that packed weights serve any image.
int64_t most_slice_channels(const Problem& problem) {
    return most_terms(problem) / problem.taps() / kWordBytes * kWordBytes;
}

Dim source_channels_of_weights(const Problem& problem) { return problem.writes_x() ? kN : kC; }

// The bare sums over this many of the source's channels, as a dense channels-last result.
Problem slice_of(const Problem& problem, int64_t channels) {
    Problem slice{.kind = problem.kind,
                  .axes = problem.axes,
                  .x = problem.x,
                  .w = problem.w,
                  .y = problem.y,
                  .input_zero_point = problem.input_zero_point,
                  .weights_zero_point = problem.weights_zero_point};
    (slice.writes_x() ? slice.y : slice.x).dims[kC] = channels;
    slice.w.dims[source_channels_of_weights(problem)] = channels;
    Tensor& sums = slice.writes_x() ? slice.x : slice.y;
    sums = {DType::kS32, sums.dims, dense_strides(sums.dims, Layout::kChannelsLast)};
    return slice;
}

// Every slice is given packed weights, whichever kind the caller has.
IgemmConv slice_conv(const Request& request, const IgemmConv::Config& config, int64_t channels) {
    Options options = request.options;
    options.packed_weights = true;
    return {{slice_of(request.problem, channels), options, request.hardware}, config};
}

}  // namespace

Verdict Int8LongConv::check(const Request& request, const Config& config) {
    const Problem& problem = request.problem;
    if (problem.groups != 1) return refuse("needs one group");
    if (problem.result().dtype == DType::kS32) return refuse("needs a result other than s32");
    if (problem.taps() * problem.source().channels() <= most_terms(problem)) {
        return refuse("needs sums of over {} terms", most_terms(problem));
    }
    if (most_slice_channels(problem) == 0) {
        return refuse("needs at most {} taps", most_terms(problem) / kWordBytes);
    }
    const Problem slice = slice_of(problem, most_slice_channels(problem));
    return IgemmConv::check({slice, request.options, request.hardware}, config);
}

Int8LongConv::Int8LongConv(const Request& request, const Config& config)
    : problem_(request.problem),
      cpu_(request.hardware.cpu),
      packs_on_each_run_(!request.options.packed_weights),
      slice_channels_(most_slice_channels(problem_)),
      slices_(ceil_div(problem_.source().channels(), slice_channels_)),
      full_(slice_conv(request, config, slice_channels_)),
      last_(slice_conv(request, config,
                       problem_.source().channels() - (slices_ - 1) * slice_channels_)),
      slice_packed_bytes_(round_up(full_.requirements().packed_bytes, kWorkspaceAlignment)),
      team_(team_for(kFinishElementCycles * real(problem_.result().size()),
                     request.options.threads)) {}

Verdict Int8LongConv::check_blocking() const {
    const Verdict verdict = full_.check_blocking();
    return verdict ? last_.check_blocking() : verdict;
}

// Of one slice.
int64_t Int8LongConv::sums_bytes() const {
    return round_up(problem_.result().size() * kWordBytes, kWorkspaceAlignment);
}

Requirements Int8LongConv::requirements() const {
    Requirements all = full_.requirements();
    const Requirements last = last_.requirements();
    const double packing = real(slices_ - 1) * full_.packing_cycles() + last_.packing_cycles();
    const double other_cycles =
        kFinishElementCycles * real(problem_.result().size()) + (packs_on_each_run_ ? packing : 0);
    all.seconds = real(slices_ - 1) * all.seconds + last.seconds +
                  other_cycles / real(team_.workers) / cpu_.cycles_per_second;
    all.workspace_bytes =
        slices_ * sums_bytes() + std::max(all.workspace_bytes, last.workspace_bytes);
    all.packed_bytes = (slices_ - 1) * slice_packed_bytes_ + last.packed_bytes;
    all.packed_format =
        packed_format_id(problem_, "int8 long", {all.packed_format, last.packed_format});
    return all;
}

void Int8LongConv::pack(const void* weights, void* packed, const Queue& queue) const {
    const int64_t step = slice_channels_ * problem_.w.strides[source_channels_of_weights(problem_)];
    for (int64_t slice = 0; slice < slices_; ++slice) {
        conv_of(slice).pack(static_cast<const std::byte*>(weights) + slice * step,
                            static_cast<std::byte*>(packed) + slice * slice_packed_bytes_, queue);
    }
}

void Int8LongConv::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    for (int64_t slice = 0; slice < slices_; ++slice) {
        Buffers own{.x = static_cast<std::byte*>(buffers.source(problem_)) +
                         slice * slice_channels_ * problem_.source().strides[kC],
                    .w = static_cast<std::byte*>(buffers.w) + slice * slice_packed_bytes_,
                    .y = workspace + slice * sums_bytes(),
                    .input_zero_point = buffers.input_zero_point,
                    .weights_zero_point = buffers.weights_zero_point};
        if (problem_.writes_x()) std::swap(own.x, own.y);
        conv_of(slice).run(own, workspace + slices_ * sums_bytes(), queue);
    }
    const Tensor& result = problem_.result();
    const Tensor sums{DType::kS32, result.dims, dense_strides(result.dims, Layout::kChannelsLast)};
    parallel_items(queue.pool, team_, result.size(), [&](int64_t index) {
        const Coord at = result.coord(index);
        int64_t sum = 0;
        for (int64_t slice = 0; slice < slices_; ++slice) {
            sum += load_integer(workspace + slice * sums_bytes(), sums.dtype, sums.offset(at));
        }
        generic::finish_quantized(problem_, buffers, at, sum);
    });
}

}  // namespace convops::cpu
