// The sum or maximum over whole planes, for a block of channels: the core of global pooling and of
// the bias gradient. Planes are taken in chunks short enough to be summed plainly, and the
// chunks' sums are added in double.
#pragma once

#include <utility>

#include "core/base/compensated_sum.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/model/cost.hpp"
#include "cpu/schedule/tiling.hpp"

namespace convops::cpu {

class PlaneReducer {
public:
    // `copies` is how many tasks there are for each block of channels.
    PlaneReducer(const Isa& isa, const Tensor& tensor, const Options& options, int64_t copies)
        : isa_(isa), tensor_(tensor), interleaved_(tensor.strides[kC] == 1) {
        constexpr int64_t kChunkFloats = 8192;
        const int64_t workers = workers_for(cycles(), options);
        const int64_t fair = ceil_div(tensor.channels(), ceil_div(workers, copies));
        const int64_t planes =
            std::clamp<int64_t>(kChunkFloats / tensor.plane_size(), 4, kMaxChannels);
        block_ = std::min(round_up(fair, interleaved_ ? isa.lanes : 1),
                          interleaved_ ? kMaxChannels : planes);
        // Along a plane, each lane has a sum of its own, and the lanes are added in a tree.
        const int64_t chunk_pixels =
            interleaved_ ? kMostPlainTerms : kMostPlainTerms / 2 * isa.lanes;
        chunks_ = Tiling({1, 1, tensor.dims[kD], tensor.dims[kH], tensor.dims[kW]}, chunk_pixels);

        // Direct reading needs a plane's pixels at one regular step.
        int64_t step = 0;
        int64_t expected = 0;
        direct_ = tensor.dtype == DType::kF32;
        for (const Dim dim : {kW, kH, kD}) {
            if (tensor.dims[dim] == 1) continue;
            if (expected == 0) step = expected = tensor.strides[dim];
            direct_ &= tensor.strides[dim] == expected && expected != 0;
            expected *= tensor.dims[dim];
        }
        direct_ &= interleaved_ || step == 1;
        pixel_step_ = step;

        Scratch scratch;
        totals_ = scratch.reserve<float>(block_);
        long_sums_ = scratch.reserve<double>(block_);
        if (!direct_) staged_ = scratch.reserve<float>(block_ * pixel_count(chunks_.largest()));
        scheduler_ = TaskScheduler(workers, copies * blocks(), scratch);
    }

    const TaskScheduler& scheduler() const { return scheduler_; }
    int64_t blocks() const { return ceil_div(tensor_.channels(), block_); }

    double cycles() const {
        return streaming_cycles(tensor_) / 2 + real(tensor_.size()) / real(isa_.lanes);
    }

    Range channels(int64_t block) const {
        return {block * block_, std::min((block + 1) * block_, tensor_.channels())};
    }

    // Returns one total for each channel, in the worker's scratch memory.
    float* reduce(const void* data, Range images, Range channels, Reduction reduction,
                  std::byte* scratch) const {
        float* totals = totals_.in(scratch);
        std::fill_n(totals, channels.size(), reduction == Reduction::kSum ? 0 : -INFINITY);
        const bool is_long = reduction == Reduction::kSum && images.size() * chunks_.count() > 1;
        double* long_sums = long_sums_.in(scratch);
        if (is_long) std::fill_n(long_sums, channels.size(), 0.0);
        const View operand = View::of(tensor_, data);
        for (int64_t n = images.begin; n < images.end; ++n) {
            for (int64_t chunk = 0; chunk < chunks_.count(); ++chunk) {
                const Box box = chunks_.box(chunk).with(kN, {n, n + 1}).with(kC, channels);
                View view = operand;
                if (!direct_) {
                    view = interleaved_
                               ? View::interleaved(staged_.in(scratch), box, channels.size())
                               : View::planar(staged_.in(scratch), box);
                    stage(isa_, operand, view, box);
                }
                float* first = view.floats(box.first());
                const int64_t pixels = pixel_count(box.sizes());
                if (interleaved_) {
                    const int64_t pitch = direct_ ? pixel_step_ : channels.size();
                    isa_.reduce_columns({first, pitch, pixels, channels.size()}, reduction, totals);
                } else {
                    isa_.reduce_rows({first, view.strides[kC], channels.size(), pixels}, reduction,
                                     totals);
                }
                for (int64_t c = 0; is_long && c < channels.size(); ++c) {
                    long_sums[c] += std::exchange(totals[c], 0.0F);
                }
            }
        }
        if (is_long) std::copy_n(long_sums, channels.size(), totals);
        return totals;
    }

private:
    static constexpr int64_t kMaxChannels = 512;

    const Isa& isa_;
    const Tensor& tensor_;
    bool interleaved_;
    bool direct_;
    int64_t pixel_step_;
    int64_t block_;
    Tiling chunks_;
    Scratch::Array<float> totals_;
    Scratch::Array<double> long_sums_;
    Scratch::Array<float> staged_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
