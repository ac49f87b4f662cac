// The sum or maximum over whole planes: the core of global pooling and of the bias gradient. Planes
// are taken in chunks short enough to be summed plainly, and the chunks' sums are added in double.
#pragma once

#include "cpu/data/input_stage.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class PlaneReducer {
public:
    // With `over_batch`, all the images make one total for each channel.
    PlaneReducer(const Isa& isa, const Tensor& tensor, const Request& request, bool over_batch);

    Requirements requirements() const;

    // Calls finish(totals, box) for boxes of channels of one result each, from any worker.
    template <class Finish>
    void run(const void* data, Reduction reduction, std::byte* workspace, const Queue& queue,
             Finish finish) const {
        const int64_t parts = partition_.boxes();
        auto* partials = reinterpret_cast<double*>(workspace + scheduler_.workspace_bytes());
        const auto finish_box = [&](const Task& task, const double* from, int64_t count,
                                    std::byte* scratch) {
            const Box box =
                Box::whole({1, 1, 1, 1, 1}).moved_by({task.copy}).with(kC, task.box[kC]);
            finish(combine(from, count, box[kC].size(), reduction, scratch), box);
        };
        scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
            return [&, scratch](int64_t index) {
                const Task task = partition_.task(index);
                double* totals =
                    parts == 1 ? long_totals_.in(scratch) : partials + index * most_channels_;
                reduce(View::of(tensor_, data), task.box.moved_by({task.copy}), reduction, totals,
                       scratch);
                if (parts == 1) finish_box(task, totals, 1, scratch);
            };
        });
        for (int64_t index = 0; parts > 1 && index < partition_.tasks(); index += parts) {
            finish_box(partition_.task(index), partials + index * most_channels_, parts, workspace);
        }
    }

private:
    bool is_interleaved() const { return tensor_.strides[kC] == 1; }
    int64_t chunk_pixels() const;
    Cycles cycles() const;
    Work work(bool over_batch) const;
    void reduce_pixels(Matrix from, int64_t pixels, int64_t channels, Reduction reduction,
                       double* totals, std::byte* scratch) const;
    void reduce(const View& operand, const Box& box, Reduction reduction, double* totals,
                std::byte* scratch) const;
    RealArray combine(const double* partials, int64_t count, int64_t channels, Reduction reduction,
                      std::byte* scratch) const;

    const Isa& isa_;
    const Tensor& tensor_;
    CpuHardware cpu_;
    InputStage input_;
    Partition partition_;
    int64_t most_channels_;
    Scratch::Reals totals_;
    Scratch::Array<double> long_totals_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
