// Lp pooling is a sum pool between two powers, box by box in cache. Its gradient makes the sums
// again, turns y into each window's share, and spreads those as the gradient of a sum pool does.
#pragma once

#include "cpu/families/pool/separable_box.hpp"
#include "cpu/kernels/args/powers.hpp"
#include "cpu/schedule/task_scheduler.hpp"

namespace convops::cpu {

class LpPool {
public:
    struct Config : SeparableBox::Config {
        void (*apply_powers)(const PowerArgs& args);
    };

    static Verdict check(const Request& request, const Config& config);

    LpPool(const Request& request, const Config& config);

    Requirements requirements() const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const Isa& isa() const { return *config_.kernel.isa; }
    const Tensor& input() const { return problem_.writes_x() ? problem_.forward_x : problem_.x; }
    double power_cycles(double exponent) const;  // for each element
    bool sums_rows() const;
    Work work() const;

    // A box with no gaps, so that its elements are one array.
    View dense(RealArray data, const Box& box) const;
    // The box where it lies in an operand, if it has that form there.
    std::optional<View> in_place(const Tensor& tensor, const void* data, const Box& box) const;
    View staged(const Tensor& tensor, const void* data, const Box& box, RealArray to) const;
    View fetch_input(const void* x, const Box& box, std::byte* scratch) const;
    View open_result(const Buffers& buffers, const Box& box, RealArray room) const;
    void finish(const Buffers& buffers, const View& values, const Box& box) const;
    void apply(PowerForm form, double exponent, const View& bases, const View& targets,
               const Box& box) const;
    void scale_short_windows(const View& values, const Box& windows) const;
    void sum_powers(const void* x, const View& sums, const Box& windows, std::byte* scratch) const;
    void pool(const Box& box, const Buffers& buffers, std::byte* scratch) const;
    void backpropagate(const Box& box, const Buffers& buffers, std::byte* scratch) const;

    const Problem& problem_;
    Config config_;
    CpuHardware cpu_;
    Problem sums_problem_;
    Problem spread_problem_;
    SeparableBox sums_;
    std::optional<SeparableBox> spread_;
    Partition partition_;
    Scratch::Reals x_;
    Scratch::Reals window_sums_;
    Scratch::Reals shares_;
    Scratch::Reals gradients_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
