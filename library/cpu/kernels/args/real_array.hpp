// Arrays of an instruction set's reals, for the families, which serve f32 and f64 with one code.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstring>

#include "core/base/dtype.hpp"

namespace convops::cpu {

using namespace core;

class RealArray {
public:
    RealArray(float* floats = nullptr) : RealArray(floats, DType::kF32) {}
    RealArray(const void* data, DType dtype) : data_(const_cast<void*>(data)), dtype_(dtype) {}

    void* data() const { return data_; }
    DType dtype() const { return dtype_; }

    // For a family that only has kernels of f32.
    float* floats() const {
        assert(dtype_ == DType::kF32);
        return static_cast<float*>(data_);
    }

    RealArray operator+(int64_t count) const {
        return {static_cast<std::byte*>(data_) + count * real_bytes(), dtype_};
    }

    void clear(int64_t count) const { std::memset(data_, 0, count * real_bytes()); }

    // Calls visit with a float* or a double*.
    template <class Visit>
    void with_type(Visit visit) const {
        if (dtype_ == DType::kF64) return visit(static_cast<double*>(data_));
        visit(floats());
    }

private:
    int64_t real_bytes() const { return dtype_ == DType::kF64 ? sizeof(double) : sizeof(float); }

    void* data_;
    DType dtype_;
};

}  // namespace convops::cpu
