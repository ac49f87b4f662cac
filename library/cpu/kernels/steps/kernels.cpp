// The kernels of a graph's steps. This file is compiled once for each instruction set, with no
// contraction of products and sums but where it says fma.
#include "cpu/kernels/steps/maps.hpp"
#include "cpu/kernels/steps/reductions.hpp"
#include "cpu/kernels/steps/resample.hpp"
#include "cpu/kernels/steps/totals.hpp"

namespace convops::cpu::CONVOPS_ISA {

using reductions::accumulate;
using reductions::across;
using reductions::down;
using reductions::finish;

extern const CodeKernels kCodeKernels;

extern constinit const GraphKernels kGraphKernels = {
    .map = find_map<>,
    .activate = activate_tile,
    .chain = find_chain<>,
    .exp_of_difference = {exp_of_difference<0>, exp_of_difference<1>},
    .spread = spread,
    .repeat = repeat,
    .reductions = {.across = {across<kSumStatistic>, across<kMaxStatistic>, across<kMinStatistic>,
                              across<kMoments>, across<kDot>},
                   .down = {down<kSumStatistic>, down<kMaxStatistic>, down<kMinStatistic>,
                            down<kMoments>, down<kDot>},
                   .accumulate = {accumulate<kSumStatistic>, accumulate<kMaxStatistic>,
                                  accumulate<kMinStatistic>, accumulate<kMoments>},
                   .finish = {finish<kSumStatistic>, finish<kMaxStatistic>, finish<kMinStatistic>,
                              finish<kMoments>}},
    .blend = blend,
    .resample_pixels = resample_pixels,
    .copy_pixels = copy_pixels,
    .resample_lanes = resample_lanes,
    .codes = &kCodeKernels,
};

}  // namespace convops::cpu::CONVOPS_ISA
