#include "gpu/platform/matrix_primitives.hpp"
#include "kernel.hpp"

namespace convops::gpu {
namespace {

template <class T>
struct Wmma : ProbeKernel<32> {
    CONVOPS_DEVICE static void run(const Params& p) {
        using Terms = Vector<T, 16>;
        const char* own = p.input + thread_index() % 16 * sizeof(Terms);
        Vector<SumOf<T>, 8> sums{{1, 2, 3, 4}};
        wmma<T>(sums, load_global<Terms>(own), load_global<Terms>(own + 16 * sizeof(Terms)));
        answer(p, sums);
    }
};

}  // namespace

void add_rdna3_probes(Probes& probes) {
    probes.push_back({"wmma_f16", "rdna3", DType::kF16, kernel_of<Wmma<Half>>()});
    probes.push_back({"wmma_bf16", "rdna3", DType::kBF16, kernel_of<Wmma<BFloat16>>()});
    probes.push_back({"wmma_s8", "rdna3", DType::kS8, kernel_of<Wmma<int8_t>>()});
}

}  // namespace convops::gpu
