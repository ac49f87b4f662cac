#include "cpu/families/deform/sample_stage.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {
namespace {

int64_t channels_per_offset_group(const Problem& problem) {
    return problem.x.channels() / problem.offset_groups();
}

}  // namespace

Verdict check_sampleable(const Problem& problem) {
    if (const Verdict verdict = check_tileable(problem); !verdict) return verdict;
    if (pixel_count(problem.x.dims) > INT32_MAX) return refuse("needs fewer than 2^31 pixels");
    for (const Axis& axis : problem.axes) {
        if (axis.in + std::abs(axis.pad) + std::abs(axis.overhang()) >= kMostSampleReach) {
            return refuse("needs padded rows and columns of fewer than 2^29 pixels");
        }
    }
    return accept();
}

bool suits_sampling(const Tensor& tensor) {
    const auto follows = [&](Dim dim, int64_t pixels) {
        return tensor.dims[dim] == 1 || tensor.strides[dim] == pixels * tensor.strides[kW];
    };
    return tensor.dtype == real_dtype(tensor.dtype) && is_contiguous(tensor, kC) &&
           follows(kH, tensor.dims[kW]) && follows(kN, tensor.plane_size());
}

Range offset_groups_of(const Problem& problem, Range channels) {
    const int64_t size = channels_per_offset_group(problem);
    return {channels.begin / size, ceil_div(channels.end, size)};
}

Range channels_of_offset_group(const Problem& problem, int64_t group) {
    const int64_t size = channels_per_offset_group(problem);
    return {group * size, (group + 1) * size};
}

View planes_view(RealArray data, const Box& box, int64_t pitch) {
    const int64_t width = box[kW].size();
    return View::local(data, box, {box[kH].size() * width, pitch, 0, width, 1});
}

double SampleStage::cycles(int64_t channels) const {
    constexpr double kSampleCycles = 12;  // to stage its offsets, and to find its corners
    constexpr double kSampleVectorCycles = 3;
    const int64_t run = std::min(channels, channels_per_offset_group(problem_));
    const double runs = real(pixel_count(problem_.y.dims)) * real(problem_.taps()) *
                        real(ceil_div(problem_.x.channels(), run));
    return runs * (kSampleCycles + real(ceil_div(run, isa_.lanes)) * kSampleVectorCycles);
}

void SampleStage::reserve(Scratch& scratch, int64_t pixels, int64_t channels) {
    const int64_t straddled = ceil_div(channels - 1, channels_per_offset_group(problem_)) + 1;
    plane_pitch_ = spread_step(pixels);
    planes_ = std::min(straddled, problem_.offset_groups()) * problem_.taps();
    origins_ = scratch.reserve<int32_t>(3 * plane_pitch_);
    offsets_ = scratch.reserve_reals(isa_, 2 * planes_ * plane_pitch_);
    if (problem_.mask.present()) mask_ = scratch.reserve_reals(isa_, planes_ * plane_pitch_);
    zeros_ = scratch.reserve_reals(isa_, channels);
}

Verdict SampleStage::check_blocking() const {
    return check_staged_bytes(3 * real(planes_) * real(plane_pitch_ * isa_.real_bytes()));
}

void SampleStage::stage_planes(const View& operand, const Box& box, Range channels,
                               RealArray planes) const {
    const Box part = box.with(kC, channels);
    stage(isa_, operand, planes_view(planes, part, plane_pitch_), part);
}

SampleStage::Sampler::Sampler(const SampleStage& stage, const Buffers& buffers, const View& x,
                              const Box& box, std::byte* scratch)
    : stage_(stage), x_(x), first_image_(box[kN].begin) {
    const Problem& problem = stage.problem_;
    const Axis& height = problem.axes[1];
    const Axis& width = problem.axes[2];
    const Range groups = offset_groups_of(problem, box[kC]);
    first_group_ = groups.begin;

    const Range samples{groups.begin * problem.taps(), groups.end * problem.taps()};
    offsets_ = stage.offsets_.in(scratch);
    stage.stage_planes(View::of(problem.offsets, buffers.offsets), box,
                       {2 * samples.begin, 2 * samples.end}, offsets_);
    if (problem.mask.present()) {
        mask_ = stage.mask_.in(scratch);
        stage.stage_planes(View::of(problem.mask, buffers.mask), box, samples, mask_);
    }
    stage.zeros_.in(scratch).clear(box[kC].size());

    int32_t* images = stage.origins_.in(scratch);
    int32_t* rows = images + stage.plane_pitch_;
    int32_t* columns = rows + stage.plane_pitch_;
    std::fill_n(images, 3 * stage.plane_pitch_, 0);  // so that no spare lane overflows
    int64_t pixels = 0;
    for_each_row(box, [&](const Coord& at) {
        for (int64_t w = box[kW].begin; w < box[kW].end; ++w, ++pixels) {
            images[pixels] = static_cast<int32_t>((at[kN] - first_image_) * problem.x.plane_size());
            rows[pixels] = static_cast<int32_t>(height.origin(at[kH]));
            columns[pixels] = static_cast<int32_t>(width.origin(w));
        }
    });
    args_ = {.x_pitch = x.strides[kW],
             .height = static_cast<int32_t>(height.in),
             .width = static_cast<int32_t>(width.in),
             .zeros = stage.zeros_.in(scratch).data(),
             .pixels = pixels,
             .images = images,
             .rows = rows,
             .columns = columns};
}

SampleArgs SampleStage::Sampler::args_for(int64_t tap, Range channels, RealArray samples,
                                          int64_t pitch) const {
    const Problem& problem = stage_.problem_;
    const int64_t group = offset_groups_of(problem, channels).begin;
    const int64_t plane = (group - first_group_) * problem.taps() + tap;
    const int64_t row_taps = problem.axes[2].kernel;
    SampleArgs args = args_;
    args.x = x_.address({first_image_, channels.begin});
    args.channels = channels.size();
    args.row_offsets = (offsets_ + 2 * plane * stage_.plane_pitch_).data();
    args.column_offsets = (offsets_ + (2 * plane + 1) * stage_.plane_pitch_).data();
    if (mask_.data()) args.mask = (mask_ + plane * stage_.plane_pitch_).data();
    args.tap_row = static_cast<int32_t>(tap / row_taps * problem.axes[1].dilation);
    args.tap_column = static_cast<int32_t>(tap % row_taps * problem.axes[2].dilation);
    args.samples = samples.data();
    args.samples_pitch = pitch;
    return args;
}

void SampleStage::Sampler::sample(int64_t tap, Range channels, RealArray samples,
                                  int64_t pitch) const {
    const Range groups = offset_groups_of(stage_.problem_, channels);
    for (int64_t group = groups.begin; group < groups.end; ++group) {
        const Range run = intersect(channels, channels_of_offset_group(stage_.problem_, group));
        stage_.kernels_.sample(args_for(tap, run, samples + (run.begin - channels.begin), pitch));
    }
}

void SampleStage::Sampler::backpropagate(int64_t tap, Range channels, RealArray gradients,
                                         int64_t pitch, const SampleGradients& to) const {
    stage_.kernels_.backpropagate(args_for(tap, channels, gradients, pitch), to);
}

}  // namespace convops::cpu
