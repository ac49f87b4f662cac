// The arguments of the kernels that sample an image for a deformable convolution. All that is
// not an integer is one of the instruction set's reals, and pitches count those.
#pragma once

#include "cpu/kernels/args/contract.hpp"

namespace convops::cpu {

// No position of a tap, and no size of an image, may pass this.
inline constexpr int32_t kMostSampleReach = 1 << 29;

// One tap's samples for some pixels of y, in adjacent channels that share their offsets.
struct SampleArgs {
    const void* x;  // the first channel of the first image. All its pixels are evenly spaced
    int64_t x_pitch;
    int32_t height;
    int32_t width;
    int64_t channels;
    const void* zeros;  // one for each channel, which stand for a pixel outside the image

    // These arrays have a value for each pixel, and can be read in whole vectors.
    int64_t pixels;
    const int32_t* images;  // the pixels of x that come before its image
    const int32_t* rows;    // where its window starts
    const int32_t* columns;
    const void* row_offsets;
    const void* column_offsets;
    const void* mask;  // or null
    int32_t tap_row;   // from the start of the window
    int32_t tap_column;

    void* samples;  // [pixel][channel]
    int64_t samples_pitch;
};

// Where the gradients of those samples go.
struct SampleGradients {
    void* x;  // it is added to, and has the pixels of SampleArgs::x
    int64_t x_pitch;
    void* discarded;  // room for the channels of a pixel outside the image
    // These sum over the channels, and have a value for each pixel.
    void* row_offsets;
    void* column_offsets;
    void* mask;
};

struct SamplingKernels {
    void (*sample)(const SampleArgs& args);
    // Here args.samples holds their gradients.
    void (*backpropagate)(const SampleArgs& args, const SampleGradients& to);
};

}  // namespace convops::cpu
