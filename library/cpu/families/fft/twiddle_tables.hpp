// The twiddle factors of one size of transform, each rounded once from a wider type.
#pragma once

#include <vector>

#include "cpu/kernels/args/fft.hpp"

namespace convops::cpu {

class TwiddleTables {
public:
    TwiddleTables() = default;
    TwiddleTables(int64_t size, const Isa& isa);

    Twiddles twiddles() const { return {nodes_.data(), leaves_.data()}; }

private:
    struct alignas(kCacheLineBytes) Line {
        std::array<std::byte, kCacheLineBytes> bytes;
    };

    std::vector<Line> nodes_;
    std::vector<Line> leaves_;
};

}  // namespace convops::cpu
