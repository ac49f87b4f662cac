// What the C++ examples share: an operand on the device that is filled and read as floats.
#pragma once

#include <bit>
#include <cmath>
#include <convops/convops.hpp>
#include <cstdio>
#include <cstring>
#include <functional>

class Array {
public:
    using Index = const int64_t*;  // (n, c, spatial...)

    // Element `at` is value(at), which must be exact in the operand's type.
    Array(
        const convops::Context& context, const convops_operand_info& info,
        const std::function<float(Index)>& value = [](Index) { return 0.0F; })
        : info_(info), memory_(context, encoded(value)) {}

    void* data() const { return memory_.data(); }

    // Prints and returns whether every element is exactly expected(at).
    bool holds(const char* name, const std::function<float(Index)>& expected) const {
        const std::vector<std::byte> got = memory_.to_host<std::byte>();
        const bool right = got == encoded(expected);
        std::printf("%s: %s\n", name, right ? "right" : "WRONG");
        return right;
    }

private:
    std::vector<std::byte> encoded(const std::function<float(Index)>& value) const {
        const size_t size = info_.dtype == CONVOPS_F32 ? 4 : 2;
        std::vector<std::byte> bytes(info_.bytes);
        for (size_t offset = 0; offset < bytes.size() / size; ++offset) {
            int64_t at[5] = {};
            for (int i = 0; i < info_.rank; ++i) at[i] = offset / info_.strides[i] % info_.dims[i];
            const uint32_t bits = bits_of(value(at));
            std::memcpy(&bytes[offset * size], &bits, size);
        }
        return bytes;
    }

    uint32_t bits_of(float value) const {
        const auto bits = std::bit_cast<uint32_t>(value);
        if (info_.dtype == CONVOPS_F32) return bits;
        if (info_.dtype == CONVOPS_BF16 || value == 0) return bits >> 16;
        return (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
    }

    convops_operand_info info_;
    convops::Memory memory_;
};

// Plans the problem, and runs it once.
inline void run_once(const convops::Context& context, const convops::Problem& problem,
                     std::initializer_list<convops::Buffer> buffers) {
    const convops::Plan plan(context, problem);
    std::printf("%s\n", plan.info().instance);
    plan.run(buffers, convops::Memory(context, plan.info().workspace_bytes));
}
