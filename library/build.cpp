// What this build is made of: its instruction sets and its GPU back end.
#include "core/catalog/build.hpp"

#include "core/base/error.hpp"
#include "cpu/families/catalog.hpp"
#include "cpu/runtime/device.hpp"
#include "gpu/families.hpp"

CONVOPS_DECLARE_ISA(baseline)
CONVOPS_DECLARE_F64_EXTENSION(baseline_f64)
CONVOPS_DECLARE_ISA(avx2)
CONVOPS_DECLARE_F64_EXTENSION(avx2_f64)
CONVOPS_DECLARE_DOT_EXTENSION(avxvnni, avx2)
CONVOPS_DECLARE_ISA(avx512)
CONVOPS_DECLARE_F64_EXTENSION(avx512_f64)
CONVOPS_DECLARE_DOT_EXTENSION(avx512vnni, avx512)
CONVOPS_DECLARE_BF16_EXTENSION(avx512bf16)
CONVOPS_DECLARE_AMX_EXTENSION(amxint8)
CONVOPS_DECLARE_AMX_EXTENSION(amxbf16)
CONVOPS_DECLARE_ISA(neon)
CONVOPS_DECLARE_F64_EXTENSION(neon_f64)
CONVOPS_DECLARE_DOT_EXTENSION(neondot, neon)
CONVOPS_DECLARE_TABLES(neoni8mm, .isa = kIsa, .int8 = kInt8Kernels)
CONVOPS_DECLARE_BF16_EXTENSION(neonbf16)
CONVOPS_DECLARE_TABLES(neonbfmmla, .isa = kIsa, .igemm = kIgemmKernels)

namespace convops::core {
namespace {

// From the narrowest up.
constexpr std::array kCpuTables = {
    &cpu::baseline::kTables,   &cpu::baseline_f64::kTables,
#ifdef CONVOPS_HAS_AVX2
    &cpu::avx2::kTables,       &cpu::avx2_f64::kTables,     &cpu::avxvnni::kTables,
#endif
#ifdef CONVOPS_HAS_AVX512
    &cpu::avx512::kTables,     &cpu::avx512_f64::kTables,   &cpu::avx512vnni::kTables,
    &cpu::avx512bf16::kTables, &cpu::amxint8::kTables,      &cpu::amxbf16::kTables,
#endif
#ifdef CONVOPS_HAS_NEON
    &cpu::neon::kTables,       &cpu::neon_f64::kTables,     &cpu::neondot::kTables,
    &cpu::neoni8mm::kTables,   &cpu::neonbf16::kTables,     &cpu::neonbfmmla::kTables,
#endif
};

}  // namespace

const Catalog& built_catalog() {
    // Never destroyed, so that plans may still run while the process exits.
    static const Catalog* const catalog = [] {
        auto made = std::make_unique<Catalog>();
        cpu::add_generic_instances(*made);
        for (const cpu::Tables* tables : kCpuTables) cpu::add_tuned_instances(*made, *tables);
        gpu::add_instances(*made);
        return made.release();
    }();
    return *catalog;
}

int64_t count_devices(Backend backend) {
    if (backend == Backend::kCpu) return 1;
    return gpu::has_backend(backend) ? gpu::count_gpus(backend) : 0;
}

std::shared_ptr<const Device> open_device(Backend backend, int64_t index) {
    if (gpu::has_backend(backend)) return gpu::open_gpu(backend, index);
    if (backend != Backend::kCpu) {
        fail(Status::kNoDevice, "this build of libconvops has no {} back end",
             kBackendNames[static_cast<size_t>(backend)]);
    }
    if (index != 0) {
        fail(Status::kNoDevice, "device cpu:{} does not exist: there is one CPU device", index);
    }
    std::array<const cpu::Isa*, kCpuTables.size()> isas{};
    std::ranges::transform(kCpuTables, isas.begin(), [](const cpu::Tables* t) { return &t->isa; });
    return cpu::open_cpu(isas);
}

}  // namespace convops::core
