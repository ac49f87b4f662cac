// The families that run forward and backward-data convolution as an indirect GEMM. They differ in
// their micro-kernel, their order of passes, and the layers that they are for.
#pragma once

#include "cpu/families/conv/igemm_box.hpp"

namespace convops::cpu {

class IgemmConv {
public:
    using Scope = Verdict (*)(const Problem& problem, const IgemmKernel& kernel);

    static Verdict for_any_layer(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_dense(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_pointwise(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_few_inputs(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_small_images(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_several_taps(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_few_outputs(const Problem& problem, const IgemmKernel& kernel);
    static Verdict for_narrow_groups(const Problem& problem, const IgemmKernel& kernel);

    struct Config {
        Scope scope;
        IgemmKernel kernel;
        PassOrder order = PassOrder::kByRegion;
        double block_scale = 1;  // any other is left to tuning
    };

    static Verdict check(const Request& request, const Config& config);
    static TimeBound time_bound(const Request& request, const Config& config);

    IgemmConv(const Request& request, const Config& config);

    Verdict check_blocking() const;
    Requirements requirements() const;
    double packing_cycles() const { return op_.panels().packing_cycles(); }
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    Work work(const Request& request) const;

    Problem problem_;
    bool packs_on_each_run_;
    bool unproven_;
    IgemmBox op_;
    int64_t packed_format_;
    Partition partition_;
    TaskScheduler scheduler_;
};

}  // namespace convops::cpu
