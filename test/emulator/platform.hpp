// The primitives of gpu/platform/primitives.hpp on the host emulator.
#pragma once

#include <array>
#include <cstring>

#include "gpu/params/kernel.hpp"
#include "gpu/params/vector.hpp"

#define CONVOPS_DEVICE inline
#define CONVOPS_UNROLL
#define CONVOPS_ROLLED

namespace convops::emulator {

using Entry = void (*)(const void* params);

// Where the running fiber is. One launch runs at a time.
struct Position {
    int thread = 0;
    int threads = 0;
    int warp_size = 0;
    std::array<int, 3> block{};
    std::array<int, 3> blocks{};
};

extern Position position;

// A test can have one kind of instruction left out of every kernel, to see that it is missed.
enum class Omission {
    kNone,
    kBarrier,
    kWarpBarrier,
    kWaitCopies,
    kProxyFence,
    kWgmmaFence,
    kWgmmaWait,
    kWaitBarrier,
    kArrive,
};

inline Omission omitted = Omission::kNone;

void barrier();
void warp_barrier();
uint32_t shuffle_xor(uint32_t value, int mask);
const void* read_shared(int at, int bytes);
void* write_shared(int at, int bytes);
void copy_async(int at, const void* source, int bytes, bool valid);
void commit_copies();
void wait_copies(int groups_left);
void check_global(const void* pointer, int bytes);

}  // namespace convops::emulator

namespace convops::gpu {

template <class Body>
const void* entry_of() {
    const emulator::Entry entry = [](const void* params) {
        Body::run(*static_cast<const typename Body::Params*>(params));
    };
    return reinterpret_cast<const void*>(entry);
}

inline int thread_index() { return emulator::position.thread; }
inline int block_size() { return emulator::position.threads; }
inline int warp_size() { return emulator::position.warp_size; }
inline int block_index(int axis = 0) { return emulator::position.block[axis]; }
inline int block_count(int axis = 0) { return emulator::position.blocks[axis]; }

using emulator::barrier;
using emulator::commit_copies;
using emulator::warp_barrier;

template <class V>
V shuffle_xor(V value, int mask) {
    return std::bit_cast<V>(emulator::shuffle_xor(std::bit_cast<uint32_t>(value), mask));
}

template <class V>
V load_global(const void* source) {
    emulator::check_global(source, sizeof(V));
    V value;
    std::memcpy(&value, source, sizeof(V));
    return value;
}

template <class V>
void store_global(void* target, const V& value) {
    emulator::check_global(target, sizeof(V));
    std::memcpy(target, &value, sizeof(V));
}

template <class V>
V load_shared(int at) {
    V value;
    std::memcpy(&value, emulator::read_shared(at, sizeof(V)), sizeof(V));
    return value;
}

template <class V>
void store_shared(int at, const V& value) {
    std::memcpy(emulator::write_shared(at, sizeof(V)), &value, sizeof(V));
}

template <int Bytes>
void copy_async(int at, const void* source, bool valid) {
    static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16, "cp.async has no other sizes");
    emulator::copy_async(at, source, Bytes, valid);
}

template <int N>
void wait_copies() {
    emulator::wait_copies(N);
}

inline float widen(float x) { return x; }
inline float widen(Half x) { return to_float(x); }
inline float widen(BFloat16 x) { return to_float(x); }

template <class T>
T narrow(float x) {
    return from_float<T>(x);
}

template <class T>
uint32_t narrow_pair(float low, float high) {
    return narrow<T>(low).bits | uint32_t{narrow<T>(high).bits} << 16;
}

template <class T>
uint32_t max_word(uint32_t a, uint32_t b) {
    using Elements = std::array<T, 4 / sizeof(T)>;
    auto larger = std::bit_cast<Elements>(a);
    std::ranges::transform(larger, std::bit_cast<Elements>(b), larger.begin(), [](T x, T y) {
        return to_float(x) < to_float(y) || to_float(y) != to_float(y) ? y : x;
    });
    return std::bit_cast<uint32_t>(larger);
}

}  // namespace convops::gpu
