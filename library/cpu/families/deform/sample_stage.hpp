// The input stage of a deformable convolution. For a box of y's pixels, it makes the samples of one
// tap at a time as the rows of a matrix, which the kernels of plain convolutions then multiply.
#pragma once

#include "cpu/kernels/args/sampling.hpp"
#include "cpu/model/cost.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

// What every family of deformable convolution needs.
Verdict check_sampleable(const Problem& problem);

// Whether the sampling kernels can read, or add to, a tensor where it lies.
bool suits_sampling(const Tensor& tensor);

// The offset groups that some channels of x belong to.
Range offset_groups_of(const Problem& problem, Range channels);
Range channels_of_offset_group(const Problem& problem, int64_t group);

class SampleStage {
public:
    SampleStage(const Problem& problem, const Isa& isa, const SamplingKernels& kernels)
        : problem_(problem), isa_(isa), kernels_(kernels) {}

    // For all the samples, taken at most `channels` at a time.
    double cycles(int64_t channels) const;

    // For boxes of at most these many pixels of y and channels of x.
    void reserve(Scratch& scratch, int64_t pixels, int64_t channels);
    Verdict check_blocking() const;

    // One box, while it is being sampled. Its pixels are numbered in logical order.
    class Sampler {
    public:
        // `x` has the form that suits_sampling asks for, and holds the box's images and channels.
        Sampler(const SampleStage& stage, const Buffers& buffers, const View& x, const Box& box,
                std::byte* scratch);

        // Row p of the samples begins with the first of `channels` for pixel p.
        void sample(int64_t tap, Range channels, RealArray samples, int64_t pitch) const;

        // The reverse, for channels of one offset group.
        void backpropagate(int64_t tap, Range channels, RealArray gradients, int64_t pitch,
                           const SampleGradients& to) const;

    private:
        SampleArgs args_for(int64_t tap, Range channels, RealArray samples, int64_t pitch) const;

        const SampleStage& stage_;
        const View& x_;
        int64_t first_image_;
        int64_t first_group_;
        RealArray offsets_;
        RealArray mask_;
        SampleArgs args_;  // what is the same for all taps and channels
    };

private:
    // Copies `channels` of the offsets or the mask, each into a plane of all the box's pixels.
    void stage_planes(const View& operand, const Box& box, Range channels, RealArray planes) const;

    const Problem& problem_;
    const Isa& isa_;
    const SamplingKernels& kernels_;
    int64_t plane_pitch_ = 0;
    int64_t planes_ = 0;  // of the mask
    Scratch::Array<int32_t> origins_;
    Scratch::Reals offsets_;
    Scratch::Reals mask_;
    Scratch::Reals zeros_;
};

// Planes of a box's pixels, images included, that are `pitch` apart.
View planes_view(RealArray data, const Box& box, int64_t pitch);

}  // namespace convops::cpu
