// A worker's own part of the workspace.
#pragma once

#include <cstddef>

#include "cpu/kernels/args/contract.hpp"
#include "cpu/kernels/args/real_array.hpp"

namespace convops::cpu {

// Lays arrays out in a worker's scratch memory, each on cache lines of its own.
class Scratch {
public:
    template <class T>
    struct Array {
        int64_t offset = 0;

        T* in(std::byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }
    };

    template <class T>
    Array<T> reserve(int64_t count) {
        const Array<T> array{bytes_};
        bytes_ += round_up(count * static_cast<int64_t>(sizeof(T)), kCacheLineBytes);
        return array;
    }

    struct Reals {
        Array<std::byte> bytes;
        DType dtype = DType::kF32;

        RealArray in(std::byte* scratch) const { return {bytes.in(scratch), dtype}; }
    };

    Reals reserve_reals(const Isa& isa, int64_t count) {
        return {reserve<std::byte>(count * isa.real_bytes()), isa.real_dtype()};
    }

    int64_t bytes() const { return bytes_; }

private:
    int64_t bytes_ = 0;
};

}  // namespace convops::cpu
