// The twiddle factors of one size of transform, each rounded once from float64.
#pragma once

#include <vector>

#include "cpu/kernels/args/fft.hpp"

namespace convops::cpu {

class TwiddleTables {
public:
    TwiddleTables() = default;
    TwiddleTables(int64_t size, int64_t lanes);

    Twiddles twiddles() const { return {nodes_.data(), leaves_.front().floats}; }

private:
    struct alignas(kMaxVectorBytes) Aligned {
        float floats[kMaxLanes];
    };

    std::vector<float> nodes_;
    std::vector<Aligned> leaves_;
};

}  // namespace convops::cpu
