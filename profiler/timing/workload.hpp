// A layer's operands, filled with random data, and a plan that is ready to run on them. There may
// be several sets of the operands, all with the same values.
#pragma once

#include "problems/layer_case.hpp"

namespace profiler {

class Workload {
public:
    // Makes as many sets as add up to `rotation_bytes`, and at least one.
    Workload(const convops::Context& context, const LayerCase& layer, convops::Plan plan,
             int64_t rotation_bytes);

    void run(void* stream, int64_t set) const;

    // Runs another plan of the same problem, with plain weights, on the first set.
    void run_instead(const convops::Plan& other) const;

    // Null for a role that the problem does not use. Max pooling's backward also has the input and
    // output of its forward pass.
    void* data(int64_t role, int64_t set = 0) const { return sets_.at(set).at(role); }

    int64_t sets() const { return std::ssize(sets_); }
    const convops::Context& context() const { return context_; }
    const convops::Plan& plan() const { return plan_; }
    const convops::Problem& problem() const { return problem_; }

    // Stretches from all over the first set's result: enough to compare two libraries by, and
    // little to download.
    std::vector<float> result_sample() const;

    // Fills them with NaN, or with ones for integers, so that a later run is seen to write them.
    void erase_result_sample() const;

private:
    // The sets of one operand, end to end.
    struct Slab {
        convops::Memory memory;
        int64_t set_bytes;
    };

    struct Stretch {
        char* data;
        int64_t bytes;
        int32_t dtype;
    };

    std::vector<Stretch> result_stretches() const;
    const Slab& add_slab(int64_t role, int64_t bytes, int64_t offset);
    void add_operand(int64_t role, bool random);
    void set_quantization(const LayerCase& layer) const;
    void spread_indices() const;
    void find_indices(const LayerCase& layer);

    convops::Context context_;
    convops::Problem problem_;
    convops::Plan plan_;
    convops::Memory workspace_;
    std::vector<Slab> slabs_;
    std::vector<std::array<void*, kRoleCount>> sets_;
};

}  // namespace profiler
