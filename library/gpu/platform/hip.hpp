// The primitives of gpu/platform/primitives.hpp on AMD GPUs. They use the compiler's builtins
// alone, so the kernels need neither ROCm's device headers nor its device libraries.
#pragma once

#include <hip/hip_runtime_api.h>

#define CONVOPS_DEVICE __attribute__((device, always_inline)) inline
#define CONVOPS_UNROLL _Pragma("unroll")
#define CONVOPS_ROLLED _Pragma("nounroll")

namespace convops::gpu {

template <class Body>
__attribute__((global, amdgpu_flat_work_group_size(1, Body::kThreads))) void kernel_entry(
    const typename Body::Params params) {
    Body::run(params);
}

template <class Body>
const void* entry_of() {
    return reinterpret_cast<const void*>(&kernel_entry<Body>);
}

CONVOPS_DEVICE int thread_index() { return static_cast<int>(__builtin_amdgcn_workitem_id_x()); }
CONVOPS_DEVICE int block_size() { return __builtin_amdgcn_workgroup_size_x(); }
CONVOPS_DEVICE int warp_size() { return static_cast<int>(__builtin_amdgcn_wavefrontsize()); }

CONVOPS_DEVICE int block_index(int axis = 0) {
    if (axis == 0) return static_cast<int>(__builtin_amdgcn_workgroup_id_x());
    return static_cast<int>(axis == 1 ? __builtin_amdgcn_workgroup_id_y()
                                      : __builtin_amdgcn_workgroup_id_z());
}

CONVOPS_DEVICE int block_count(int axis = 0) {
    if (axis == 0) return static_cast<int>(__builtin_amdgcn_grid_size_x() / block_size());
    return static_cast<int>(axis == 1 ? __builtin_amdgcn_grid_size_y()
                                      : __builtin_amdgcn_grid_size_z());
}

CONVOPS_DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

CONVOPS_DEVICE void warp_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class V>
CONVOPS_DEVICE V shuffle_xor(V value, int mask) {
    const int source = (thread_index() & (warp_size() - 1)) ^ mask;
    return std::bit_cast<V>(__builtin_amdgcn_ds_bpermute(4 * source, std::bit_cast<int>(value)));
}

template <class V>
CONVOPS_DEVICE V load_global(const void* source) {
    return std::bit_cast<V>(*static_cast<const WordsOf<V>*>(source));
}

template <class V>
CONVOPS_DEVICE void store_global(void* target, const V& value) {
    *static_cast<WordsOf<V>*>(target) = std::bit_cast<WordsOf<V>>(value);
}

CONVOPS_DEVICE char* shared_memory() {
    extern __attribute__((shared, aligned(kVectorBytes))) char memory[];
    return memory;
}

template <class V>
CONVOPS_DEVICE V load_shared(int at) {
    return load_global<V>(shared_memory() + at);
}

template <class V>
CONVOPS_DEVICE void store_shared(int at, const V& value) {
    store_global(shared_memory() + at, value);
}

// These chips have no asynchronous copy, so it goes through registers at once.
template <int Bytes>
CONVOPS_DEVICE void copy_async(int at, const void* source, bool valid) {
    using Words = Vector<uint32_t, Bytes / 4>;
    store_shared(at, valid ? load_global<Words>(source) : Words{});
}

CONVOPS_DEVICE void commit_copies() {}

template <int N>
CONVOPS_DEVICE void wait_copies() {}

CONVOPS_DEVICE float widen(float x) { return x; }
CONVOPS_DEVICE float widen(BFloat16 x) { return to_float(x); }
CONVOPS_DEVICE float widen(Half x) { return std::bit_cast<_Float16>(x); }

template <class T>
CONVOPS_DEVICE T narrow(float x) {
    if constexpr (std::is_same_v<T, Half>) {
        return std::bit_cast<Half>(static_cast<_Float16>(x));
    } else {
        return from_float<T>(x);
    }
}

template <class T>
CONVOPS_DEVICE uint32_t narrow_pair(float low, float high) {
    return narrow<T>(low).bits | uint32_t{narrow<T>(high).bits} << 16;
}

template <class T>
CONVOPS_DEVICE uint32_t max_word(uint32_t a, uint32_t b) {
    auto larger = std::bit_cast<Vector<T, 4 / sizeof(T)>>(a);
    const auto other = std::bit_cast<decltype(larger)>(b);
    CONVOPS_UNROLL
    for (int i = 0; i < int{4 / sizeof(T)}; ++i) {
        const float value = widen(other[i]);
        if (value > widen(larger[i]) || value != value) larger[i] = other[i];
    }
    return std::bit_cast<uint32_t>(larger);
}

}  // namespace convops::gpu
