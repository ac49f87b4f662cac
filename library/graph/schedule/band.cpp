#include "graph/schedule/band.hpp"

#include "graph/schedule/step_problems.hpp"

namespace convops::graph {
namespace {

// Depthwise layers, pools, resampling and row programs load about as much as they compute.
constexpr double kWorkPerLoadedTap = 3;

// For each position that a stride passes.
constexpr double kLongKernelTaps = 64;

// A larger tensor is of no practical size, and is left alone.
constexpr int64_t kMaxBandedElements = int64_t{1} << 40;

double elements_of_row(const Shape& dims) {
    return static_cast<double>(element_count(reduced(dims, {kSampleAxis, kRowAxis})));
}

// How many of the outermost axes are the samples, so that the next is the rows.
size_t count_sample_axes(const Shape& sizes, const BandableStep* before) {
    int64_t samples = 1;
    for (size_t count = 0; before && count < sizes.size(); samples *= sizes[count++]) {
        if (samples == before->samples() && sizes[count] == before->height()) return count;
    }
    return 1;
}

// Sizes or strides, outermost first, with the samples as one axis and the rows on kRowAxis.
Shape as_banded(const Shape& values, size_t sample_axes, int64_t of_samples) {
    Shape banded = {of_samples, 1, values[sample_axes]};
    for (size_t i = sample_axes + 1; i < values.size(); ++i) {
        if (i == sample_axes + 1) {
            banded[1] = values[i];
        } else {
            banded.push_back(values[i]);
        }
    }
    return banded;
}

}  // namespace

std::optional<BandableStep> BandableStep::of(const ScheduledStep& step,
                                             const BandableStep* before) {
    BandableStep made(step);
    const TensorView& result = step.operands[0];
    if (result.size() > kMaxBandedElements && !made.needs_stack()) return std::nullopt;
    const bool can_be_cut = std::visit(
        Overloaded{[&](const LayerStep& layer) { return made.adopt_layer(layer); },
                   [&](const RowStep& rows) {
                       return made.adopt_rows(rows.domain, rows.axes, rows.program.size, before);
                   },
                   [&](const LookupStep&) { return made.adopt_rows(result.dims, {}, 1, before); },
                   [&](const ResampleStep& resample) {
                       made.resampling_ = resample.axes.data();
                       made.work_per_row_ =
                           kWorkPerLoadedTap * kMaxResampleTaps * elements_of_row(result.dims);
                       return true;
                   }},
        step.kind);
    if (!can_be_cut) return std::nullopt;
    return made;
}

bool BandableStep::needs_stack() const {
    const auto* layer = std::get_if<LayerStep>(&step_.kind);
    return layer && layer->has_weights_for_each_sample;
}

bool BandableStep::keeps_rows() const {
    return !resampling_ && window_.kernel == 1 && window_.stride == 1 && window_.pad == 0;
}

bool BandableStep::adopt_layer(const LayerStep& layer) {
    const ProblemDesc& desc = layer.desc;
    // The overhang of ceil_mode would count as padding in a band's average.
    const bool averages = desc.op == Op::kAvgPool || desc.op == Op::kLpPool;
    const bool is_pool = desc.op == Op::kMaxPool || (averages && !desc.ceil_mode);
    if (desc.is_deformable() || desc.indices) return false;  // they count rows of the whole image
    if (!is_pool && !layer.weights && !needs_stack()) return false;
    is_transposed_ = desc.op == Op::kConvTranspose;
    window_ = {.in = is_transposed_ ? height() : desc.input[0],
               .out = is_transposed_ ? desc.input[0] : height(),
               .kernel = desc.kernel[0],
               .stride = desc.stride[0],
               .dilation = desc.dilation[0],
               .pad = desc.pad[0]};
    // Every row of the result must need a row of the input.
    const int64_t pad_end = (*desc.pad_end)[0];
    if (is_transposed_) {
        if (window_.extent() < window_.stride || window_.pad < 0 || window_.overhang() < 0) {
            return false;
        }
    } else if (window_.pad >= window_.extent() || window_.origin(height() - 1) >= window_.in ||
               pad_end < 0) {
        return false;
    }
    // A band at the border must hold the rows that its padding repeats.
    if (desc.pad_with == Padding::kCircular ||
        (desc.pad_with != Padding::kZeros &&
         2 * std::max(window_.pad, pad_end) >= window_.extent())) {
        return false;
    }

    const int64_t depth = is_pool ? 1 : desc.in_channels / desc.groups;
    const int64_t taps = element_count({desc.kernel.begin(), desc.kernel.begin() + desc.rank});
    work_per_row_ = elements_of_row(result().dims) * static_cast<double>(taps) *
                    (depth == 1 ? kWorkPerLoadedTap : static_cast<double>(depth));
    double strides = 1;
    for (int64_t i = 0; i < desc.rank; ++i) strides *= static_cast<double>(desc.stride[i]);
    if (is_transposed_) work_per_row_ /= strides;
    has_long_kernel_ = !is_pool && static_cast<double>(taps) >= kLongKernelTaps * strides;
    if (!is_pool) weight_bytes_ = taps * depth * desc.out_channels * size_of(desc.dtype);
    return true;
}

// The samples and the rows are the outermost axes.
bool BandableStep::adopt_rows(const Shape& domain, const Shape& reduced_axes, int instructions,
                              const BandableStep* before) {
    if (domain.size() < 2) return false;
    const Shape order = order_of_domain(domain, step_.operands);
    const Shape sizes = permuted(domain, order);
    const size_t sample_axes = count_sample_axes(sizes, before);
    if (sample_axes == 0 && domain.size() == kMaxRank) return false;
    Shape is_reduced(domain.size());
    for (const int64_t axis : reduced_axes) is_reduced[axis] = domain[axis] > 1 ? 1 : 0;
    is_reduced = permuted(is_reduced, order);
    if (std::count(is_reduced.begin(), is_reduced.begin() + sample_axes + 1, 1) > 0) return false;

    const int64_t sample_count = element_count({sizes.begin(), sizes.begin() + sample_axes});
    domain_ = as_banded(sizes, sample_axes, sample_count);
    is_reduced = as_banded(is_reduced, sample_axes, 0);
    for (int64_t axis = 0; axis < std::ssize(domain_); ++axis) {
        if (is_reduced[axis] != 0 && domain_[axis] > 1) reduced_axes_.push_back(axis);
    }
    rearranged_.reserve(step_.operands.size());
    for (const TensorView& operand : step_.operands) {
        TensorView view = operand.with_rank(domain.size()).transposed(order);
        TensorView of_samples = view;
        of_samples.dims = {sizes.begin(), sizes.begin() + sample_axes};
        of_samples.strides.resize(sample_axes);
        const std::optional<TensorView> merged = of_samples.reshaped({sample_count});
        if (!merged) return false;
        view.dims[sample_axes] = sizes[sample_axes];
        view.dims = as_banded(view.dims, sample_axes, sample_count);
        view.strides = as_banded(view.strides, sample_axes, merged->strides[0]);
        rearranged_.push_back(view);
    }
    window_.in = height();
    work_per_row_ = kWorkPerLoadedTap * std::max(instructions - 2, 1) * elements_of_row(domain_);
    return true;
}

Range BandableStep::source_rows(Range result_rows) const {
    if (resampling_) {
        // A position that falls on a pixel has one tap, where its neighbours have all of theirs.
        const int64_t margin = resampling_->interpolation == Interpolation::kCubic ? 1 : 0;
        const SourceTaps first = resampling_->taps(result_rows.begin);
        const SourceTaps last = resampling_->taps(result_rows.end - 1);
        return intersect({first.positions[0] - (first.count == 1 ? margin : 0),
                          last.positions[last.count - 1] + 1 + (last.count == 1 ? margin : 0)},
                         {0, resampling_->in});
    }
    if (is_transposed_) {
        return landing_in({result_rows.begin - window_.extent() + 1, result_rows.end}, -window_.pad,
                          window_.stride, {0, window_.out});
    }
    return intersect(
        {window_.origin(result_rows.begin), window_.origin(result_rows.end - 1) + window_.extent()},
        {0, window_.in});
}

int64_t BandableStep::padding_before(Range result_rows, Range source) const {
    if (is_transposed_) return result_rows.begin - window_.origin(source.begin);
    return source.begin - window_.origin(result_rows.begin);
}

BandableStep::CutSizes BandableStep::sizes_of_cut(Range result_rows) const {
    const Range source = source_rows(result_rows);
    return {result_rows.size(), source.size(),
            resampling_ ? result_rows.begin : padding_before(result_rows, source)};
}

void BandableStep::cut_problem(ProblemDesc& desc, Range result_rows) const {
    const Range source = source_rows(result_rows);
    const Range windows = is_transposed_ ? source : result_rows;
    const Range image = is_transposed_ ? result_rows : source;
    desc.batch = 1;
    desc.input[0] = source.size();
    desc.pad[0] = padding_before(result_rows, source);
    (*desc.pad_end)[0] = window_.origin(windows.end - 1) + window_.extent() - image.end;
    desc.output_padding[0] = 0;
}

ScheduledStep BandableStep::cut(Range result_rows) const {
    ScheduledStep step = step_;
    if (!rearranged_.empty()) step.operands = rearranged_;
    for (size_t i = 0; i < step.operands.size(); ++i) {
        if (step.operands[i].rank() > kRowAxis) step.operands[i].dims[kSampleAxis] = 1;
        if (has_rows(i)) step.operands[i].dims[kRowAxis] = rows_of(i, result_rows).size();
    }
    std::visit(Overloaded{[&](LayerStep& layer) {
                              cut_problem(layer.desc, result_rows);
                              describe_operands(step.operands, layer);
                          },
                          [&](RowStep& rows) {
                              rows.domain = domain_;
                              rows.domain[kSampleAxis] = 1;
                              rows.domain[kRowAxis] = result_rows.size();
                              rows.axes = reduced_axes_;
                          },
                          [](LookupStep&) {},
                          [&](ResampleStep& resample) {
                              resample.axes[0].out = result_rows.size();
                              resample.axes[0].first_result = result_rows.begin;
                              resample.axes[0].first_source = source_rows(result_rows).begin;
                          }},
               step.kind);
    return step;
}

}  // namespace convops::graph
