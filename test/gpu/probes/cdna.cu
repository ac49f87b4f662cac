#include "gpu/platform/matrix_primitives.hpp"
#include "kernel.hpp"

namespace convops::gpu {
namespace {

template <class T, int kSums = 4>
struct Mfma : ProbeKernel<64> {
    CONVOPS_DEVICE static void run(const Params& p) {
        using Terms = Vector<T, kMfmaTerms<T>>;
        Vector<SumOf<T>, kSums> sums{{1, 2, 3, 4}};
        mfma<T>(sums, given<Terms>(p, 0), given<Terms>(p, 1));
        answer(p, sums);
    }
};

}  // namespace

void add_cdna_probes(Probes& probes) {
    probes.push_back({"mfma_f32", "cdna", DType::kF32, kernel_of<Mfma<float>>()});
    probes.push_back({"mfma_f16", "cdna", DType::kF16, kernel_of<Mfma<Half>>()});
    probes.push_back({"mfma_bf16", "cdna", DType::kBF16, kernel_of<Mfma<BFloat16>>()});
    probes.push_back({"mfma_32x32_f32", "cdna", DType::kF32, kernel_of<Mfma<float, 16>>()});
    probes.push_back({"mfma_32x32_f16", "cdna", DType::kF16, kernel_of<Mfma<Half, 16>>()});
    probes.push_back({"mfma_32x32_bf16", "cdna", DType::kBF16, kernel_of<Mfma<BFloat16, 16>>()});
    probes.push_back({"mfma_32x32_s8", "cdna", DType::kS8, kernel_of<Mfma<int8_t, 16>>()});
}

}  // namespace convops::gpu
