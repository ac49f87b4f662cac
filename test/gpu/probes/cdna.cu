#include "gpu/platform/matrix_primitives.hpp"
#include "kernel.hpp"

namespace convops::gpu {
namespace {

template <class T>
struct Mfma : ProbeKernel<64> {
    CONVOPS_DEVICE static void run(const Params& p) {
        using Terms = Vector<T, kMfmaTerms<T>>;
        Vector<float, 4> sums{{1, 2, 3, 4}};
        mfma<T>(sums, given<Terms>(p, 0), given<Terms>(p, 1));
        answer(p, sums);
    }
};

}  // namespace

void add_cdna_probes(Probes& probes) {
    probes.push_back({"mfma_f32", "cdna", DType::kF32, kernel_of<Mfma<float>>()});
    probes.push_back({"mfma_f16", "cdna", DType::kF16, kernel_of<Mfma<Half>>()});
    probes.push_back({"mfma_bf16", "cdna", DType::kBF16, kernel_of<Mfma<BFloat16>>()});
}

}  // namespace convops::gpu
